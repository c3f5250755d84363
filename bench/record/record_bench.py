#!/usr/bin/env python3
"""Prints, as CSV, what `fatkernel record` costs a program outside its stretch and within it."""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

OUTSIDE = 200_000
BEFORE, INSIDE, AFTER = range(3)


class Case(NamedTuple):
    name: str
    flags: list[str]
    part: int
    launches: int = 10
    mib: int = 1


BY_RANGE = ["--nvtx", "stretch"]
CASES = [
    Case("before_range", BY_RANGE, BEFORE),
    Case("before_launches", ["--launches", "10", "--skip", str(OUTSIDE + 1)], BEFORE),
    Case("finding_step", [], BEFORE),
    Case("after", BY_RANGE, AFTER),
    *(Case(f"stretch_{n}", BY_RANGE, INSIDE, n, n * 1024 // 1000) for n in (250, 1000, 3000)),
]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure(case: Case, programs: Path, folder: Path, runs: int) -> list[float]:
    """The median seconds of the case's part, plain and recorded. The two take turns."""
    outside = 0 if case.part == INSIDE else OUTSIDE
    plain = [str(programs / "record-launches"), *map(str, (outside, case.launches, case.mib))]
    recorded = [str(programs / "fatkernel"), "record", "-o", str(folder), *case.flags, "--", *plain]
    pairs = [[output_of(*way).split() for way in (plain, recorded)] for _ in range(runs)]
    if len({output[-1] for pair in pairs for output in pair}) != 1:
        raise SystemExit(f"{case.name}: recording changed the program's output")
    return [statistics.median(float(pair[way][case.part]) for pair in pairs) for way in (0, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build folder")
    parser.add_argument("--runs", type=int, default=7, help="of each case outside the stretch")
    options = parser.parse_args()
    commit = output_of(options.programs / "fatkernel", "--version").split()[-1].strip("()")
    device = output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()[0]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["case", "launches", "mib", "plain_s", "recorded_s", "device", "commit"])
    for case in CASES:
        is_stretch = case.part == INSIDE
        with tempfile.TemporaryDirectory() as scratch:
            runs = 1 if is_stretch else options.runs
            seconds = measure(case, options.programs, Path(scratch, "recording"), runs)
        size = [case.launches, case.mib] if is_stretch else [OUTSIDE, 0]
        table.writerow([case.name, *size, *seconds, device, commit])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
