import os
import subprocess
from pathlib import Path

import folders
import pytest
from page_figures import chromium, settle

PROGRAM = os.environ.get("FATKERNEL", Path(__file__).parents[2] / "build" / "fatkernel")


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    def write(folder):
        path = tmp_path_factory.mktemp("report") / "report.html"
        subprocess.run([PROGRAM, "report", folder, "-o", path], check=True, capture_output=True)
        return path

    return write


@pytest.fixture(scope="session")
def recorded(write_report):
    return write_report(folders.RECORDED)


@pytest.fixture(scope="session")
def pair(write_report, tmp_path_factory):
    return write_report(folders.pair(tmp_path_factory.mktemp("pair")))


@pytest.fixture
def folder(tmp_path):
    return folders.Folder(tmp_path)


@pytest.fixture
def visit(browser):
    """Opens a report offline. The test fails if the page logs, throws or asks for anything."""
    pages, troubles = [], []

    def open_page(path, width=1280, theme="light"):
        size = {"width": width, "height": 1000}
        page = browser.new_page(viewport=size, color_scheme=theme, offline=True)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == path.as_uri() or troubles.append(asked.url))
        page.goto(path.as_uri())
        settle(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []
