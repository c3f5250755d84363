"""What the timelines show, and how they are explored. `folders.pair` describes its traces."""

import pytest
from folders import RECORDED, read_table
from page_figures import settle
from reading import IDLE, axis_us, colour, pixels, plot_of, point_at, rows_of, tooltip

WHOLE_US = 40.8  # Serial's trace and a margin.
SHORT = "well short of the GPU time: this run was faster, or spent time outside its blocks"


def kernel_colour(page, name):
    place = page.locator(".kernels button").all_text_contents().index(name)
    return colour(page, f"--colour-{place % 8}")


def test_busy_shared_and_idle_time_are_drawn_on_one_axis(visit, pair):
    page = visit(pair)
    left, right = kernel_colour(page, "left"), kernel_colour(page, "right")

    def drawn(strategy, sm, start_us, end_us):
        return pixels(plot_of(page, strategy), sm, 4, start_us / WHOLE_US, end_us / WHOLE_US)

    assert drawn("fat", 0, 0.1, 5.9) == {left}
    assert drawn("fat", 0, 6.1, 9.9) == {left, right}
    assert drawn("fat", 0, 10.1, 40) == {IDLE}
    assert drawn("fat", 1, 0.1, 1.9) == drawn("fat", 1, 8.1, 9.9) == {right}
    assert drawn("fat", 1, 2.1, 7.9) == drawn("fat", 3, 0, 40) == {IDLE}
    assert drawn("serial", 0, 0.1, 19.9) == {left}
    assert drawn("serial", 1, 30.1, 39.9) == {right}

    page.get_by_role("button", name="Dark theme").click()
    assert drawn("fat", 1, 0.1, 1.9) == {kernel_colour(page, "right")} != {right}


def test_busy_time_counts_shared_time_once(visit, pair):
    page = visit(pair)
    bars = page.locator(".panel").last.locator(".lanes")
    bars.locator(".plot").evaluate("plot => plot.remove()")  # Which leaves the bars' canvas.
    assert pixels(bars, 0, 4, 0, 0.48) == pixels(bars, 1, 4, 0, 0.18) == {colour(page, "--busy")}
    assert pixels(bars, 0, 4, 0.52, 1) == pixels(bars, 1, 4, 0.22, 1) == {IDLE}
    page.get_by_text("Busy time per SM, as a table").click()
    rows = rows_of(page.get_by_role("group", name="Busy time per SM").locator("table"))
    assert [row["fatµs"] for row in rows] == ["10.000", "4.000", "0.000", "0.000"]


def test_hovering_tells_what_ran(visit, pair):
    page = visit(pair)
    plot = plot_of(page, "fat")
    point_at(plot, 0, 4, 8 / WHOLE_US)
    assert tooltip(page).splitlines() == [
        "fat, SM 0",
        "left",
        "0 µs to 10 µs: 10 µs",
        "right",
        "6 µs to 10 µs: 4 µs",
        "Busy for 10 µs of 10 µs",
    ]
    point_at(plot, 1, 4, 5 / WHOLE_US)
    assert "Idle at" in tooltip(page)
    point_at(plot, 3, 4, 5 / WHOLE_US)
    assert "never worked" in tooltip(page)
    page.mouse.move(0, 0)
    assert page.locator("#tooltip").is_hidden()


def test_buttons_zoom_pan_fit_and_hide(visit, pair):
    page = visit(pair)
    plot = plot_of(page, "fat")
    assert axis_us(page) == (0, WHOLE_US)
    for name, shown in [
        ("Zoom in", (0, 20.4)),
        ("Later", (4.08, 24.48)),
        ("Zoom out", (0, WHOLE_US)),
        ("Fit fastest", (0, 10.2)),
    ]:
        page.get_by_role("button", name=name).click()
        assert axis_us(page) == shown
    assert pixels(plot, 1, 4, 0.8, 0.97) == {kernel_colour(page, "right")}
    assert page.locator(".cut:visible").count() == 1
    page.get_by_role("button", name="Fit the axis to serial").click()
    assert axis_us(page) == (0, WHOLE_US)
    page.get_by_role("checkbox", name="serial").uncheck()
    assert axis_us(page) == (0, 10.2)
    assert page.locator(".panel:visible").count() == 1


