"""FetchContent, from the last commit of this checkout."""

import pytest


@pytest.fixture
def source(root, shell):
    commit = shell("git", "-C", root, "rev-parse", "HEAD").strip()
    return {"GIT_URL": root.as_uri(), "GIT_TAG": commit}


def test_only_what_is_linked_is_built_and_nothing_is_installed(source, consumer, shell):
    consumer.configure(**source, LANGUAGES="CUDA")
    assert not any(map(consumer.has, ["host_tests", "fatkernel-bench", "fatkernel-cli"]))
    consumer.make("all")
    consumer.assert_works("two_kernels")
    assert not list(consumer.build.rglob("libfatkernel*.a"))

    consumer.assert_works("three_lines")
    shell("cmake", "--install", consumer.build, "--prefix", "installed")
    assert not (shell.folder / "installed").exists()


def test_dispatch_needs_nothing_but_cuda(source, consumer):
    output = consumer.configure(**source, CMAKE_DISABLE_FIND_PACKAGE_fmt="ON", LANGUAGES="CUDA")
    assert "fatkernel::fatkernel is left out" in output
    consumer.assert_works("two_kernels")
