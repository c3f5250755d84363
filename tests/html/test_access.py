"""Whether everyone can read and use the page."""

import pytest
from reading import colour, open_every_fold, scrolls_sideways

# The least contrast of any visible text with what lies behind it, by WCAG 2's formula.
LEAST_CONTRAST = """() => {
    const channels = text => text.match(/[\\d.]+/g).map(Number);
    const linear = value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
    const luminance = text => [0.2126, 0.7152, 0.0722]
        .reduce((sum, weight, i) => sum + weight * linear(channels(text)[i] / 255), 0.05);
    const behind = node => {
        const colour = getComputedStyle(node).backgroundColor;
        return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
    };
    const hasText = node => [...node.childNodes].some(child => child.data?.trim());
    const ratios = [...document.body.querySelectorAll("*")]
        .filter(node => node.checkVisibility() && hasText(node))
        .map(node => luminance(getComputedStyle(node).color) / luminance(behind(node)));
    return Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_theme_follows_the_system_until_toggled_and_text_stands_out(visit, pair, theme):
    page = visit(pair, theme=theme)
    open_every_fold(page)
    assert (colour(page, "--page")[0] < 128) == (theme == "dark")
    assert 4.5 <= page.evaluate(LEAST_CONTRAST) <= 21
    page.get_by_role("button", name="Dark theme").click()
    assert (colour(page, "--page")[0] < 128) == (theme == "light")


def test_the_recorded_run_fits_a_narrow_window(visit, recorded):
    page = visit(recorded, width=360)
    open_every_fold(page)
    assert not scrolls_sideways(page)
    assert page.locator(".plot").first.bounding_box()["width"] > 240


@pytest.mark.parametrize("width", [360, 1280])
def test_only_a_very_long_name_is_broken(visit, write_report, folder, width):
    for name in ["a_momentum_update_of_weights", "m" * 200]:
        folder.add_row(name, "serial", 1)
    page = visit(write_report(folder.write()), width=width)
    names = page.locator("#verdict tbody .name a")
    usual, long = names.evaluate_all("links => links.map(link => link.getClientRects().length)")
    assert usual == 1
    assert long > 1


def test_tab_reaches_every_kind_of_control_and_shows_where_it_is(visit, pair):
    page = visit(pair)
    focused = """() => {
        const node = document.activeElement;
        return [node.classList[0] ?? node.localName, getComputedStyle(node).outlineStyle];
    }"""
    reached = set()
    for _ in range(60):
        page.keyboard.press("Tab")
        kind, outline = page.evaluate(focused)
        if kind == "body":
            break
        assert outline == "solid", kind
        reached.add(kind)
    assert reached >= {"skip", "a", "button", "input", "select", "summary", "opener", "plot"}
