"""The installed headers stand alone, and the manual lists the public ones."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "include"
HEADERS = sorted(
    str(path.relative_to(FOLDER)) for path in FOLDER.glob("fatkernel/**/*") if path.is_file()
)
CPP17 = {"fatkernel/graph.hpp", "fatkernel/error.hpp", "fatkernel/exceptions.hpp"}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
@pytest.mark.parametrize("header", HEADERS)
def test_a_header_compiles_by_itself(header, tmp_path):
    """Only the installed folder is on the path. nvcc hands a .cpp file to the host compiler."""
    source = tmp_path / ("user.cu" if header.endswith(".cuh") else "user.cpp")
    source.write_text(f"#include <{header}>\n")
    command = ["nvcc", "-c", source, f"-std=c++{17 if header in CPP17 else 20}"]
    command += ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Wshadow,-Werror"]
    command += [f"-I{FOLDER}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_page_lists_exactly_the_public_headers():
    page = (ROOT / "docs/fat-kernel.md").read_text().split("## The installed headers")[1]
    listed = {line.split("`")[1] for line in page.splitlines() if line.startswith("| `<")}
    assert listed == {f"<{header}>" for header in HEADERS if "/detail/" not in header}
