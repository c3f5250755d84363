"""Rows whose plan has a second time: that of another group of runs, or behind the gate."""

from reading import open_every_fold, scrolls_sideways, tooltip

MODES = {"other_gpu_us": 53.1, "other_pct": 45}
MODES_TEXT = "96.0 µs in 55% of runs, 53.1 µs in 45%"
SLOWED = {"timing": "ungated", "gated_us": 97}
SLOWED_TEXT = "60.1 µs launched on an idle GPU, 97.0 µs when queued ahead"
UNQUEUED = "could not all be queued"


def line_below(part, strategy):
    return part.locator(f"tr:has(.opener:text-is('{strategy}')) + .other-times").inner_text()


def test_both_times_stand_with_the_row_its_timeline_and_its_win(visit, write_report, folder):
    for row in [
        folder.add_row("trio", "fat", 96, **MODES),
        folder.add_row("trio", "streams", 60.1, **SLOWED),
    ]:
        folder.add_trace(row, ["k"], [(0, 0, 0, 90_000)])
    folder.add_row("trio", "serial", 200)
    folder.add_row("trio", "both", 120, other_gpu_us=7, other_pct=12.5, **SLOWED)
    page = visit(write_report(folder.write()), width=360)
    mix = page.locator(".mix")
    assert line_below(mix, "fat").strip() == MODES_TEXT
    assert line_below(mix, "streams").strip() == SLOWED_TEXT
    assert line_below(mix, "both").strip() == (
        "120 µs in 87% of runs, 7.00 µs in 13%; "
        "120 µs launched on an idle GPU, 97.0 µs when queued ahead"
    )
    assert mix.locator(".other-times").count() == 3
    captions = [text.split(" · ")[0] for text in mix.locator("figcaption .muted").all_inner_texts()]
    assert captions == [f"GPU time {MODES_TEXT}", f"GPU time {SLOWED_TEXT}"]
    assert page.locator("#verdict tbody small").inner_text() == f"streams: {SLOWED_TEXT}"
    assert UNQUEUED not in mix.inner_text()
    assert not scrolls_sideways(page)


def test_each_ungated_row_gets_its_own_reason(visit, write_report, folder):
    folder.add_row("m", "streams", 60.1, **SLOWED)
    folder.add_row("m", "serial", 900, timing="ungated")
    unqueued, slowed = visit(write_report(folder.write())).locator(".notes li").all_inner_texts()
    assert unqueued.startswith(f"ungated (serial): the work {UNQUEUED}")
    assert slowed.startswith("ungated (streams): the plan is slower when queued ahead")


def test_sweeps_and_studies_have_both_times(visit, write_report, folder):
    folder.add_row("m", "fat", 96, "sweeps", params="n=1", **MODES)
    folder.add_row("m", "streams", 60.1, "traps", **SLOWED)
    page = visit(write_report(folder.write()))
    open_every_fold(page)
    assert line_below(page.locator("#sweeps"), "fat").strip() == MODES_TEXT
    assert line_below(page.locator(".study"), "streams").strip() == SLOWED_TEXT
    page.locator(".band").hover()
    assert tooltip(page) == f"m n=1\nfat: {MODES_TEXT}"
