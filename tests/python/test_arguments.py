"""Arguments are checked before any is copied. It runs on the CPU."""

from types import SimpleNamespace

import fatkernel
import fatkernel.torch
import pytest
import torch
from fatkernel.torch._arguments import StaticArguments
from fatkernel.torch._graph import _copy_of

X = torch.ones(2, 3)


def arguments(*args, **kwargs):
    static = StaticArguments(args, kwargs)
    static.reset()
    return static


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ((X * 2, [X[:1]]), {"scale": 2}, r"argument 1\[0\] is .* \(1, 3\) .* with .* \(2, 3\)"),
        ((X * 2, [X.double()]), {"scale": 2}, "torch.float64 tensor"),
        ((X * 2, [X.to("meta")]), {"scale": 2}, "on meta"),
        ((X * 2, [None]), {"scale": 2}, "is None"),
        ((X * 2, [X]), {"scale": 3}, "argument `scale` is 3, but .* with 2"),
        ((X * 2, [X]), {"scale": 2.0}, "is 2.0"),
        ((X * 2, [X]), {"scale": X}, "argument `scale` is a torch.float32 tensor"),
        ((X * 2, [X]), {}, r"which were: argument 0, argument 1\[0\], argument `scale`"),
    ],
)
def test_an_unlike_argument_is_named(args, kwargs, words):
    static = arguments(X, [X], scale=2)
    with pytest.raises(fatkernel.InputError, match=words):
        static.load(args, kwargs)
    assert torch.equal(static.args[0], X)


def test_copying_in_records_no_gradient_and_works_outside_inference_mode():
    with torch.inference_mode():
        static = arguments(X)
    static.load((torch.zeros(2, 3, requires_grad=True) + 5,), {})
    assert static.args[0].tolist() == [[5] * 3] * 2 and not static.args[0].requires_grad


def test_what_the_step_writes_goes_back_unless_two_arguments_share_it():
    static = arguments(X, X + 1)
    static.finish({static.args[0].untyped_storage()})
    both = torch.zeros(2, 6)
    leaves = static.load(both.chunk(2, 1), {})
    static.args[0].add_(1)
    static.write_back(leaves)
    assert both[0].tolist() == [1, 1, 1, 0, 0, 0]
    with pytest.raises(fatkernel.InputError, match="argument 0, which shares memory with arg.* 1"):
        static.load((both[:, :3], both[:, 2:5]), {})


def test_an_object_that_hides_tensors_is_refused_as_an_argument_and_copied_as_an_output():
    box = SimpleNamespace(tensors=[X.clone().requires_grad_() * 2])
    with pytest.raises(fatkernel.InputError, match="argument 1 is a SimpleNamespace that holds"):
        arguments(X, box)
    (copied,) = _copy_of(box).tensors
    assert torch.equal(copied, X * 2) and copied.data_ptr() != box.tensors[0].data_ptr()


@pytest.mark.parametrize(
    "option",
    [
        {"tune_seconds": 0},
        {"tune_seconds": "1"},
        {"memory_budget_mib": float("nan")},
        {"name": 3},
        {"kwargs": [1]},
    ],
)
def test_an_option_that_cannot_be_right_is_named(option):
    with pytest.raises(fatkernel.InputError, match=next(iter(option))):
        fatkernel.torch.graph(torch.sin, X, **option)


@pytest.mark.no_gpu
@pytest.mark.parametrize("function", [fatkernel.torch.graph, fatkernel.torch.compare])
def test_without_a_gpu_that_is_said(function):
    with pytest.raises(fatkernel.NoGpuError):
        function(torch.sin, X)
