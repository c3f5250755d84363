"""From what operators touch to what each of their nodes does. It makes no CUDA call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fatkernel.torch._calls import JitSource
from fatkernel.torch._spans import Span


class Node(NamedTuple):
    handle: int
    kind: str  # "kernel", "memset", "copy" or "other".
    symbol: str
    pointers: Sequence[int]  # The words of its arguments that could be addresses.

    def points_into(self, span: Span) -> bool:
        return any(span[0] <= pointer < span[1] for pointer in self.pointers)

    @property
    def is_atens(self) -> bool:
        """ATen's kernels get their tensors' own addresses. A library's may be shifted or packed."""
        return self.symbol.startswith("_ZN2at6native")


class Touch(NamedTuple):
    storage: Span
    spans: Sequence[Span]
    writes: bool


@dataclass
class Operator:
    name: str
    is_vouched: bool
    nodes: list[Node]
    touches: list[Touch] = field(default_factory=list)
    temporaries: list[Span] = field(default_factory=list)  # cuDNN's workspace is one.
    workspaces: list[Span] = field(default_factory=list)  # A library's, which other calls use too.
    source: JitSource | None = None


class Declaration(NamedTuple):
    node: int
    reads: list[Span]
    writes: list[Span]
    workspace: list[Span]


def find_workspaces(operator: Operator, library_block: Callable[[int], Span | None]) -> list[Span]:
    """The memory that a library's nodes point to, and that is no tensor's and no temporary."""
    if operator.source is not None:
        return []
    own = [touch.storage for touch in operator.touches] + operator.temporaries
    pointers = {
        pointer for node in operator.nodes if not node.is_atens for pointer in node.pointers
    }
    foreign = (one for one in pointers if not any(begin <= one <= end for begin, end in own))
    return sorted({block for block in map(library_block, foreign) if block is not None})


def declare(operator: Operator) -> Iterator[Declaration]:
    """For the kernels of a vouched operator. A copy or a memset says itself what it touches.

    A library's kernel is taken to touch all that the operator does. One of ATen's leaves out the
    tensors that it has no pointer to and another node has. So the part of a batch norm that only
    prepares its statistics does not wait for the input.
    """
    scratch = [Touch(span, [span], True) for span in operator.temporaries]
    passes_tables = any(node.kind == "other" or node.kind == "copy" for node in operator.nodes)
    for node in operator.nodes:
        if node.kind != "kernel":
            continue
        touches = operator.touches + scratch
        if node.is_atens and len(operator.nodes) > 1 and not (passes_tables and scratch):
            touches = [
                touch
                for touch in touches
                if node.points_into(touch.storage)
                or not any(other.points_into(touch.storage) for other in operator.nodes)
            ]
        reads = {span for touch in touches if not touch.writes for span in touch.spans}
        writes = {span for touch in touches if touch.writes for span in touch.spans}
        yield Declaration(node.handle, sorted(reads - writes), sorted(writes), operator.workspaces)
