"""`cmake --install`, and the CMake package."""

import json
import shutil

import pytest


def test_nothing_internal_is_installed(prefix):
    assert {path.name for path in (prefix / "bin").iterdir()} == {"fatkernel", "fatkernel-bench"}
    assert [path.name for path in prefix.rglob("*.a")] == ["libfatkernel.a"]
    assert [path.name for path in (prefix / "include").iterdir()] == ["fatkernel"]


def test_nothing_leads_back_to_the_checkout(prefix, root, build, shell):
    texts = [path.read_text() for path in prefix.rglob("*.cmake")]
    assert texts
    texts += [shell("readelf", "--dynamic", program) for program in (prefix / "bin").iterdir()]
    for text in texts:
        text = text.replace(str(build / "toolkit"), "")  # A fetched toolkit is still needed.
        assert str(root) not in text
        assert str(build) not in text


def test_the_programs_take_the_installed_tutorial_as_far_as_it_goes_without_a_gpu(prefix, shell):
    program = prefix / "bin/fatkernel"
    mix = prefix / "share/doc/fatkernel/examples/mixes/tutorial/mix.yaml"
    assert shell(program, "--version").startswith("fatkernel ")
    assert "total" in shell(program, "check", mix)
    assert "GPU" in shell(program, "run", mix, code=3)
    assert "made no launch" in shell(program, "record", "--", "true", code=2)
    assert "swarm48/auto" in shell(prefix / "bin/fatkernel-bench", "--benchmark_list_tests")


@pytest.mark.parametrize("languages", ["CXX;CUDA", "CUDA"])
def test_a_project_uses_both_targets(prefix, consumer, languages):
    consumer.configure(CMAKE_PREFIX_PATH=prefix, LANGUAGES=languages)
    consumer.assert_works("two_kernels")
    consumer.assert_works("three_lines")
    consumer.assert_works("many_ends")
    assert b".note.fatkernel" in (consumer.build / "three_lines").read_bytes()


def test_dispatch_needs_nothing_but_cuda(prefix, consumer):
    consumer.configure(CMAKE_PREFIX_PATH=prefix, CMAKE_DISABLE_FIND_PACKAGE_fmt="ON")
    consumer.assert_works("two_kernels")
    assert not consumer.has("three_lines")


@pytest.mark.parametrize(
    ("component", "message"), [("fatkernel", "(libfmt-dev)"), ("graph", "There is no graph.")]
)
def test_a_missing_component_is_explained(prefix, consumer, component, message):
    variables = {"COMPONENTS": component, "CMAKE_DISABLE_FIND_PACKAGE_fmt": "ON"}
    assert message in consumer.configure(code=1, CMAKE_PREFIX_PATH=prefix, **variables)


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="there is no GPU")
def test_on_a_gpu_the_installed_copy_does_the_whole_job(prefix, consumer, shell):
    program = prefix / "bin/fatkernel"
    mix = prefix / "share/doc/fatkernel/examples/mixes/tutorial/mix.yaml"
    assert "auto" in shell(program, "run", mix, "--out", "results", gpu=True)
    shell(program, "report", "results", "-o", "report.html")
    context = json.loads((shell.folder / "results/context.json").read_text())
    assert context["gpu"]["name"] in (shell.folder / "report.html").read_text()
    bench = prefix / "bin/fatkernel-bench"
    assert "auto" in shell(bench, "--benchmark_filter=^swarm48/", gpu=True)
    consumer.configure(CMAKE_PREFIX_PATH=prefix, CMAKE_CUDA_ARCHITECTURES="native", gpu=True)
    consumer.make("three_lines", gpu=True)  # nvcc looks for the native GPU only now.
    output = shell(consumer.build / "three_lines", gpu=True)
    assert "Fused 48 count_from, 48 square" in output
    assert "196608 of 196608 squares are right" in output
    consumer.make("many_ends", gpu=True)
    output = shell(consumer.build / "many_ends", gpu=True)
    assert "Fused 256 add_one" in output
    assert "17408 of 17408 values are right" in output
