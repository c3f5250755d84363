"""The nodes of a capture whose memory no schema gives, and the older memory that they can reach."""

from fatkernel import _native
from fatkernel.torch._allocator import alias
from fatkernel.torch._capture import Capture, Capturer
from fatkernel.torch._declarations import Node
from fatkernel.torch._reach import reach
from fatkernel.torch._recorder import Recorder
from fatkernel.torch._spans import Span, SpanSet


class Unvouched:
    def __init__(self, capturer: Capturer, recorder: Recorder, capture: Capture) -> None:
        operators = {node.handle: one for one in recorder.operators for node in one.nodes}
        self.nodes = [
            Node(handle, *_native.describe_node(handle))
            for handle in _native.nodes_of(capture.graph.raw_cuda_graph())
            if handle not in operators or not operators[handle].is_vouched
        ]
        pool = SpanSet(segment.span for segment in capture.pool)
        segments = SpanSet(segment.span for segment in capture.segments)
        blocks = SpanSet(block for segment in capture.segments for block in segment.blocks)
        known = {storage.data_ptr() for storage in recorder.outside}
        known |= capturer.guard.made_addresses()

        def tensor_at(address: int) -> Span | None:
            block = None if pool.holding(address) else blocks.holding(address)
            return block if block and (block[0] in known or not capture.is_cublas(block)) else None

        def memory_at(address: int) -> Span | None:
            if segments.holding(address):
                return tensor_at(address)
            return _native.private_allocation_at(address)

        # An ATen operator hides no state, except what its libraries manage for themselves.
        of_aten = {handle for handle, one in operators.items() if one.name.startswith("aten::")}
        found = reach(
            (p for node in self.nodes if node.handle not in of_aten for p in node.pointers),
            memory_at,
            lambda span: alias(span, capturer.device).cpu(),
        )
        pointers = (p for node in self.nodes if node.handle in of_aten for p in node.pointers)
        found.update(filter(None, map(tensor_at, pointers)))
        self.tensors = sorted(span for span in found if segments.holding(span[0]))
        self.foreign = sorted(found.difference(self.tensors))  # Outside PyTorch's allocator.
