"""Run cases beside their peers. Exits with 1 if a target is missed or a case fails."""

import argparse
import dataclasses
import inspect
import json
import sys
import traceback
from pathlib import Path

from benchmarks.harness import Bench, Case, Row, find_cases
from benchmarks.report import describe_machine, format_row, summarise


def parse_arguments(cases: dict[str, Case]) -> argparse.Namespace:
    """Read the command line, and refuse a bad one before anything slow starts."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="the cases to run (default: all)")
    add("--data", type=Path, metavar="FOLDER", help="the folder of real data sets")
    add("--ants-python", type=Path, metavar="PATH", help="an interpreter that has antspyx")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add("--list", action="store_true", help="describe the cases and stop")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in cases]:
        parser.error(f"no case named {', '.join(unknown)}; choose from {', '.join(cases)}")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json needs a file in an existing folder, not {arguments.json}")
    return arguments


def headline(case: Case) -> str:
    """Return the first line of a case's docstring."""
    return (inspect.getdoc(case) or "").partition("\n")[0]


def run_case(case: Case, arguments: argparse.Namespace) -> list[Row]:
    """Run one case, printing rows as they come. Its failure does not stop the other cases."""
    bench = Bench(
        arguments.data, arguments.ants_python, lambda row: print(format_row(row), flush=True)
    )
    try:
        with bench.optional("this case"):
            case(bench)
    except Exception as failure:
        traceback.print_exc()
        bench.add(Row("this case", "failed", note=repr(failure)))
    return bench.rows


def write_json(path: Path, machine: dict[str, str], results: dict[str, list[Row]]) -> None:
    """Save the figures. Those with the unit "%" are stored as shares of 1."""
    document = {**machine, "cases": results}
    path.write_text(json.dumps(document, indent=1, default=dataclasses.asdict) + "\n")


def main() -> int:
    """Run the command and return its exit status."""
    cases = find_cases()
    arguments = parse_arguments(cases)
    names = list(dict.fromkeys(arguments.cases or cases))
    if arguments.list:
        print("\n".join(f"{name:<20} {headline(cases[name])}" for name in names))
        return 0
    machine = describe_machine()
    print("\n".join(machine.values()))
    results = {}
    for name in names:
        print(f"\n{name}: {headline(cases[name])}", flush=True)
        results[name] = run_case(cases[name], arguments)
        if arguments.json:  # after each case, so that an interrupted run keeps its figures
            write_json(arguments.json, machine, results)
    rows = [row for case_rows in results.values() for row in case_rows]
    print(f"\n{summarise(rows)}")
    return int(any(row.status in ("missed", "failed") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