def test_the_mouse_zooms_where_it_points_and_drags(visit, pair):
    page = visit(pair)
    plot = plot_of(page, "fat")
    x, y = point_at(plot, 0, 4, 0.5)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    assert axis_us(page) == pytest.approx((10.2, 30.6), abs=0.1)
    page.mouse.down()
    page.mouse.move(x + plot.bounding_box()["width"] / 4, y)
    page.mouse.up()
    assert axis_us(page) == pytest.approx((5.1, 25.5), abs=0.1)
    page.mouse.dblclick(x, y)
    assert axis_us(page) == pytest.approx((10.2, 20.4), abs=0.1)


def test_the_keyboard_zooms_pans_and_reads_details(visit, pair):
    page = visit(pair)
    plot_of(page, "fat").focus()
    for key, shown in [("+", (0, 20.4)), ("ArrowRight", (4.08, 24.48)), ("0", (0, WHOLE_US))]:
        page.keyboard.press(key)
        assert axis_us(page) == shown
    for key in ("ArrowDown", "ArrowDown", "n"):
        page.keyboard.press(key)
    assert tooltip(page).startswith("fat, SM 1\nright\n8 µs to 10 µs")
    page.keyboard.press("Escape")
    assert page.locator("#tooltip").is_hidden()


def test_the_keyboard_keeps_its_selection_in_view(visit, write_report, folder):
    blocks = [(0, sm, 0, 100) for sm in range(132)]
    folder.add_trace(folder.add_row("tall", "fat", 5), ["k"], blocks, sm_count=132)
    page = visit(write_report(folder.write()))
    page.set_viewport_size({"width": 1280, "height": 300})
    page.get_by_label("Rows").select_option("8 px")
    plot_of(page, "fat").focus()
    for key, sm in [("ArrowDown", 44), ("ArrowUp", 0)]:
        for _ in range(45):
            page.keyboard.press(key)
        settle(page)
        assert tooltip(page).startswith(f"fat, SM {sm}\n")
        ruler, marker, tip = (
            page.locator(part).bounding_box() for part in (".ruler", ".marker", "#tooltip")
        )
        assert ruler["y"] + ruler["height"] <= marker["y"]
        assert all(0 <= box["y"] <= 300 - box["height"] for box in (marker, tip))
    page.keyboard.press("PageDown")
    page.locator("#tooltip").wait_for(state="hidden")


@pytest.mark.parametrize(
    ("overhead_pct", "span_ns", "rest"),
    [
        (74.583, 93_088, "93.09 µs, SMs 75% idle · tracing +74.6% in its own trial"),
        (-42.177, 51_744, f"51.74 µs, SMs 75% idle · tracing −42.2% in its own trial · {SHORT}"),
        ("", 51_744, f"51.74 µs, SMs 75% idle · {SHORT}"),
    ],
)
def test_a_caption_makes_no_figure_from_different_runs(
    visit, write_report, folder, overhead_pct, span_ns, rest
):
    """As recorded of trio under fat, which takes 55 or 96 us. No run took 96 us + 74.6%."""
    row = folder.add_row("trio", "fat", 96.128, trace_overhead_pct=overhead_pct)
    folder.add_trace(row, ["k"], [(0, 0, 0, span_ns)])
    caption = visit(write_report(folder.write())).locator("figcaption .muted").inner_text()
    assert caption == f"GPU time 96.13 µs · this traced run: blocks span {rest}"


def test_a_caption_warns_of_a_timeline_that_looks_too_fast(visit, write_report, folder):
    for strategy, gpu_us, span_ns in [("streams", 400, 80_000), ("fat", 100, 105_000)]:
        row = folder.add_row("swarm", strategy, gpu_us, trace_overhead_pct=10)
        folder.add_trace(row, ["k"], [(0, 0, 0, span_ns)])
    page = visit(write_report(folder.write()))
    assert [SHORT in text for text in page.locator("figcaption").all_inner_texts()] == [True, False]
    page.get_by_role("button", name="Fit fastest").click()
    assert axis_us(page) == (0, 107.1)


