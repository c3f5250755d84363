"""Finds launches on streams that are not being captured.

CUDA runs such a launch at once, and leaves it out of the graph without an error. CUPTI would see
it, but is taken once PyTorch's profiler has run. It also slows every later graph launch until
cuptiFinalize, which detaches the whole process, whatever its other threads are doing.
"""

import contextlib
import time
from collections.abc import Iterator

import torch

from fatkernel import _native
from fatkernel.torch._errors import CaptureError
from fatkernel.torch._threads import OtherThreads

USES_OTHER_STREAM = (
    "the step cannot be captured, since it uses the default stream or another that is not part of "
    "the capture, or another thread keeps using the GPU. Give each raw launch "
    "torch.cuda.current_stream(), or a stream that has waited for that one. A backward pass also "
    "uses the default stream while an earlier result with a gradient function is alive, such as a "
    "loss; delete or detach that"
)


class StrayError(CaptureError):
    """The step uses a stream outside the capture, or another thread makes it seem so."""


@contextlib.contextmanager
def closing_default_streams() -> Iterator[None]:
    """Within a capture. Such a launch then never runs, but other threads' launches fail too."""
    _native.close_default_streams(torch.cuda.current_device())
    try:
        yield
    finally:
        was_used = _native.open_default_streams()
    if was_used:
        raise StrayError(USES_OTHER_STREAM)


@contextlib.contextmanager
def holding_context(
    stream: torch.cuda.Stream, seconds: float, others: OtherThreads
) -> Iterator[None]:
    """Around a capture of that stream, which must load no kernel, as that waits for the GPU."""
    pooled = _pooled_streams(stream.device)
    hold = _native.ContextHold(stream.device.index, stream.cuda_stream, seconds)
    try:
        if others.exist():  # The streams that get work before the step runs are theirs.
            time.sleep(0.05)
            pooled = {one for one in pooled if not _native.has_uncaptured_work(one)}
        yield
        has_pooled_work = any(map(_native.has_uncaptured_work, pooled))
    finally:
        was_used = hold.release()
        del hold  # Freeing it waits for the GPU, which a later capture would not allow.
    if was_used or has_pooled_work:
        raise StrayError(USES_OTHER_STREAM)


def _pooled_streams(device: torch.device) -> set[int]:
    """PyTorch's, which are non-blocking. It hands out 32 of each priority in turn."""
    least, greatest = torch.cuda.Stream.priority_range()
    priorities = [*range(greatest, least + 1)] * 32
    return {torch.cuda.Stream(device, priority).cuda_stream for priority in priorities}
