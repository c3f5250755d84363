"""Large runs. With -s, the first two tests print the page's size and opening time."""

import statistics
import time

from folders import scattered_blocks
from page_figures import settle
from reading import IDLE, number, pixels, plot_of, rows_of


def timed_visit(what, visit, report):
    """From a new tab until the pixels of the first timeline have been read back."""
    start = time.perf_counter()
    page = visit(report)
    assert pixels(page.locator(".plot").first, 0, 132, 0, 0.9) != {IDLE}
    seconds = time.perf_counter() - start
    print(f"\n{what}: {report.stat().st_size / 1e6:.1f} MB, opens in {seconds:.2f} s")
    return page


def test_a_million_stretches_are_aggregated_and_busy_times_stay_exact(visit, write_report, folder):
    blocks = list(scattered_blocks(1_000_000, kernels=8))
    row = folder.add_row("million", "fat", 16_000)
    folder.add_trace(row, [f"k{i}" for i in range(8)], blocks, sm_count=132, raw=True)
    report = write_report(folder.write())
    assert report.stat().st_size < 20_000_000
    page = timed_visit("One trace", visit, report)
    notice = page.locator(".panel .notice").inner_text()
    assert notice.startswith("Aggregated: 1,000,000 stretches of kernels are shown as ")
    opacities = [pixel[3] for pixel in pixels(plot_of(page, "fat"), 5, 132, 0, 0.9)]
    assert 160 < statistics.mean(opacities) < 210  # Half idle is halfway from 115 to 255.

    busy_ns = [0] * 132
    for _, sm, start, end in blocks:
        busy_ns[sm] += end - start
    page.get_by_text("Busy time per SM, as a table").click()
    settle(page)
    rows = rows_of(page.get_by_role("group", name="Busy time per SM").locator("table"))
    assert [round(1000 * number(row["fatµs"])) for row in rows] == busy_ns


def test_a_million_stretches_in_seven_traces_share_the_room(visit, write_report, folder):
    blocks = list(scattered_blocks(143_000, kernels=8))
    for index in range(7):
        row = folder.add_row("million", f"s{index}", 2300)
        folder.add_trace(row, [f"k{i}" for i in range(8)], blocks, sm_count=132)
    report = write_report(folder.write())
    assert report.stat().st_size < 8_500_000  # Exact, they would take 11 MB.
    page = timed_visit("Seven traces", visit, report)
    assert page.locator(".notice", has_text="Aggregated: 143,000").count() == 7


def test_traces_past_the_limit_are_named(visit, write_report, folder):
    for index in range(260):
        row = folder.add_row(f"m{index // 10}", f"s{index % 10}", 130)
        folder.add_trace(row, ["a", "b"], scattered_blocks(4, kernels=2))
    page = visit(write_report(folder.write()))
    assert page.locator(".notice:visible").count() == 0
    page.locator("#mix-25 summary").click()
    assert page.locator("#mix-25 .notice").inner_text().startswith("Not drawn: s0, s1, ")
