"""What the figures have in common."""

import csv
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter

Row = dict[str, str]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ["#56B4E9", "#CC79A7", "#009E73", "#E69F00", "#0072B2", "#D55E00", "#777777", "#000000"]


def read_rows(path: Path, count: int) -> list[Row]:
    """The verified rows of the first cache state in a table of `count` rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    if len(rows) != count or any(None in row.values() for row in rows):
        raise ValueError(f"{path} does not hold the {count} whole rows that context.json lists")
    rows = [row for row in rows if row["status"] == "ok"]
    if not rows:
        raise ValueError(f"{path} has no verified rows")
    return [row for row in rows if row["cache"] == rows[0]["cache"]]


def params(row: Row) -> dict[str, int]:
    return {name: int(value) for name, value in (p.split("=") for p in row["params"].split())}


def count_text(count: float) -> str:
    if count >= 2**20:
        return f"{count / 2**20:g} Mi"
    return f"{count / 2**10:g} Ki" if count >= 2**10 else f"{count:g}"


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
