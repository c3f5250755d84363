"""docs/cases.md names the tests of each trouble, and must not outlive them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "cases.md").read_text()


def names_in(text):
    return set(re.findall(r"`([A-Z]\w*\.\w+)`", text))


def defined_names():
    sources = [path for path in (ROOT / "tests").rglob("*") if path.suffix in {".cpp", ".cu"}]
    return {
        f"{suite}.{name}"
        for path in sources
        for suite, name in re.findall(r"^TEST(?:_[FP])?\((\w+),\s*(\w+)\)", path.read_text(), re.M)
    }


def test_every_test_on_the_page_exists():
    assert names_in(PAGE) - defined_names() == set()


def test_every_trouble_names_a_test():
    rows = [line for line in PAGE.splitlines() if re.match(r"\| (?!Trouble \|)", line)]
    assert rows
    assert [row for row in rows if not names_in(row.split("|")[-2])] == []
