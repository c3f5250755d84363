"""Every #include follows the table of folders in docs/architecture.md."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
SOURCE_FOLDERS = ["bench", "cli", "examples", "frontend", "harness", "kernels", "library"]
INSTALLED = ("kernels/include/", "library/include/")
LIBRARIES = {
    "CUDA": r"cuda(_runtime(_api)?)?\.h",
    "Thrust": r"(thrust|cub|cuda)/.*",
    "cuBLAS": r"cublas.*",
    "nvJitLink": r"nvJitLink\.h",
    "NVTX": r"nvtx3/.*",
    "yaml-cpp": r"yaml-cpp/.*",
    "nlohmann-json": r"nlohmann/.*",
    "CLI11": r"CLI/.*",
    "Google Benchmark": r"benchmark/.*",
}


class Room(NamedTuple):
    arrows: list[str]
    libraries: list[str]


def path_of(name):
    """The table writes `model` for harness/model/, and installed headers as users include them."""
    if name.startswith("fatkernel/"):
        return next(folder + name for folder in INSTALLED if (ROOT / folder / name).exists())
    return name if "/" in name else f"harness/{name}/"


def read_rooms():
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    rooms = {}
    for line in section.splitlines():
        if line.startswith("| `"):
            folder, _, arrows, libraries = (cell.strip() for cell in line.split("|")[1:-1])
            rooms[folder.strip("`")] = Room(
                [path_of(name) for name in re.findall("`(.*?)`", arrows)],
                libraries.split(", ") if libraries else [],
            )
    return rooms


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


ROOMS = read_rooms()
INCLUDES = list(read_includes())


def room_of(path):
    return max((room for room in ROOMS if path.startswith(room)), key=len, default=None)


def is_within(header, arrow):
    return room_of(header) == arrow if arrow in ROOMS else header.startswith(arrow)


def may_use(room, header):
    return room_of(header) == room or any(
        may_use(arrow, header) if arrow in ROOMS else is_within(header, arrow)
        for arrow in ROOMS[room].arrows
    )


def library_of(header):
    return next((name for name, form in LIBRARIES.items() if re.fullmatch(form, header)), None)


def fault_of(file, header):
    room = room_of(file)
    if room is None:
        return "its folder is not in the table"
    if (ROOT / header).is_file():
        return None if may_use(room, header) else f"{room} has no arrow to that"
    if library := library_of(header):
        return None if library in ROOMS[room].libraries else f"{room} does not list {library}"
    if room in INSTALLED and not header.isidentifier():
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
    order = list(ROOMS)
    for room, (arrows, _) in ROOMS.items():
        for arrow in arrows:
            assert order.index(room_of(arrow)) < order.index(room), f"{room} uses {arrow}"


@pytest.mark.parametrize("room", ROOMS)
def test_a_row_lists_nothing_that_its_folder_does_not_use(room):
    assert (ROOT / room).exists()
    headers = {header for file, header in INCLUDES if room_of(file) == room}
    for arrow in ROOMS[room].arrows:
        assert any(is_within(header, arrow) for header in headers), arrow
    assert set(ROOMS[room].libraries) <= set(map(library_of, headers))


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("harness/model/mix.cpp", "harness/plan/strategy.hpp", "no arrow"),
        ("harness/measure/timer.cpp", "harness/load/mix_file.hpp", "no arrow"),
        ("harness/model/mix.cpp", "kernels/include/fatkernel/error.hpp", "no arrow"),
        ("harness/graph/account.cpp", "library/lifetime.hpp", "no arrow"),
        ("cli/run.cpp", "tests/support/rows.hpp", "no arrow"),
        ("harness/plan/fat.cpp", "cuda_runtime_api.h", "does not list CUDA"),
        ("kernels/include/fatkernel/error.hpp", "fmt/core.h", "installed header"),
        ("harness/attic/box.cpp", "vector", "not in the table"),
    ],
)
def test_an_include_against_the_arrows_is_found(file, header, fault):
    assert fault in fault_of(file, header)
