"""`compare`: a step's time under each way of running it."""

import os
from collections.abc import Callable, Mapping, Sequence

import torch
from torch.utils._pytree import tree_leaves

from fatkernel import _native
from fatkernel._results import Result, make_result
from fatkernel.torch._arguments import StaticArguments
from fatkernel.torch._preparation import make_options, warmed_up
from fatkernel.torch._step import RecordedStep, rehearse


def compare(
    step: Callable[..., object],
    *examples: object,
    kwargs: Mapping[str, object] | None = None,
    results_folder: str | os.PathLike[str] | None = None,
    streams: bool = True,
    memory_budget_mib: float | None = None,
    state: Sequence[torch.Tensor] = (),
    backup: bool = True,
    tune_seconds: float = 1.5,
    name: str | None = None,
) -> Result:
    """Verifies and times a step eagerly, on one stream and several, as graphs, fused and tuned.

    It leaves the step's state as it was found, and takes the arguments of `graph`, and these.

    Args:
        results_folder: Where to write the tables, plans and traces, for `fatkernel report`.
        streams: Whether to time plain launches on streams. With CUDA 13.0's driver, those leave
            this process's graphs a little slower for good.
    """
    options = make_options(step, name, tune_seconds, memory_budget_mib)
    options.results_folder = os.fspath(results_folder or "")
    options.may_alter_process = streams
    arguments = StaticArguments(examples, kwargs or {})
    with warmed_up(step, arguments, state, backup=backup, keeps_gradients=False) as capturer:
        rehearsal = rehearse(capturer)
        if rehearsal.may_wait_for_peers:
            raise _native.UnsupportedError(
                f"{options.name} cannot be compared, since it may wait for other ranks"
            )
        recorded = RecordedStep(capturer, rehearsal, memory_budget_mib)
        recorded.replay_once()
        outputs = tree_leaves(recorded.capture.outputs)
        places = [place for place, leaf in enumerate(outputs) if isinstance(leaf, torch.Tensor)]
        addresses = {outputs[place].untyped_storage().data_ptr() for place in places}

        def run_eagerly(handle: int) -> None:
            """Its results go where the graph's do, to be verified there."""
            timed = torch.cuda.ExternalStream(handle, capturer.device)
            capturer.guard.restore_generators()
            capturer.stream.wait_stream(timed)
            with torch.cuda.stream(capturer.stream):
                results = tree_leaves(step(*arguments.args, **arguments.kwargs))
                for place in places:
                    outputs[place].untyped_storage().copy_(results[place].untyped_storage())
            timed.wait_stream(capturer.stream)

        framework = recorded.describe(options, addresses)
        handle = recorded.capture.graph.raw_cuda_graph()
        return make_result(*_native.compare_step(handle, options, framework, run_eagerly))
