"""Ranges of addresses, and those that tensors cover."""

from bisect import bisect_right
from collections.abc import Iterable

import torch

Span = tuple[int, int]  # From the first byte to just past the last.

MOST_SPANS = 4096  # For one tensor. Past that, its narrowest gaps count as covered.


def storage_span(storage: torch.UntypedStorage) -> Span:
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def tensor_spans(tensor: torch.Tensor) -> list[Span]:
    """The bytes of a view's elements. Each row of a slice of columns is a span of its own."""
    if tensor.numel() == 0:
        return []
    width = tensor.element_size()
    axes = zip(tensor.stride(), tensor.shape, strict=True)
    gapped = sorted((stride * width, size) for stride, size in axes if stride > 0 and size > 1)
    count = 1
    for _, size in gapped:
        count *= size
    while gapped and (gapped[0][0] <= width or count > MOST_SPANS):
        stride, size = gapped.pop(0)
        width += stride * (size - 1)
        count //= size
    begins = [tensor.data_ptr()]
    for stride, size in gapped:
        begins = [begin + stride * step for step in range(size) for begin in begins]
    return [(begin, begin + width) for begin in begins]


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def gaps(whole: Span, parts: Iterable[Span]) -> list[Span]:
    """What is left of `whole` without the parts, which lie in it and apart."""
    found, begin = [], whole[0]
    for part in [*sorted(parts), (whole[1], whole[1])]:
        if begin < part[0]:
            found.append((begin, part[0]))
        begin = part[1]
    return found


class SpanSet:
    """Spans that lie apart."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = sorted(spans)

    def holding(self, address: int) -> Span | None:
        place = bisect_right(self._spans, address, key=lambda span: span[0])
        return self._spans[place - 1] if place and address < self._spans[place - 1][1] else None
