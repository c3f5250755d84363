"""Every #include follows the table of folders in docs/architecture.md."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ["bench", "examples", "harness", "include", "kernels", "python", "tools"]
INSTALLED = "include/"
LIBRARIES = {
    "CUDA": r"cuda(_runtime(_api)?)?\.h",
    "Thrust": r"(thrust|cub|cuda)/.*",
    "cuBLAS": r"cublas.*",
    "nvJitLink": r"nvJitLink\.h",
    "CUPTI": r"cupti\.h",
    "NVTX": r"nvtx3/.*",
    "yaml-cpp": r"yaml-cpp/.*",
    "nlohmann-json": r"nlohmann/.*",
    "nanobind": r"nanobind/.*",
    "CLI11": r"CLI/.*",
    "Google Benchmark": r"benchmark/.*",
}


class Folder(NamedTuple):
    arrows: list[str]
    libraries: list[str]


def path_of(name):
    """The table writes `model` for harness/model/, and installed headers as users include them."""
    if name.startswith("fatkernel/"):
        return INSTALLED + name
    return name if name.endswith("/") else f"harness/{name}/"


def read_folders():
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    folders = {}
    for line in section.splitlines():
        if line.startswith("| `"):
            folder, _, arrows, libraries = (cell.strip() for cell in line.split("|")[1:-1])
            folders[folder.strip("`")] = Folder(
                [path_of(name) for name in re.findall("`(.*?)`", arrows)],
                libraries.split(", ") if libraries else [],
            )
    return folders


def read_includes():
    """Pairs of a file and what it includes. The project's own headers are paths from the root."""
    for folder in SOURCE_FOLDERS:
        for file in sorted((ROOT / folder).rglob("*")):
            if file.suffix not in {".cpp", ".hpp", ".cu", ".cuh"}:
                continue
            for mark, name in re.findall(r'^\s*#\s*include ([<"])([^>"]+)', file.read_text(), re.M):
                if name.startswith("fatkernel/"):
                    name = path_of(name)
                elif mark == '"' and (file.parent / name).exists():
                    name = (file.parent / name).resolve().relative_to(ROOT.resolve()).as_posix()
                yield file.relative_to(ROOT).as_posix(), name


FOLDERS = read_folders()
INCLUDES = list(read_includes())


def folder_of(path):
    return max((folder for folder in FOLDERS if path.startswith(folder)), key=len, default=None)


def is_within(header, arrow):
    return folder_of(header) == arrow if arrow in FOLDERS else header.startswith(arrow)


def may_use(folder, header):
    return folder_of(header) == folder or any(
        may_use(arrow, header) if arrow in FOLDERS else is_within(header, arrow)
        for arrow in FOLDERS[folder].arrows
    )


def library_of(header):
    return next((name for name, form in LIBRARIES.items() if re.fullmatch(form, header)), None)


def fault_of(file, header):
    folder = folder_of(file)
    if folder is None:
        return "its folder is not in the table"
    if (ROOT / header).is_file():
        return None if may_use(folder, header) else f"{folder} has no arrow to that"
    if library := library_of(header):
        return None if library in FOLDERS[folder].libraries else f"{folder} does not list {library}"
    if folder == INSTALLED and not header.isidentifier():
        return "an installed header needs only CUDA and the standard library"
    return None


def test_every_include_follows_an_arrow():
    faults = [
        f"{file} includes {header}: {fault}"
        for file, header in INCLUDES
        if (fault := fault_of(file, header))
    ]
    assert not faults, "\n".join(faults)


def test_arrows_point_only_up_the_table():
    order = list(FOLDERS)
    for folder, (arrows, _) in FOLDERS.items():
        for arrow in arrows:
            assert order.index(folder_of(arrow)) < order.index(folder), f"{folder} uses {arrow}"


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_row_lists_nothing_that_its_folder_does_not_use(folder):
    assert (ROOT / folder).exists()
    headers = {header for file, header in INCLUDES if folder_of(file) == folder}
    for arrow in FOLDERS[folder].arrows:
        assert any(is_within(header, arrow) for header in headers), arrow
    assert set(FOLDERS[folder].libraries) <= set(map(library_of, headers))


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("harness/model/mix.cpp", "harness/plan/strategy.hpp", "no arrow"),
        ("harness/measure/timer.cpp", "harness/import/mix_file/mix_file.hpp", "no arrow"),
        ("harness/model/mix.cpp", "include/fatkernel/error.hpp", "no arrow"),
        ("harness/plan/graph/account.cpp", "harness/api/imported_graph.hpp", "no arrow"),
        ("tools/cli/run.cpp", "tests/support/rows.hpp", "no arrow"),
        ("harness/plan/auto.cpp", "cuda_runtime_api.h", "does not list CUDA"),
        ("include/fatkernel/error.hpp", "fmt/core.h", "installed header"),
        ("harness/attic/box.cpp", "vector", "not in the table"),
    ],
)
def test_an_include_against_the_arrows_is_found(file, header, fault):
    assert fault in fault_of(file, header)
