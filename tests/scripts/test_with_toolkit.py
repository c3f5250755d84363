import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

INSTALLER = """
while [ "$1" != --prefix ]; do shift; done
[ ! -e "$2" ] || exit 1
mkdir -p "$2/bin" "$2/targets/cpu/lib" "$CONDA_PKGS_DIRS"
cp new/bin/nvcc "$2/bin"
echo "The installer runs."
eval "$THEN"
"""


def add_nvcc(machine, folder, release):
    return machine.add(f"{folder}/nvcc", f"echo 'Cuda tools, release {release}, V{release}.1'")


def add_installer(machine, path="bin/micromamba"):
    add_nvcc(machine, "new/bin", "13.0")
    return machine.add_logged(path, INSTALLER)


def show(machine, command="type -P nvcc", *arguments, **variables):
    return machine.run("with-toolkit", "build", "bash", "-c", command, *arguments, **variables)


def fetched(machine):
    return f"{machine.root}/build/toolkit/bin/nvcc\n"


def configure(machine, nvcc):
    (machine.root / "build").mkdir(exist_ok=True)
    entry = f"CUDAToolkit_NVCC_EXECUTABLE:FILEPATH={nvcc}\n"
    (machine.root / "build/CMakeCache.txt").write_text(entry)


@pytest.mark.parametrize("folder", ["bin", "cuda/bin", "cuda-13.1/bin"])
@pytest.mark.parametrize("release", ["13.0", "14.2"])
def test_an_installed_toolkit_is_used_in_silence(machine, folder, release):
    add_installer(machine)
    nvcc = add_nvcc(machine, folder, release)
    result = show(machine)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{nvcc}\n", "")
    assert not (machine.root / "build").exists()


def test_a_toolkit_that_the_user_names_beats_the_one_on_path(machine):
    add_nvcc(machine, "bin", "13.0")
    nvcc = add_nvcc(machine, "own/bin", "13.1")
    root = str(machine.root / "own")
    for variable in [{"CUDACXX": f"{nvcc} -ccbin g++"}, {"CUDAToolkit_ROOT": root}]:
        assert show(machine, **variable).stdout == f"{nvcc}\n"
    for flag in [f"-DCMAKE_CUDA_COMPILER={nvcc}", f"-DCUDAToolkit_ROOT:PATH={root}"]:
        assert show(machine, "type -P nvcc", flag).stdout == f"{nvcc}\n"


def test_an_old_toolkit_on_path_gives_way_to_a_new_one(machine):
    add_nvcc(machine, "bin", "12.9")
    nvcc = add_nvcc(machine, "cuda/bin", "13.0")
    assert show(machine).stdout == f"{nvcc}\n"


def test_with_no_toolkit_and_no_installer_it_says_what_to_install(machine):
    old = add_nvcc(machine, "bin", "9.2")
    broken = machine.add("cuda/bin/nvcc", "exit 1")
    result = show(machine)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"{old} is CUDA 9.2.\n{broken} is not a working nvcc.\n")
    assert "micromamba or conda" in result.stderr
    assert "cuda-toolkit-13-0" in result.stderr
    assert not (machine.root / "build").exists()


@pytest.mark.parametrize("name", ["micromamba", "mamba", "conda"])
def test_a_toolkit_is_announced_and_then_fetched_from_conda_forge_alone(machine, name):
    add_installer(machine, f"bin/{name}")
    result = show(machine)
    assert (result.returncode, result.stdout) == (0, fetched(machine))
    assert result.stderr.index(f"{name} gets one") < result.stderr.index("The installer runs.")
    [call] = machine.calls()
    assert " --override-channels --channel conda-forge cuda-version=13.0 " in call
    assert " --quiet " in call  # Its progress is for terminals.
    assert [path.name for path in (machine.root / "build").iterdir()] == ["toolkit"]


@pytest.mark.parametrize("variable", ["MAMBA_EXE", "CONDA_EXE"])
def test_an_installer_that_is_a_shell_function_is_found_by_its_variable(machine, variable):
    installer = add_installer(machine, "elsewhere/installer")
    assert show(machine, **{variable: str(installer)}).stdout == fetched(machine)


def test_the_second_time_is_silent_and_needs_no_installer(machine):
    add_nvcc(machine, "bin", "12.0")
    installer = add_installer(machine)
    show(machine)
    installer.unlink()
    result = show(machine)
    assert (result.returncode, result.stdout, result.stderr) == (0, fetched(machine), "")


def test_cmake_is_not_led_to_an_old_toolkit(machine):
    add_installer(machine)
    old = add_nvcc(machine, "old/bin", "12.4")
    variables = {"CUDACXX": str(old), "CUDAToolkit_ROOT": str(machine.root / "old")}
    result = show(machine, 'echo -n "$CUDACXX$CUDAToolkit_ROOT"; type -P nvcc', **variables)
    assert result.stdout == fetched(machine)


def test_the_linker_is_told_a_folder_that_has_a_space(machine):
    add_installer(machine)
    result = show(machine, 'echo "$LDFLAGS"', LDFLAGS="-s")
    assert result.stdout == f'-L"{machine.root}/build/toolkit/targets/cpu/lib" -s\n'


@pytest.mark.parametrize("mishap", ["exit 1", "kill -KILL $PPID", 'rm "$2/bin/nvcc"'])
def test_a_fetch_that_went_wrong_is_made_again(machine, mishap):
    add_installer(machine)
    result = show(machine, THEN=mishap)
    assert result.returncode != 0
    assert result.stdout == ""
    assert (machine.root / "build/toolkit-downloads").exists()
    assert show(machine).stdout == fetched(machine)
    assert len(machine.calls()) == 2


def test_two_at_once_fetch_once(machine):
    add_installer(machine)
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: show(machine, THEN="sleep 0.3").stdout, range(2)))
    assert outputs == [fetched(machine)] * 2
    assert len(machine.calls()) == 1


def test_a_build_folder_keeps_its_toolkit_and_says_when_that_is_gone(machine):
    add_nvcc(machine, "bin", "13.0")
    nvcc = add_nvcc(machine, "own/bin", "13.0")
    configure(machine, nvcc)
    assert show(machine).stdout == f"{nvcc}\n"
    nvcc.unlink()
    result = show(machine)
    assert result.returncode == 2
    assert f"Delete {machine.root}/build/CMakeCache.txt" in result.stderr


def test_a_fetched_toolkit_that_was_deleted_comes_back(machine):
    add_installer(machine)
    configure(machine, show(machine).stdout.strip())
    shutil.rmtree(machine.root / "build/toolkit")
    assert show(machine).stdout == fetched(machine)


def test_a_configuration_that_found_no_toolkit_binds_to_none(machine):
    nvcc = add_nvcc(machine, "bin", "13.0")
    configure(machine, "CUDAToolkit_NVCC_EXECUTABLE-NOTFOUND")
    assert show(machine).stdout == f"{nvcc}\n"


def test_the_exit_code_is_the_commands(machine):
    add_nvcc(machine, "bin", "13.0")
    assert show(machine, "exit 7").returncode == 7
    assert machine.run("with-toolkit", "build").returncode == 0
    assert machine.run("with-toolkit").returncode == 2
