"""What the figures have in common."""

import csv
import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter

Row = dict[str, str]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ["#56B4E9", "#CC79A7", "#009E73", "#E69F00", "#0072B2", "#D55E00", "#777777", "#000000"]


class NothingToDrawError(ValueError):
    """The files are sound, but lack the rows that a figure needs."""


def read_rows(path: Path, count: int) -> list[Row]:
    """The verified rows of the first cache state in a table of `count` rows."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    if len(rows) != count or any(None in row.values() for row in rows):
        raise ValueError(f"{path} does not hold the {count} whole rows that context.json lists")
    if rows and not {"status", "verified"} <= rows[0].keys():
        raise ValueError(f"{path} has no column status or verified; separate columns by commas")
    rows = [row for row in rows if row["status"] == "ok" and row["verified"].lower() == "true"]
    if not rows:
        raise NothingToDrawError(f"{path} has no verified rows")
    return [row for row in rows if row["cache"] == rows[0]["cache"]]


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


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
