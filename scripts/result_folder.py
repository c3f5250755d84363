"""Adding to a results folder that fatkernel-bench wrote, and writing files whole."""

import csv
import io
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, str]


class InputError(Exception):
    """The results folder cannot be used."""


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: it cannot be read: {error}") from error


def format_context(context: dict[str, Any]) -> bytes:
    return (json.dumps(context, indent=2, ensure_ascii=False) + "\n").encode()


def stamp(context: dict[str, Any], table: str, run: dict[str, Any]) -> None:
    """Notes in a folder's context that one table is from the run that has the context `run`."""
    keys = [key for key in ("commit", "date", "toolkit", "driver_release") if key in run]
    context.setdefault("table_stamps", {})[table] = {key: run[key] for key in keys}


def write_files(folder: Path, contents: dict[str, bytes]) -> None:
    """Writes all the files under temporary names before renaming any."""
    drafts = {name: folder / f"{name}.tmp" for name in contents}
    try:
        for name, draft in drafts.items():
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[name])
            if (folder / name).is_file():
                with draft.open("rb") as file:
                    os.fdatasync(file)
                shutil.copymode(folder / name, draft)
        for name, draft in drafts.items():
            draft.replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder / name}: cannot write: {error.strerror}") from error
    finally:
        for draft in filter(Path.is_file, drafts.values()):
            draft.unlink()


@dataclass
class Results:
    """One table of a folder, and the folder's context."""

    folder: Path
    table: str
    context: dict[str, Any]
    header: list[str]
    rows: list[Row]

    def put(self, new: Row) -> None:
        """Places a row after the others of its mix, and drops the one it replaces."""
        replaced = (new["mix"], new["strategy"])
        rows = [row for row in self.rows if (row["mix"], row["strategy"]) != replaced]
        ends = [place + 1 for place, row in enumerate(rows) if row["mix"] == new["mix"]]
        rows.insert(max(ends, default=len(rows)), new)
        self.rows = rows

    def write(self) -> None:
        table = io.StringIO()
        writer = csv.DictWriter(table, self.header, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        self.context["table_rows"][self.table] = len(self.rows)
        files = {f"{self.table}.csv": table.getvalue().encode()}
        write_files(self.folder, files | {"context.json": format_context(self.context)})
