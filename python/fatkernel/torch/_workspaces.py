"""Gives cuBLAS calls that could overlap workspaces of their own. It makes no CUDA call.

PyTorch keeps one workspace for each stream, so all the calls of a capture were given the same.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fatkernel.torch._declarations import Operator
from fatkernel.torch._spans import Span

MOST_COPIES = 8
_MARGIN_BYTES = 64 << 10
_PRODUCTS = {
    *("mm", "addmm", "_addmm_activation", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot"),
    *("matmul", "linear", "einsum", "_int_mm", "_scaled_mm"),
}


class Move(NamedTuple):
    operator: Operator
    workspace: Span
    copy: int  # The copies are numbered from 0, and each stands for one workspace.


def spread_workspaces(
    operators: Sequence[Operator], is_cublas: Callable[[Span], bool], budget_bytes: int
) -> list[Move]:
    """A call takes a copy whose last user it depends on anyway, or else a new one if that fits."""
    ancestors_of: dict[int, int] = {}  # By a storage's address, a bit for each earlier move.
    last_users: list[
        tuple[int, Span]
    ] = []  # For each copy: the number of a move, and its original.
    moves: list[Move] = []
    for operator in operators:
        ancestors = 0
        for touch in operator.touches:
            ancestors |= ancestors_of.get(touch.storage[0], 0)
        for workspace in operator.workspaces:
            if not (is_cublas(workspace) and _may_move(operator, workspace)):
                continue
            size = workspace[1] - workspace[0]
            own = [copy for copy, (_, original) in enumerate(last_users) if original == workspace]
            free = [copy for copy in own if ancestors >> last_users[copy][0] & 1]
            if free:
                copy = max(free, key=lambda copy: last_users[copy])
            elif len(own) < MOST_COPIES and size <= budget_bytes:
                copy = len(last_users)
                last_users.append((0, workspace))
                budget_bytes -= size
            elif own:
                copy = min(own, key=lambda copy: last_users[copy])
            else:
                continue
            last_users[copy] = len(moves), workspace
            ancestors |= 1 << len(moves)
            moves.append(Move(operator, workspace, copy))
        for touch in operator.touches:
            if touch.writes and operator.nodes:
                ancestors_of[touch.storage[0]] = ancestors
    return moves


def _may_move(operator: Operator, workspace: Span) -> bool:
    """A pointer at the very edge of the workspace could belong to the tensor next to it."""
    tail = workspace[1] - _MARGIN_BYTES, workspace[1]
    return (
        operator.is_vouched
        and operator.name.removeprefix("aten::") in _PRODUCTS
        and all(touch.storage[1] != workspace[0] for touch in operator.touches)
        and not any(node.points_into(tail) for node in operator.nodes)
        and not any(n.kind == "copy" and n.points_into(workspace) for n in operator.nodes)
    )
