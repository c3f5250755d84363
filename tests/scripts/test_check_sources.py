import json
import shutil
import subprocess

import check_sources
import pytest

pytestmark = pytest.mark.skipif(not shutil.which(check_sources.CLANG_TIDY), reason="no clang-tidy")

SETTINGS = "Checks: '-*,modernize-use-nullptr'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"
HEADER = """typedef int Count;
inline int* none() { return 0; }  // NOLINT
#if defined(STRICT) || __has_include("strict.hpp")
inline int* nothing() { return 0; }
#endif
"""


def configure(root, flags=""):
    entry = {"file": f"{root}/a.cpp", "command": f"c++ '-I{root}' {flags} -o a.o -c a.cpp"}
    (root / "compile_commands.json").write_text(json.dumps([entry]))


def make_checkout(root):
    root.mkdir()
    (root / ".clang-tidy").write_text(SETTINGS)
    (root / "a.hpp").write_text(HEADER)
    (root / "a.cpp").write_text("#include <a.hpp>\n")
    subprocess.run("git init -q && git add .", shell=True, cwd=root, check=True)
    configure(root)
    return root


@pytest.fixture
def root(tmp_path):
    return make_checkout(tmp_path / "a checkout")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    def check_in(root):
        monkeypatch.chdir(root)
        return check_sources.main(["."]), "".join(capsys.readouterr())

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return check_in


def test_a_pass_is_not_repeated_in_any_checkout(check, root, tmp_path):
    assert check(root) == (0, "1 passed, 0 cached, 0 failed\n")
    assert check(make_checkout(tmp_path / "other")) == (0, "0 passed, 1 cached, 0 failed\n")


@pytest.mark.parametrize(
    "change",
    [
        lambda root: (root / "a.hpp").write_text(HEADER.replace("NOLINT", "DOLINT")),
        lambda root: (root / "strict.hpp").touch(),
        lambda root: (root / ".clang-tidy").write_text(SETTINGS.replace("nullptr", "using")),
        lambda root: configure(root, "-DSTRICT"),
        lambda root: (root / "a.hpp").unlink(),
    ],
)
def test_whatever_a_check_reads_makes_it_run_again_until_it_passes(check, root, change):
    assert check(root)[0] == 0
    change(root)
    for _ in range(2):
        code, output = check(root)
        assert code == 1
        assert "error" in output and output.endswith("0 passed, 0 cached, 1 failed\n")


def test_a_source_that_the_build_lacks_is_an_error(check, root):
    (root / "b.cpp").touch()
    subprocess.run(["git", "add", "b.cpp"], cwd=root, check=True)
    assert check(root) == (2, "error: . does not compile b.cpp by itself\n")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_a_kernel_must_compile_for_the_oldest_gpu(check, root):
    (root / "k.cu").write_text("__global__ void k(int* x) { *x = __reduce_add_sync(~0U, *x); }\n")
    subprocess.run(["git", "add", "k.cu"], cwd=root, check=True)
    code, output = check(root)
    assert code == 1
    assert "-arch=sm_75" in output and "-arch=sm_120" not in output


def test_settings_beside_a_header_and_nvccs_variables_count(check, root, monkeypatch):
    (root / "folder").mkdir()
    (root / "folder/b.hpp").touch()
    (root / "a.cpp").write_text("#include <folder/b.hpp>\n")
    for change in (
        lambda: None,
        lambda: (root / "folder/.clang-tidy").write_text(SETTINGS),
        lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "-w"),
    ):
        change()
        assert check(root) == (0, "1 passed, 0 cached, 0 failed\n")
