#!/usr/bin/env python3
"""Runs the example mix files, and adds own_kernels.csv to a results folder.

Beside each mix's strategies it has the rows `exported`, for auto's plan as nvcc alone builds it,
and `template_fat`, for the built-in mix of the same name. Exits with 2 if the folder cannot be
used, and otherwise with the code of any program that fails.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from result_folder import InputError, Results, Row, read_json, stamp

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "mixes"
MIXES = ["swarm48", "swarm256", "image_pipeline", "stencil", "optimizer", "many_kernels"]
BUILT_IN = {"swarm48", "swarm256"}


def read_rows(folder: Path) -> list[Row]:
    with (folder / "mixes.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def exported_row(source: Row, printed: str) -> Row:
    """From the self-test's lines, such as `plan gpu_us 12.3 samples 101`."""
    lines = [line.split() for line in printed.splitlines()]
    times = {
        words[0]: dict(zip(words[1::2], words[2::2], strict=True))
        for words in lines
        if words[1:2] == ["gpu_us"]
    }
    kept = ("mix", "cache", "device", "status", "tasks", "launches", "verified", "plan")
    speedup = float(times["serial"]["gpu_us"]) / float(times["plan"]["gpu_us"])
    row = {name: source[name] for name in kept} | times["plan"]
    return row | {"strategy": "exported", "speedup": f"{speedup:.3f}"}


class Recorder:
    def __init__(self, programs: Path, scratch: Path) -> None:
        self.programs = programs
        self.scratch = scratch
        self.cache = scratch / "cache"

    def call(self, *command: str | Path, folder: Path | None = None) -> str:
        environment = os.environ | {"FATKERNEL_CACHE_DIR": str(self.cache)}
        return subprocess.run(
            command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def fatkernel(self, verb: str, mix: str, *flags: str | Path) -> str:
        return self.call(self.programs / "fatkernel", verb, EXAMPLES / f"{mix}.yaml", *flags)

    def fusing_seconds(self, mix: str) -> float:
        """All of `fatkernel check`, with the PTX cached and no machine code."""
        shutil.rmtree(self.cache / "code")
        began = time.perf_counter()
        self.fatkernel("check", mix)
        return time.perf_counter() - began

    def build_export(self, mix: str) -> Path:
        plan = self.scratch / mix / "plans" / f"{mix}.auto.warm.json"
        folder = self.scratch / mix / "code"
        self.fatkernel("export", mix, "--plan", plan, "--name", "plan", "-o", folder)
        self.call("nvcc", "plan.cu", "plan_test.cu", "-o", "test", folder=folder)
        return folder

    def run(self, mix: str) -> dict[str, Row]:
        print(self.fatkernel("run", mix, "--out", self.scratch / mix), flush=True)
        rows = {row["strategy"]: row for row in read_rows(self.scratch / mix)}
        if mix in BUILT_IN:
            folder = self.scratch / mix / "built_in"
            pattern = f"--benchmark_filter=^{mix}/(serial|fat)$"
            self.call(self.programs / "fatkernel-bench", pattern, "--out", folder)
            rows["template_fat"] = read_rows(folder)[-1] | {"strategy": "template_fat"}
        return rows

    def measure(self, mixes: list[str]) -> list[Row]:
        """Compiles side by side, but never while anything is timed."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(partial(self.fatkernel, "check"), mixes))
            tables = [self.run(mix) for mix in mixes]
            folders = list(pool.map(self.build_export, mixes))
        for mix, rows, folder in zip(mixes, tables, folders, strict=True):
            rows["exported"] = exported_row(rows["auto"], self.call(folder / "test", folder=folder))
            rows["fat"]["note"] = f"fused and assembled in {self.fusing_seconds(mix):.2f} s"
        return [row for rows in tables for row in rows.values()]


def record(folder: Path, programs: Path, scratch: Path) -> None:
    context = read_json(folder / "context.json")
    gpu = context.get("gpu", {}).get("name")
    recorder = Recorder(programs, scratch)
    rows = recorder.measure(MIXES)
    if rows[0]["device"] != gpu:
        raise InputError(f"{folder / 'context.json'}: from {gpu}, not this {rows[0]['device']}")
    stamp(context, "own_kernels", read_json(scratch / MIXES[0] / "context.json"))
    # Some columns stand only in the tables of the mixes that need them.
    columns = list(dict.fromkeys(column for row in rows for column in row))
    Results(folder, "own_kernels", context, columns, rows).write()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a folder that fatkernel-bench wrote")
    parser.add_argument("--programs", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            record(options.results, options.programs.resolve(), Path(scratch))
    except subprocess.CalledProcessError as error:
        command = " ".join(map(str, error.cmd))
        print(f"{error.stdout}error: {command} exited with {error.returncode}", file=sys.stderr)
        return error.returncode
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