def test_work_with_no_trace_is_not_called_idle(visit, write_report, folder):
    calls = (row for row in read_table(RECORDED, "cublas_streams") if row["sm_idle_pct"])
    row = folder.add_row("calls", "graph", 11, note=next(calls)["note"])
    folder.add_trace(row, ["k"], [(0, 0, 0, 2000), (0, 0, 8000, 10_000)])
    page = visit(write_report(folder.write()))
    assert page.locator(".timelines .notice").inner_text().startswith("Some work has no trace")
    assert "SMs 90% idle or untraced" in page.locator("figcaption").inner_text()
    assert page.locator(".kernels > span").inner_text() == "idle or untraced"
    point_at(plot_of(page, "graph"), 0, 4, 0.5)
    assert "No traced block at" in tooltip(page)
    point_at(plot_of(page, "graph"), 3, 4, 0.5)
    assert "It ran no traced block" in tooltip(page)


def test_ids_with_gaps_still_give_a_row_for_each_sm(visit, write_report, folder):
    blocks = [(0, 2, 0, 100), (0, 40, 0, 100)]
    folder.add_trace(folder.add_row("gaps", "fat", 5), ["k"], blocks, sm_count=3)
    page = visit(write_report(folder.write()))
    titles = []
    for row in range(3):
        point_at(plot_of(page, "fat"), row, 3, 0.5)
        titles.append(tooltip(page).splitlines()[0])
    assert titles == ["fat, SM 2", "fat, SM 40", "fat, SM of unknown id"]


def test_one_of_200_kernels_can_be_singled_out(visit, write_report, folder):
    blocks = [(kernel, kernel % 2, 0, 1000) for kernel in range(199)] + [(199, 0, 0, 500)]
    folder.add_trace(folder.add_row("many", "fat", 5), [f"k{i}" for i in range(200)], blocks)
    page = visit(write_report(folder.write()))
    assert "200 kernels share 8 colours" in page.locator(".notice").inner_text()
    page.get_by_role("button", name="k198").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    plot, dimmed = plot_of(page, "fat"), {colour(page, "--dimmed")}
    assert pixels(plot, 0, 4, 0, 0.45) == {kernel_colour(page, "k199")}
    assert pixels(plot, 0, 4, 0.55, 0.95) == pixels(plot, 1, 4, 0, 0.95) == dimmed


def test_copies_have_lanes_on_the_axis_of_the_sms(visit, write_report, folder):
    row = folder.add_row("copies", "streams", 11, sm_idle_pct=75, sm_imbalance_pct=75, tail_us=0)
    steps = [
        ["in[0]", 1, "upload", 0, 0, 0, 3000],
        ["work", 1, "kernel", 0, 4000, 4000, 6000],
        ["in[1]", 3, "upload", 1, 0, 3000, 6000],
        ["out", 1, "download", 0, 7000, 7000, 10_000],
    ]
    folder.add_steps(row, ["k"], steps)
    folder.add_trace(row, ["k"], [(0, 0, 0, 2000)])
    page = visit(write_report(folder.write()))
    assert "starts of uploads and downloads are modelled" in page.locator(".mix").inner_text()
    assert "span 10.00 µs, SMs 95% idle" in page.locator("figcaption").inner_text()
    assert rows_of(page.locator(".mix table"))[0]["SMs idletraced run"] == "75%"
    lanes, sms = plot_of(page, "streams", "stream"), plot_of(page, "streams")
    for lane, start, activity in [(0, 0.1, 1), (0, 0.45, 0), (0, 0.8, 2), (1, 0.1, 5), (1, 0.4, 1)]:
        assert pixels(lanes, lane, 2, start, start + 0.1) == {
            colour(page, f"--activity-{activity}")
        }
    assert pixels(sms, 0, 4, 0, 0.38) == {IDLE}
    assert pixels(sms, 0, 4, 0.41, 0.57) == {kernel_colour(page, "k")}
    point_at(lanes, 1, 2, 0.45)
    assert "upload in[1] and 2 more tasks\nready at 0 µs; 3 µs (modelled) to 6 µs" in tooltip(page)
    assert tooltip(page).endswith(": 3 µs (modelled)\nBusy for 3 µs (partly modelled) of 10 µs")
