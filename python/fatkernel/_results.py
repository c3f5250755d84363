"""What optimizing and comparing return."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Account:
    """What was done to a graph, and what could not be. Print it."""

    changed: bool
    """Whether the graph runs to another plan than the one that was captured."""
    reason: str
    """Why it does not. Empty if it does."""
    nodes_before: int
    """The number of nodes in the captured graph."""
    nodes_after: int
    """The number of nodes in the result."""
    original_us: float | None
    """The captured graph's GPU time. It is of verified runs, so present only after tuning."""
    optimized_us: float | None
    """The result's, likewise."""
    text: str
    """For people: all that, what was fused, what was not, and why."""
    extra_mib: float = 0.0
    """The GPU memory that a PyTorch step keeps beyond what its plain graph would."""

    def __str__(self) -> str:
        return self.text.rstrip("\n")


@dataclass(frozen=True)
class Row:
    """One way of running the work. The fields mean what those columns of mixes.csv do."""

    strategy: str
    """"original" for the graph as it was captured."""
    status: str
    """"ok", "wrong" or "skipped". Only an ok row has times."""
    plan: str
    """For people: the plan that was timed."""
    note: str
    """Why it is wrong or skipped, or a caution."""
    gpu_us: float | None
    """The typical time on the GPU."""
    wall_us: float | None
    """The host's time until the work is done."""
    speedup: float | None
    """Over "serial", if that was timed."""


@dataclass(frozen=True)
class Result:
    """What a comparison found. Print it for the table, or index it by a strategy's name."""

    rows: tuple[Row, ...]
    """One for each strategy. Later versions may add more."""
    text: str
    """For people: the table and the verdict."""

    def __getitem__(self, strategy: str) -> Row:
        """Returns that strategy's row. Raises KeyError if it has none."""
        return {row.strategy: row for row in self.rows}[strategy]

    def __str__(self) -> str:
        return self.text.rstrip("\n")


def make_result(rows: Iterable[tuple[Any, ...]], text: str) -> Result:
    return Result(tuple(Row(*row) for row in rows), text)
