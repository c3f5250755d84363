"""Quoting the folders of results/: their verified rows, and how the manual writes a figure."""

import csv
import math
from dataclasses import dataclass, field
from pathlib import Path

from result_folder import InputError, Row


@dataclass
class Record:
    """A row of a table, which knows its file and line."""

    place: str
    cells: Row

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise InputError(f"{self.place}: no value for {column}")
        return self.cells[column]

    def __getitem__(self, column: str) -> float:
        try:
            if math.isfinite(value := float(self.text(column))):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.place}: {column} is not a number: {self.cells[column]}")


@dataclass
class Folder:
    path: Path
    _tables: dict[str, list[Record]] = field(default_factory=dict)

    def tables(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("*.csv"))

    def _read(self, table: str) -> list[Record]:
        path = self.path / f"{table}.csv"
        if table not in self._tables:
            try:
                with path.open(encoding="utf-8-sig", newline="") as file:
                    reader = csv.DictReader(file)
                    records = [Record(f"{path}:{reader.line_num}", cells) for cells in reader]
            except (OSError, ValueError, csv.Error) as error:
                raise InputError(f"{path}: cannot read: {error}") from error
            for record in records:
                if None in record.cells or None in record.cells.values():
                    raise InputError(f"{record.place}: its cells do not match the header")
            self._tables[table] = records
        return self._tables[table]

    def rows(self, table: str, **wanted: str) -> list[Record]:
        """The warm rows with those values. There must be some, and all must be verified."""
        found = [
            record
            for record in self._read(table)
            if record.cells.get("cache", "warm") == "warm"
            and wanted.items() <= record.cells.items()
        ]
        if not found:
            values = ", ".join(f"{column} {value}" for column, value in wanted.items())
            raise InputError(f"{self.path / table}.csv: no row{f' with {values}' * bool(values)}")
        for record in found:
            # Only planning.csv, which runs no kernel, and random_graphs.csv and record.csv, which
            # have no row for a wrong output, lack the column.
            if record.cells.get("verified", "true") != "true":
                raise InputError(f"{record.place}: its output is not verified")
        return found

    def row(self, table: str, **wanted: str) -> Record:
        first, *others = self.rows(table, **wanted)
        if others:
            raise InputError(f"{others[0].place}: repeats {first.place}")
        return first


def figure(value: float) -> str:
    """Three significant figures, but every whole digit and at most two decimals."""
    decimals = 2 if round(value, 2) < 10 else 1 if round(value, 1) < 100 else 0
    return f"{value:,.{decimals}f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def percent(value: float, spec: str = ".0f") -> str:
    text = f"{value:{spec}}"
    return (text.lstrip("+-") if float(text) == 0 else text.replace("-", "−")) + "%"


def wins_or_ties(row: Record, other: Record) -> bool:
    """By the rule of docs/measuring.md."""
    noise = row["gpu_us_noise"] + other["gpu_us_noise"]
    return row["gpu_us"] - other["gpu_us"] <= max(noise, 0.5, 0.01 * other["gpu_us"])


def fastest(rows: list[Record]) -> Record:
    return min(rows, key=lambda row: row["gpu_us"])


def gpu_time(row: Record) -> str:
    mark = "+" if row.cells.get("gated_us") else "\\*"
    return figure(row["gpu_us"]) + (mark if row.text("timing") == "ungated" else "")


def race(rows: dict[str, Record]) -> dict[str, str]:
    """GPU times, with the fastest and its ties in bold."""
    cells = {name: gpu_time(row) for name, row in rows.items()}
    for name, row in rows.items():
        if wins_or_ties(row, fastest([*rows.values()])):
            cells[name] = f"**{cells[name]}**"
    return cells
