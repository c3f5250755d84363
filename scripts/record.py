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
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from inductor_peer import STRATEGY as INDUCTOR
from result_folder import InputError, Row, format_context, read_json, stamp, write_files

SCRIPTS = Path(__file__).resolve().parent
NO_PYTORCH = 3  # An exit code of inductor_peer.py.

# The tables that a program prints. They stand outside context.json.
PRINTED = {
    "planning": ["planning-bench"],
    "graphs": ["graphs-bench"],
    "random_graphs": ["graphs-bench", "--random", "200", "--seed", "1000"],
    "torch": [sys.executable, str(SCRIPTS.parent / "bench/pytorch/torch_bench.py")],
    "record": [sys.executable, str(SCRIPTS.parent / "bench/record/record_bench.py"), "{programs}"],
}
ONLY_IF_NAMED = {"torch"}  # It needs the Python package, PyTorch, torchvision and transformers.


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


def rows_of(table: Path) -> list[Row]:
    text = table.read_text(encoding="utf-8-sig", errors="replace") if table.exists() else ""
    return list(csv.DictReader(text.splitlines()))


def require_usable(folder: Path) -> None:
    """Refuses, before anything is measured, a folder to which a table could not be added."""
    if (folder / "UNFINISHED").exists():
        raise InputError(f"{folder} may hold parts of two runs; record into an empty folder")
    if (folder / "context.json").exists():
        for name, key in (("context.json", "table_rows"), ("findings.json", "rows")):
            if key not in read_json(folder / name):
                raise InputError(f"{folder / name} is no part of a run; use another folder")
    elif (folder / "findings.json").exists():
        raise InputError(f"{folder / 'findings.json'} is no part of a run; use another folder")


def merged_context(old: dict[str, Any], new: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The folder's own commit, date and settings are those of its mixes, which have the traces."""
    tables = new["table_rows"]
    context = dict(new if "mixes" in tables else old)
    context["table_stamps"] = dict(old.get("table_stamps", {}))
    if "mixes" in tables:
        for table in [*old["table_rows"], "planning"]:
            if table not in context["table_stamps"] and (folder / f"{table}.csv").exists():
                stamp(context, table, old)
    for table in tables:
        stamp(context, table, new)
    for key in ("table_rows", "table_digests"):
        context[key] = old.get(key, {}) | new[key]

    # Many studies run the same mixes, but only one table stores a mix's traces and plans.
    stale = set()
    if new["traces"] or new["plans"]:
        stale = {row.get("mix") for table in tables for row in rows_of(folder / f"{table}.csv")}
    for key in ("traces", "plans"):
        kept = [name for name in old[key] if Path(name).name.split(".")[0] not in stale]
        context[key] = list(dict.fromkeys(kept + new[key]))
    return context


def merge(run: Path, folder: Path) -> None:
    """Puts the tables of one run in the folder, with their findings, traces and plans."""
    new = read_json(run / "context.json")
    require_same_gpu(folder, new["gpu"]["name"])
    tables = new["table_rows"]
    for path in (folder / f"{table}.csv" for table in tables):
        if path.exists() and not path.read_bytes().startswith(b"mix,params,strategy,"):
            raise InputError(f"{path} is no part of a run; use another folder")
    earlier = folder if (folder / "context.json").exists() else run
    context = merged_context(read_json(earlier / "context.json"), new, folder)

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
            elif any(row.get("strategy") == INDUCTOR for row in rows_of(folder / "peers.csv")):
                raise InputError(f"{folder / 'peers.csv'} has rows that need PyTorch to record")
        merge(run, folder)
        if table == "diagnosis":  # The tests of its rules read these traces.
            subprocess.run([*bench, "--raw-traces", "--out", raw], check=True)
            with tarfile.open(programs / "diagnosis.tar.xz", "w:xz") as archive:
                archive.add(raw, ".")


def record_printed(table: str, folder: Path, programs: Path) -> None:
    program, *flags = PRINTED[table]
    text = output_of(programs / program, *(f.replace("{programs}", str(programs)) for f in flags))
    if gpu := next(csv.DictReader(text.decode().splitlines())).get("device"):
        require_same_gpu(folder, gpu)
    files = {f"{table}.csv": text}
    if table == "planning" and (folder / "context.json").exists():  # The others name their commit.
        context = read_json(folder / "context.json")
        version = output_of(programs / "fatkernel-bench", "--version").decode()
        date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        stamp(context, table, {"commit": version.split()[-1].strip("()"), "date": date})
        files["context.json"] = format_context(context)
    write_files(folder, files)


def record(tables: list[str], folder: Path, programs: Path) -> None:
    filters = benchmark_filters(programs)
    known = [*filters, *PRINTED, "own_kernels"]
    if unknown := [table for table in tables if table not in known]:
        raise InputError(f"there is no table {unknown[0]}; there are {', '.join(known)}")
    require_usable(folder)
    for table in known:
        if table not in (tables or set(known) - ONLY_IF_NAMED):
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
    parser.add_argument("results", type=Path, help="the results folder; mixes can start a new one")
    parser.add_argument("tables", nargs="*", help="by default, all but torch")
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
