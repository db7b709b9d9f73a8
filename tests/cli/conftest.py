import shlex
from types import SimpleNamespace

import pytest

from mrfield.cli import run


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def mrfield_command(capsys):
    def call(arguments):
        status = run(shlex.split(arguments))
        out, err = capsys.readouterr()
        errors = [line for line in err.splitlines() if not line.startswith("Compiling")]
        return SimpleNamespace(status=status, out=out, errors=errors)

    return call
