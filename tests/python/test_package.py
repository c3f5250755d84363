"""What needs neither a GPU nor PyTorch."""

import importlib.metadata
import subprocess
import sys
from types import SimpleNamespace

import fatkernel
import pytest
from fatkernel._graphs import _span_of


def test_importing_it_imports_no_framework():
    code = "import fatkernel, sys; sys.exit(bool({'torch', 'cupy', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_backend_is_registered_and_all_that_is_public_is_documented():
    (entry,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="fatkernel")
    assert entry.module == "fatkernel.torch._backend"
    things = [getattr(fatkernel, name) for name in fatkernel.__all__]
    assert all(thing.__doc__ for thing in things)
    assert fatkernel.__version__ == importlib.metadata.version("fatkernel")


@pytest.mark.no_gpu
@pytest.mark.parametrize("function", [fatkernel.optimize, fatkernel.compare])
def test_without_a_gpu_that_is_said(function):
    with pytest.raises(fatkernel.NoGpuError, match="no usable GPU") as caught:
        function(0, buffers=[(4096, 16)], tune=True)
    assert isinstance(caught.value, fatkernel.Error) and isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize(
    ("graph", "options", "words"),
    [
        ("graph", {}, "not str"),
        (True, {}, "not bool"),
        (SimpleNamespace(graph=1), {}, "not SimpleNamespace"),
        (0, {"tuned": True}, "no option tuned"),
        (0, {"tune_seconds": "1"}, "tune_seconds cannot be a str"),
        (0, {"ptx_files": "one.ptx"}, "ptx_files cannot be a str"),
        (0, {"buffers": [(1, 2), [1.5]]}, r"buffers\[1\] must be a CUDA array"),
    ],
)
def test_a_wrong_argument_is_named(graph, options, words):
    with pytest.raises(TypeError, match=words):
        fatkernel.optimize(graph, **options)


@pytest.mark.parametrize(
    ("shape", "strides", "span"),
    [((2, 3), None, (100, 124)), ((2, 3), (40, 4), (100, 152)), ((3,), (-4,), (92, 104))],
)
def test_an_array_spans_its_first_byte_to_its_last(shape, strides, span):
    layout = {"data": (100, False), "shape": shape, "strides": strides, "typestr": "<f4"}
    assert _span_of(layout) == span
