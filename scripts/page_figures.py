#!/usr/bin/env python3
"""Takes the docs' pictures from the page that `fatkernel report` wrote of the recorded run."""

import argparse
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Error, Locator, Page, sync_playwright

WITHOUT_CONTROLS = ".choices, .controls, .help, .panel button, .timelines details { display: none }"


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's own, so that nothing is downloaded."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise FileNotFoundError("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def settle(page: Page) -> None:
    """Waits for the frames in which a timeline learns that it is in view, and is painted."""
    page.evaluate(
        "async () => { for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame) }"
    )


def timelines(page: Page, mix: str, strategies: list[str]) -> Locator:
    """The card of a mix's timelines, in view and with only these strategies."""
    link = page.locator("#verdict").get_by_role("link", name=mix, exact=True)
    if link.count() > 0:  # A study's mix has none, and starts unfolded.
        link.click()
    card = page.locator(
        ".card", has=page.get_by_role("heading", name=f"Timelines {mix}", exact=True)
    )
    card.scroll_into_view_if_needed()
    for choice in card.locator(".choices label").all():
        choice.locator("input").set_checked(choice.inner_text() in strategies)
    return card


def picture_of(page: Page, card: Locator) -> bytes:
    page.add_style_tag(content=WITHOUT_CONTROLS)
    card.scroll_into_view_if_needed()
    settle(page)
    return card.screenshot()


def skew(page: Page) -> bytes:
    card = timelines(page, "skew", ["graph", "fat", "auto"])
    card.get_by_label("Rows").select_option("1 px")
    return picture_of(page, card)


def ct_round_trip(page: Page) -> bytes:
    card = timelines(page, "ct_round_trip", ["streams7", "fat"])
    for _ in range(2):
        card.get_by_label("Zoom in").click()
    return picture_of(page, card)


FIGURES: dict[str, Callable[[Page], bytes]] = {
    "timeline.png": skew,
    "ct_timeline.png": ct_round_trip,
    "report.png": lambda page: page.screenshot(scale="css"),
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="the HTML file")
    parser.add_argument("figures", type=Path, help="the folder to write PNG files to")
    args = parser.parse_args(argv)
    try:
        pictures = {}
        with chromium() as browser:
            for name, take in FIGURES.items():
                page = browser.new_page(
                    viewport={"width": 1280, "height": 1300},
                    device_scale_factor=2,
                    color_scheme="light",
                )
                page.goto(args.report.resolve().as_uri())
                pictures[name] = take(page)
        args.figures.mkdir(parents=True, exist_ok=True)
        for name, picture in pictures.items():
            draft = args.figures / f".{name}.part"
            draft.write_bytes(picture)
            draft.replace(args.figures / name)
    except (OSError, Error) as error:
        print(f"page_figures: {args.report}: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
