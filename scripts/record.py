#!/usr/bin/env python3
"""Measures tables, each in a process of its own, and puts them in a results folder.

The folder's other tables stay, and each keeps the commit that it was recorded from. A table is
replaced only if its run succeeds. Exits with 2 if the folder or a name cannot be used, and
otherwise with the code of any program that fails.
"""

import argparse
import csv
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from result_folder import InputError, format_context, read_json, stamp, write_files

SCRIPTS = Path(__file__).resolve().parent
NO_PYTORCH = 3  # An exit code of inductor_peer.py.

# The tables that a program prints. They stand outside context.json.
PRINTED = {
    "planning": ["planning-bench"],
    "graphs": ["graphs-bench"],
    "random_graphs": ["graphs-bench", "--random", "200", "--seed", "1000"],
}


def output_of(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def benchmark_filters(programs: Path) -> dict[str, str]:
    """For each table of fatkernel-bench, the filter that selects its benchmarks."""
    names = output_of(programs / "fatkernel-bench", "--benchmark_list_tests").decode().split()
    studies = [name.split("/")[1] for name in names if name.startswith("study/")]
    filters = {"mixes": "-^(sweep|study)/", "sweeps": "^sweep/"}
    return filters | {study: f"^study/{study}/" for study in studies}


def require_same_gpu(folder: Path, gpu: str) -> None:
    if (path := folder / "context.json").exists():
        recorded = read_json(path).get("gpu", {}).get("name")
        if recorded != gpu:
            raise InputError(f"{path}: from {recorded}, not this {gpu}")


def format_findings(findings: dict[str, Any]) -> bytes:
    """A line for each row, as fatkernel-bench writes them."""
    rows = (json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in findings["rows"])
    lines = ",".join("\n" + row for row in rows)
    return f'{{"format_version":{findings["format_version"]},"rows":[{lines}\n]}}\n'.encode()


def merge(run: Path, folder: Path) -> None:
    """Puts the tables of one run in the folder, with their findings, traces and plans."""
    new = read_json(run / "context.json")
    require_same_gpu(folder, new["gpu"]["name"])
    earlier = folder if (folder / "context.json").exists() else run
    context = read_json(earlier / "context.json")
    tables = new["table_rows"]
    for table in tables:
        stamp(context, table, new)
    for key in ("table_rows", "table_digests"):
        context[key] |= new[key]
    for key in ("traces", "plans"):
        context[key] = list(dict.fromkeys(context[key] + new[key]))

    findings = read_json(run / "findings.json")
    kept = read_json(earlier / "findings.json")["rows"]
    findings["rows"] += [row for row in kept if row["table"] not in tables]
    findings["rows"].sort(key=lambda row: row["table"])

    names = [*(f"{table}.csv" for table in tables), *new["traces"], *new["plans"]]
    files = {name: (run / name).read_bytes() for name in names}
    files |= {"findings.json": format_findings(findings), "context.json": format_context(context)}
    write_files(folder, files)


def record_benchmarks(table: str, pattern: str, folder: Path, programs: Path) -> None:
    bench = [str(programs / "fatkernel-bench"), f"--benchmark_filter={pattern}"]
    with tempfile.TemporaryDirectory() as scratch:
        run, raw = Path(scratch, "run"), Path(scratch, "raw")
        subprocess.run([*bench, "--cache", "both", "--out", run], check=True)
        if table == "peers":
            peer = subprocess.run([sys.executable, SCRIPTS / "inductor_peer.py", run])
            if peer.returncode != NO_PYTORCH:
                peer.check_returncode()
        merge(run, folder)
        if table == "diagnosis":  # The tests of its rules read these traces.
            subprocess.run([*bench, "--raw-traces", "--out", raw], check=True)
            with tarfile.open(programs / "diagnosis.tar.xz", "w:xz") as archive:
                archive.add(raw, ".")


def record_printed(table: str, folder: Path, programs: Path) -> None:
    program, *flags = PRINTED[table]
    text = output_of(programs / program, *flags)
    if gpu := next(csv.DictReader(text.decode().splitlines())).get("device"):
        require_same_gpu(folder, gpu)
    write_files(folder, {f"{table}.csv": text})


def record(tables: list[str], folder: Path, programs: Path) -> None:
    filters = benchmark_filters(programs)
    known = [*filters, *PRINTED, "own_kernels"]
    if unknown := [table for table in tables if table not in known]:
        raise InputError(f"there is no table {unknown[0]}; there are {', '.join(known)}")
    for table in known:
        if tables and table not in tables:
            continue
        print(f"Recording {table}", flush=True)
        if table in filters:
            record_benchmarks(table, filters[table], folder, programs)
        elif table in PRINTED:
            record_printed(table, folder, programs)
        else:
            script = [sys.executable, str(SCRIPTS / "own_kernels.py")]
            subprocess.run([*script, folder, "--programs", programs], check=True)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the results folder, which need not exist")
    parser.add_argument("tables", nargs="*", help="by default, all")
    parser.add_argument("--programs", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args(arguments)
    try:
        record(options.tables, options.results, options.programs.resolve())
    except subprocess.CalledProcessError as error:
        command = " ".join(map(str, error.cmd))
        print(f"error: {command} exited with {error.returncode}", file=sys.stderr)
        return error.returncode
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
