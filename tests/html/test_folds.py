"""Only the first mix starts unfolded, and the others can be reached."""

import pytest
from folders import Folder
from page_figures import settle
from reading import IDLE, colour, pixels, plot_of

MIXES = 30


@pytest.fixture(scope="module")
def many(write_report, tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("many"))
    for index in range(MIXES):
        folder.add_trace(folder.add_row(f"m{index}", "fat", 5), ["k"], [(0, 0, 0, 100)])
    return write_report(folder.write())


def unfolded(page):
    return page.locator(".mix > details[open] h3").all_text_contents()


def is_painted(page, plot):
    return pixels(plot, 0, 4, 0, 0.9) == {colour(page, "--colour-0")}


def test_only_the_first_mix_is_unfolded_and_search_can_find_the_next(visit, many):
    page = visit(many)
    page.locator("#mix-1 .verdict").wait_for(state="attached")
    assert unfolded(page) == ["m0"]
    assert page.locator(".plot:visible").count() == 1


@pytest.mark.parametrize("place", ["#verdict", "nav"])
def test_a_link_unfolds_its_mix_each_time(visit, many, place):
    page = visit(many)
    for _ in range(2):
        page.locator(place).get_by_role("link", name="m29").click()
        settle(page)
        assert unfolded(page) == ["m0", "m29"]
        assert 0 <= page.locator("#mix-29").bounding_box()["y"] < 50
        assert is_painted(page, plot_of(page.locator("#mix-29"), "fat"))
        page.locator("#mix-29 h3").click()


def test_an_address_unfolds_its_mix(visit, many):
    page = visit(many)
    page.evaluate("history.replaceState(null, '', '#mix-7')")
    page.reload()
    assert unfolded(page) == ["m0", "m7"]


def test_the_keyboard_steps_over_folded_mixes_and_unfolds_them(visit, many):
    page = visit(many)
    page.locator("#mix-1 .verdict").wait_for(state="attached")
    page.locator("#mix-1 > details > summary").focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert unfolded(page) == ["m0", "m2"]
    assert is_painted(page, plot_of(page.locator("#mix-2"), "fat"))


def test_printing_unfolds_and_paints_every_mix_and_then_folds_them_again(visit, many):
    page = visit(many)
    page.locator("#mix-3 h3").click()
    page.locator("#mix-20 .plot").wait_for(state="attached")
    assert pixels(page.locator("#mix-20 .plot"), 0, 4, 0, 0.9) == {IDLE}
    page.evaluate(
        """addEventListener("beforeprint", () => {
            window.printed = document.querySelectorAll(".mix > [open] .plot").length;
        })"""
    )
    page.pdf()
    assert page.evaluate("printed") == MIXES
    assert all(is_painted(page, page.locator(f"#mix-{index} .plot")) for index in (20, 29))
    assert unfolded(page) == ["m0", "m3"]
