"""Refuses a step that launches on a stream which is not being captured.

CUDA runs such a launch at once, and leaves it out of the graph without an error. Nothing else runs
during a capture, so the launch shows as a change to the step's memory. CUPTI would see it directly,
but serves only one profiler, and can leave the process slower.
"""

import contextlib
from collections.abc import Collection, Iterator

import torch
from torch.utils._pytree import tree_leaves

from fatkernel.torch._allocator import alias, read_segments
from fatkernel.torch._calls import is_dense
from fatkernel.torch._capture import Capture, Capturer
from fatkernel.torch._checksums import checksums
from fatkernel.torch._errors import CaptureError
from fatkernel.torch._recorder import Recorder
from fatkernel.torch._spans import Span, SpanSet, storage_span
from fatkernel.torch._unvouched import Unvouched


@contextlib.contextmanager
def refusing_strays(
    capturer: Capturer, recorder: Recorder, first: Capture, *, has_peers: bool
) -> Iterator[None]:
    """For a second capture into the pool of the first, which loses its outputs."""
    device = capturer.device
    unvouched = Unvouched(capturer, recorder, first)
    storages = _older_storages(capturer, recorder, first)
    first.outputs = None
    lasting, may_be_freed = _scramble(capturer, first), set()
    if not (has_peers and unvouched.nodes):  # A rank that is ahead may write to older memory.
        lasting.update(map(storage_span, storages), unvouched.foreign)
        may_be_freed.update(unvouched.tensors)
    before = _read(lasting | may_be_freed, device)
    yield
    live = {block for segment in read_segments(device) for block in segment.blocks}
    after = _read(lasting | (may_be_freed & live), device)
    capturer.arguments.reset()
    if any(after[span] != before[span] for span in after):
        raise CaptureError(
            "the step cannot be captured, since it launches on a stream that is not part of the "
            "capture, or another thread writes its tensors. Give each raw launch "
            "torch.cuda.current_stream(), or a stream that has waited for that one"
        )


def _older_storages(
    capturer: Capturer, recorder: Recorder, first: Capture
) -> list[torch.UntypedStorage]:
    pool = SpanSet(segment.span for segment in first.pool)
    outputs = (one for one in tree_leaves(first.outputs) if type(one) is torch.Tensor)
    returned = (one.untyped_storage() for one in outputs if is_dense(one))
    storages = [*recorder.outside, *capturer.guard.state(), *returned]
    return [s for s in storages if s.device == capturer.device and not pool.holding(s.data_ptr())]


def _scramble(capturer: Capturer, first: Capture) -> set[Span]:
    """The pool and the inputs. With a trial run's data, a launch would write what is there."""
    device, inputs = capturer.device, capturer.arguments.tensors
    floats = {storage_span(t.untyped_storage()) for t in inputs if t.is_floating_point()}
    indices = {storage_span(t.untyped_storage()) for t in inputs} - floats
    noise = floats | {segment.span for segment in first.pool}
    generator = torch.Generator(device).manual_seed(1)
    for span in noise:
        alias(span, device).random_(generator=generator)
    for span in indices:
        alias(span, device).zero_()
    return noise | indices


def _read(spans: Collection[Span], device: torch.device) -> dict[Span, list[int]]:
    torch.cuda.synchronize(device)
    return dict(zip(spans, checksums(alias(span, device) for span in spans), strict=True))
