#!/usr/bin/env python3
"""Records and runs each program of a list, and prints programs.csv.

Each line of the list is a name, any flags for `fatkernel record`, `--` and a command. Words are
quoted as for a shell, but no shell runs them. A program gets a row only if every strategy that ran
gave its outputs. Exits with 2 if the list cannot be used, and otherwise with the code of any
program that fails.
"""

import argparse
import csv
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from result_folder import InputError, Row, read_json

COLUMNS = ["program", "stretch", "tasks", "host_waits", "original_us", "graph_us", "best_us"]
COLUMNS += ["best", "device", "commit"]


def read_list(path: Path) -> dict[str, list[str]]:
    """For each name, what `fatkernel record` is given."""
    programs = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            name, *words = shlex.split(line, comments=True) or [""]
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from error
        if name and ("--" not in words[:-1] or name in programs):
            raise InputError(f"{path}:{number}: write a new name, any flags, -- and a command")
        if name:
            programs[name] = words
    return programs


def row_of(name: str, mix: str, results: Path) -> Row:
    """`mix` is the text of the recording's mix file."""
    with (results / "mixes.csv").open(newline="", encoding="utf-8") as file:
        rows = {row["strategy"]: row for row in csv.DictReader(file) if row["status"] == "ok"}
    original = rows["original"]
    best = min(rows.values(), key=lambda row: float(row["wall_us"]))
    *tasks, _ = mix.split("\ntasks:\n")[1].splitlines()
    return {
        "program": name,
        "stretch": json.loads(re.findall(r"^  stretch: (.*)$", mix, re.MULTILINE)[0]),
        "tasks": original["tasks"],
        "host_waits": str(sum("host_wait:" in task for task in tasks)),
        "original_us": original["wall_us"],
        "graph_us": rows.get("captured", original)["wall_us"],
        "best_us": best["wall_us"],
        "best": best["strategy"],
        "device": original["device"],
        "commit": read_json(results / "context.json")["commit"],
    }


def measure(name: str, words: list[str], fatkernel: Path) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        mix, results = Path(scratch, "step/mix.yaml"), Path(scratch, "results")
        for arguments in (["record", "-o", mix.parent, *words], ["run", mix, "--out", results]):
            subprocess.run([fatkernel, *map(str, arguments)], check=True, stdout=sys.stderr)
        return row_of(name, mix.read_text(encoding="utf-8"), results)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help="the programs, one on each line")
    parser.add_argument("--programs", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args(arguments)
    try:
        programs = read_list(options.list)
        table = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
        table.writeheader()
        for name, words in programs.items():
            table.writerow(measure(name, words, options.programs.resolve() / "fatkernel"))
            sys.stdout.flush()
    except subprocess.CalledProcessError as error:
        print(f"error: fatkernel {error.cmd[1]} exited with {error.returncode}", file=sys.stderr)
        return error.returncode
    except (InputError, OSError, UnicodeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
