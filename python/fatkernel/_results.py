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
    nodes_after: int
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
    note: str
    gpu_us: float | None
    wall_us: float | None
    speedup: float | None
    """Over "serial", if that was timed."""


@dataclass(frozen=True)
class Result:
    """What a comparison found. Print it for the table, or index it by a strategy's name."""

    rows: tuple[Row, ...]
    text: str

    def __getitem__(self, strategy: str) -> Row:
        return {row.strategy: row for row in self.rows}[strategy]

    def __str__(self) -> str:
        return self.text.rstrip("\n")


def make_result(rows: Iterable[tuple[Any, ...]], text: str) -> Result:
    return Result(tuple(Row(*row) for row in rows), text)
