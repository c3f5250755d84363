"""Adding to a results folder that fatkernel-bench wrote."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, str]


class InputError(Exception):
    """The results folder cannot be used."""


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
        """Writes both files under temporary names before renaming either."""
        table = io.StringIO()
        writer = csv.DictWriter(table, self.header, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        self.context["table_rows"][self.table] = len(self.rows)
        context = json.dumps(self.context, indent=2, ensure_ascii=False) + "\n"
        texts = {f"{self.table}.csv": table.getvalue(), "context.json": context}
        drafts = {name: self.folder / f"{name}.tmp" for name in texts}
        try:
            for name, draft in drafts.items():
                draft.write_bytes(texts[name].encode())
            for name, draft in drafts.items():
                draft.replace(self.folder / name)
        except OSError as error:
            raise InputError(f"{self.folder / name}: cannot write: {error.strerror}") from error
        finally:
            for draft in filter(Path.is_file, drafts.values()):
                draft.unlink()
