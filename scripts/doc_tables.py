#!/usr/bin/env python3
"""Writes the figures of results/ into README.md and docs/*.md.

A generated table stands between two comments:

    <!-- table: mixes -->
    | Mix | Tasks | graph | auto |
    |---|---|--:|--:|
    | `skew` | 63 short tasks, then a long one | | |
    <!-- end -->

The page chooses the rows and columns, and keeps its text. A row is named by its first cell and a
column by its heading, or by the `code` in them. Every right-aligned column is filled in.

In prose, a comment names the table, row and column of the word just before it:

    `auto` takes 136<!-- cell: mixes, skew, auto --> us.

Figures are from results/h100, unless the table is named as in h200/mixes. The tables are defined
in table_definitions.py.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from recorded_results import Folder
from result_folder import InputError, write_files
from table_definitions import BY_ROW, WHOLE, Cells

DEFAULT_FOLDER = "h100"
START = re.compile(r"<!--\s*table:\s*(.*?)\s*-->")
END = re.compile(r"<!--\s*end\s*-->")
# Code is matched too, so that a marker within it is left alone.
CELL = re.compile(r"`[^`]*`|(?P<word>[^\s(\[*`>]*)(?P<marker><!--\s*cell:(?P<names>.*?)-->)")


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def split(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip())[1:-1]]


def join(cells: list[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)


def name_in(cell: str) -> str:
    code = re.search(r"`(.+?)`", cell)
    return code[1] if code else cell


class Manual:
    """Fills in pages, and notes what was stale in them."""

    def __init__(self, results: Path) -> None:
        self.folders = {path.name: Folder(path) for path in sorted(results.glob("*/"))}
        self.stale: list[str] = []

    def figures(self, table: str, row: str, columns: list[str]) -> Cells:
        folder, _, name = table.rpartition("/")
        folder = folder or DEFAULT_FOLDER
        if name not in BY_ROW:
            raise InputError(f"no such table; there are {', '.join(sorted(BY_ROW | WHOLE))}")
        if folder not in self.folders:
            raise InputError(f"no folder results/{folder}")
        try:
            return BY_ROW[name](self.folders[folder], row, columns)
        except (KeyError, ValueError, ZeroDivisionError) as error:
            raise InputError(f"no figures for the row '{row}': {error!r}") from error

    def table(self, name: str, lines: list[str]) -> list[str]:
        if len(lines) < 2 or not re.fullmatch(r"(\| *:?-+:? *)+\|", lines[1].strip()):
            raise InputError("a header and its rule must follow the marker")
        header, rule, *rows = map(split, lines)
        for line in lines:
            if len(split(line)) != len(header):
                raise InputError(f"this row's cells do not match the header: {line}")
        columns = [name_in(cell) for cell in header]
        if name in WHOLE:
            needed, found = columns, WHOLE[name]([*self.folders.values()])
            rows = [[""] * len(columns) for _ in found]
        else:
            needed = [c for c, r in zip(columns[1:], rule[1:], strict=True) if r.endswith("-:")]
            if not rows or not needed:
                raise InputError("it needs a row, and a right-aligned column to fill in")
            found = [self.figures(name, name_in(row[0]), needed) for row in rows]
        filled = lines[:2]
        for row, figures in zip(rows, found, strict=True):
            require(needed, figures)
            filled.append(join([figures.get(c, old) for c, old in zip(columns, row, strict=True)]))
        return filled

    def cell(self, place: str, match: re.Match[str]) -> str:
        if not match["marker"]:
            return match[0]
        names = [name.strip() for name in match["names"].split(",", 2)]
        place = f"{place}: cell {', '.join(names)}"
        with at(place):
            # At the start of a line, a comment would also end the paragraph.
            if not match["word"] or len(names) != 3:
                raise InputError("write it as FIGURE<!-- cell: TABLE, ROW, COLUMN -->")
            table, row, column = names
            figures = self.figures(table, row, [column])
            require([column], figures)
            word = figures[column].replace("**", "")
            if re.search(r"[\s*]", word):
                raise InputError(f"prose can quote only one plain word, and this is {word}")
        if word != match["word"]:
            self.stale.append(place)
        return word + match["marker"]

    def page(self, path: str, text: str) -> str:
        done: list[str] = []
        fenced = False
        lines = enumerate(text.split("\n"), 1)
        for number, line in lines:
            place = f"{path}:{number}"
            fenced ^= line.lstrip().startswith("```")
            if fenced:
                done.append(line)
            elif start := START.fullmatch(line.strip()):
                place = f"{place}: table {start[1]}"
                old = []
                while (end := next(lines, (0, ""))[1]).startswith("|"):
                    old.append(end)
                with at(place):
                    if not END.fullmatch(end.strip()):
                        raise InputError("<!-- end --> must follow its last row")
                    new = self.table(start[1], old)
                if new != old:
                    self.stale.append(place)
                done += [line, *new, end]
            elif END.fullmatch(line.strip()):
                raise InputError(f"{place}: an end without <!-- table: NAME -->")
            else:
                done.append(CELL.sub(partial(self.cell, place), line))
        return "\n".join(done)


def require(columns: list[str], figures: Cells) -> None:
    for column in columns:
        if column not in figures:
            raise InputError(f"no column '{column}'; there are {', '.join(figures)}")


def update(root: Path, check: bool) -> list[str]:
    """Gives the places that were stale."""
    manual = Manual(root / "results")
    changed = {}
    for path in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        try:
            old = path.read_text(encoding="utf-8")
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot read: {error}") from error
        if (new := manual.page(str(path.relative_to(root)), old)) != old:
            changed[str(path.relative_to(root))] = new.encode()
    if not check:
        write_files(root, changed)
    return manual.stale


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="change nothing; exit 1 if stale")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).resolve().parents[1], help="the repository"
    )
    options = parser.parse_args(arguments)
    try:
        stale = update(options.root, options.check)
    except InputError as error:
        print(f"doc_tables: {error}", file=sys.stderr)
        return 2
    for place in stale:
        print(f"{place}: {'stale' if options.check else 'rewritten'}")
    if options.check and stale:
        print("Run python3 scripts/doc_tables.py to rewrite them.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
