import pytest


@pytest.fixture
def debian(machine):
    machine.add("bin/cmake")
    machine.add("bin/g++")
    machine.add("bin/ninja")
    machine.add("bin/id", 'echo "${USER_ID:-0}"')
    machine.add("bin/dpkg-query", '[[ " $LACKING " != *" ${*: -1} "* ]] && echo installed')
    machine.add_logged("bin/apt-get", '[ "$1" != "$FAILING" ] || exit 100')
    return machine


def test_nothing_is_said_or_done_if_all_is_there(debian):
    result = debian.run("install-packages", "git")
    assert (result.returncode, result.stdout, result.stderr, debian.calls()) == (0, "", "", [])


def test_only_what_is_missing_is_announced_and_installed(debian):
    (debian.root / "bin/g++").unlink()
    (debian.root / "bin/ninja").unlink()
    result = debian.run("install-packages", "git", "make", LACKING="libfmt-dev git")
    assert result.returncode == 0
    assert result.stdout.endswith("apt-get: g++ ninja-build libfmt-dev git\n")
    assert debian.calls()[-1].endswith("--no-install-recommends g++ ninja-build libfmt-dev git")


@pytest.mark.parametrize(("step", "code"), [("update", 0), ("install", 100)])
def test_a_failed_update_is_survived_and_a_failed_install_is_not(debian, step, code):
    assert debian.run("install-packages", LACKING="libfmt-dev", FAILING=step).returncode == code
    assert debian.calls()[-1].startswith("apt-get install")


def test_a_user_goes_through_sudo_or_is_told_the_command(debian):
    result = debian.run("install-packages", LACKING="libfmt-dev", USER_ID="1000")
    assert (result.returncode, debian.calls()) == (2, [])
    assert "As root, run: apt-get install libfmt-dev" in result.stderr
    debian.add_logged("bin/sudo")
    assert debian.run("install-packages", LACKING="libfmt-dev", USER_ID="1000").returncode == 0
    assert [call.split()[0] for call in debian.calls()] == ["sudo", "sudo"]


def test_another_system_is_told_the_libraries(machine):
    result = machine.run("install-packages")
    assert result.returncode == 0
    assert "libyaml-cpp-dev" in result.stdout
