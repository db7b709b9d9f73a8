import pytest

from mrfield.tiles import grid


@pytest.fixture(autouse=True)
def small_blocks_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(grid, "BLOCK_BYTES", 64 * 64 * 60)
    monkeypatch.chdir(tmp_path)
