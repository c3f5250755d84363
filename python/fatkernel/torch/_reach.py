"""Finds the memory that a kernel's arguments lead to, also through tables of pointers."""

from collections import deque
from collections.abc import Callable, Iterable

import torch

from fatkernel.torch._spans import Span

WINDOW_BYTES = 64 << 10
MOST_TABLES = 4096  # Past so many addresses, pointers still count, but are not searched in turn.


def reach(
    pointers: Iterable[int],
    holding: Callable[[int], Span | None],
    read: Callable[[Span], torch.Tensor],
) -> set[Span]:
    """`holding` gives the allocation at an address, and `read` gives a span's bytes.

    A table starts within a window of the address that leads to it, and ends with the first window
    that has no pointer.
    """
    found: set[Span] = set()
    seen: set[int] = set()
    pending: deque[tuple[int, Span]] = deque()

    def visit(address: int) -> bool:
        if (block := holding(address)) is None:
            return False
        found.add(block)
        if (begin := -(-address // 8) * 8) not in seen and len(seen) < MOST_TABLES:
            seen.add(begin)
            pending.append((begin, block))
        return True

    for pointer in pointers:
        visit(pointer)
    while pending:
        begin, block = pending.popleft()
        end = min(begin + WINDOW_BYTES, block[1] // 8 * 8)
        if begin >= end:
            continue
        words = read((begin, end)).view(torch.int64)
        addresses = words[(words >= 1 << 32) & (words < 1 << 57)].unique().tolist()
        if sum(map(visit, addresses)) and end < block[1] and end not in seen:
            seen.add(end)
            pending.append((end, block))
    return found
