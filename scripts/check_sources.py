#!/usr/bin/env python3
"""Runs clang-tidy on every source, and compiles each CUDA source for the oldest and newest GPU.

A check that passed is not repeated while its tool, its flags, its configuration and the contents of
every file that it reads stay the same. Passes are kept in $XDG_CACHE_HOME/fatkernel-checks, and
hold for any checkout. Exits with 1 if a check fails, and with 2 if one cannot be set up.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG, CLANG_TIDY = "clang++-22", "clang-tidy-22"  # Older ones cannot parse CUDA 13's headers.
ARCHITECTURES = ["sm_75", "sm_120"]
CUDA_FLAGS = ["-std=c++20", "-I.", "-Iinclude"]


@dataclass
class Check:
    """A command that must succeed in the root of the checkout."""

    command: list[str]
    list_inputs: list[str]  # Prints a make rule for the source and all that it includes.


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def version_of(tool: str) -> str:
    """clang-tidy also names the host's CPU, on which its findings do not depend."""
    lines = output_of(tool, "--version").splitlines()
    return "\n".join(line for line in lines if "Host CPU" not in line)


def key_of(check: Check, inputs: list[Path]) -> str:
    words = [version_of(check.command[0]), *check.command]
    words += sorted(f"{name}={os.environ[name]}" for name in os.environ if name.startswith("NVCC_"))
    for path in inputs:
        words += [os.path.abspath(path), hashlib.sha256(path.read_bytes()).hexdigest()]
    return hashlib.sha256("\0".join(words).replace(str(Path.cwd()), "").encode()).hexdigest()


def run_check(check: Check, passes: Path) -> str:
    """Returns "cached", "passed" or "failed"."""
    try:
        rule = output_of(*check.list_inputs).replace("\\\n", " ").partition(":")[2]
        inputs = [*map(Path, shlex.split(rule))]
        if check.command[0] == CLANG_TIDY:  # It reads the settings above each header too.
            folders = {folder for path in inputs for folder in path.resolve().parents}
            inputs += sorted(filter(Path.exists, (folder / ".clang-tidy" for folder in folders)))
        key = key_of(check, inputs)
        if (passes / key).exists():
            return "cached"
        output_of(*check.command)
    except subprocess.CalledProcessError as error:
        print(f"{shlex.join(error.cmd)}\n{error.stdout}{error.stderr}", flush=True)
        return "failed"
    if key_of(check, inputs) == key:  # Otherwise a file was edited during the check.
        (passes / key).touch()
    return "passed"


def tracked(pattern: str) -> list[str]:
    return output_of("git", "ls-files", "-z", pattern).split("\0")[:-1]


def tidy_check(source: str, flags: list[str]) -> Check:
    return Check([CLANG_TIDY, "--quiet", source, "--", *flags], [CLANG, *flags, "-M", source])


def host_checks(build: Path) -> list[Check]:
    """One for each set of flags with which the build compiles a source."""
    flags: dict[Path, list[list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        words = shlex.split(entry["command"])
        flags.setdefault(Path(entry["file"]).resolve(), []).append(words[1 : words.index("-o")])
    checks = []
    for source in tracked("*.cpp"):
        if Path(source).resolve() not in flags:
            raise FileNotFoundError(f"{build} does not compile {source} by itself")
        checks += [tidy_check(source, each) for each in flags[Path(source).resolve()]]
    return checks


def cuda_checks() -> list[Check]:
    toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
    as_clang = [*CUDA_FLAGS, "-x", "cuda", f"--cuda-path={toolkit}", "--cuda-host-only"]
    as_clang += ["-nocudalib", "-Wno-unknown-cuda-version", "-isystem", f"{toolkit}/include/cccl"]
    checks = []
    for source in tracked("*.cu"):
        checks.append(tidy_check(source, as_clang))
        for architecture in ARCHITECTURES:
            nvcc = ["nvcc", *CUDA_FLAGS, "-Werror", "all-warnings", f"-arch={architecture}", source]
            checks.append(Check([*nvcc, "-cubin", "-o", os.devnull], [*nvcc, "-M"]))
    return checks


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder configured with CMAKE_UNITY_BUILD=OFF")
    options = parser.parse_args(arguments)
    passes = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fatkernel-checks"
    try:
        passes.mkdir(parents=True, exist_ok=True)
        checks = cuda_checks() + host_checks(options.build)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            endings = list(pool.map(functools.partial(run_check, passes=passes), checks))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(", ".join(f"{endings.count(each)} {each}" for each in ("passed", "cached", "failed")))
    return int("failed" in endings)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
