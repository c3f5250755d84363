"""A figure for each stream study. A study that was run in part gives what it has."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from plotting import PALETTE, NothingToDrawError, Row, count_text, params, tidy

MARKERS = "osv^DPX*"


def panels(rows: list[Row], down: int, across: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11, height), layout="constrained")
    figure.supxlabel(rows[0]["device"], x=0.99, ha="right", fontsize=8, color="#777777")
    return figure, list(figure.subplots(down, across, squeeze=False).flat)


def of_mix(rows: list[Row], mix: str) -> list[Row]:
    return [row for row in rows if row["mix"] == mix]


def label(axes: Axes, title: str, x_label: str, y_label: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.set(xlabel=x_label, ylabel=y_label)


def figure_text(value: float, column: str) -> str:
    if abs(value) >= 100 or column.endswith("_pct"):
        return f"{round(value):,}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def lines(
    axes: Axes, rows: list[Row], x: str, y: str, by: str = "strategy", log: bool = False
) -> None:
    """A line of the column `y` over the parameter `x`, for each value of the column `by`."""
    rows = [row for row in rows if row.get(y)]
    for i, name in enumerate(dict.fromkeys(row[by] for row in rows)):
        own = [row for row in rows if row[by] == name]
        xs, ys = zip(*sorted((params(row)[x], float(row[y])) for row in own), strict=True)
        axes.plot(xs, ys, color=PALETTE[i], marker=MARKERS[i], fillstyle="none", label=name)
    if rows:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(lambda value, _: count_text(value))
        axes.set_yscale("log" if log else "linear")
        axes.legend(frameon=False, fontsize=9)
    axes.grid(color="#eeeeee")
    tidy(axes)


def bars(axes: Axes, rows: list[Row], column: str, by: str | None = None) -> None:
    """A bar of `column` for each variant, or one for each value of the column `by` as well."""
    rows = [row for row in rows if row.get(column)]
    variants = list(dict.fromkeys(row["strategy"] for row in rows))
    groups = list(dict.fromkeys(row[by] if by else "" for row in rows))
    for i, group in enumerate(groups):
        own = [row for row in rows if not by or row[by] == group]
        height = 0.8 / len(groups)
        places = [variants.index(row["strategy"]) - 0.4 + (i + 0.5) * height for row in own]
        values = [float(row[column]) for row in own]
        drawn = axes.barh(places, values, height, color=PALETTE[i], label=group)
        texts = [figure_text(value, column) for value in values]
        axes.bar_label(drawn, texts, padding=3, fontsize=8 if by else 9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_yticks(range(len(variants)), variants)
    axes.invert_yaxis()
    axes.margins(x=0.17)
    if by and rows:
        axes.legend(frameon=False, fontsize=9)


def copy_order(rows: list[Row]) -> Figure:
    figure, (time, hidden) = panels(rows, 1, 2, 4.5)
    most = max(rows, key=lambda row: params(row)["streams"])["params"]
    bars(time, [row for row in rows if row["params"] == most], "gpu_us")
    label(time, f"Uploads and SGEMMs, {most}", "GPU time, µs")
    bars(hidden, rows, "hidden_pct", by="params")
    label(hidden, "Share of the copies' time that is hidden", "%")
    return figure


def copy_kind(rows: list[Row]) -> Figure:
    figure, (after, before, unused, *chunks) = panels(rows, 2, 3, 7)
    lone = [row for row in rows if not row["mix"].endswith("_chunks")]
    for axes, variant, title in [
        (after, "two_streams", "A copy issued after a longer kernel"),
        (before, "copy_first", "… and before it"),
    ]:
        lines(
            axes, [row for row in lone if row["strategy"] == variant], "bytes", "hidden_pct", "mix"
        )
        label(axes, title, "bytes", "copy time hidden, %")
        if legend := axes.get_legend():
            legend.remove()
    unused.axis("off")
    unused.legend(*after.get_legend_handles_labels(), frameon=False, loc="center left")
    for axes, kind in zip(chunks, ["pinned", "pageable", "mapped"], strict=True):
        lines(axes, of_mix(rows, f"{kind}_chunks"), "bytes", "wall_us", log=True)
        label(axes, f"Four chunks from {kind} memory", "bytes a chunk", "wall time, µs")
    for axes in (axes for axes in [after, before, *chunks] if axes.lines):
        axes.set_xticks([2**10, 2**15, 2**20, 2**25])
    return figure


def ct_pipeline(rows: list[Row]) -> Figure:
    figure, grid = panels(rows, 1, 2, 4.5)
    titles = {"ct_upload": "Upload and bias add", "ct_round_trip": "With the copy back"}
    for axes, (mix, title) in zip(grid, titles.items(), strict=True):
        own = of_mix(rows, mix)
        bars(axes, own, "gpu_us")
        if own:
            bare_us = float(own[0]["bare_copies_us"])
            axes.axvline(bare_us, color="black", linewidth=1, linestyle="--")
            title += f" (dashed: bare copies, {bare_us:,.0f})"
        label(axes, title, "GPU time, µs")
    return figure


def timing_traps(rows: list[Row]) -> Figure:
    figure, (kernel, to_host, on_device, empty) = panels(rows, 2, 2, 7)
    for axes, mix, column, title in [
        (kernel, "copy_to_host", "kernel_us", "What each clock says of the kernel"),
        (to_host, "copy_to_host", "copy_us", "… of the same copy to the host after it"),
        (on_device, "copy_on_device", "copy_us", "… of the same copy within the GPU after it"),
    ]:
        lines(axes, of_mix(rows, mix), "rounds", column, log=axes is kernel)
        label(axes, title, "rounds of arithmetic in the kernel", "µs")
    for axes in (to_host, on_device):
        axes.set_ylim(0, 1.6 * axes.get_ylim()[1])  # With room for the legend.
    many = [row for row in of_mix(rows, "empty") if row["tasks"] != "1"]
    clocks = {"GPU": "gpu_us_each", "host": "submit_us_each"}
    costs = [row | {"on": on, "us": row[column]} for on, column in clocks.items() for row in many]
    bars(empty, costs, "us", by="on")
    label(empty, "An empty kernel, in a run of 100", "µs each")
    return figure


def cublas_streams(rows: list[Row]) -> Figure:
    figure, (gpu, wall) = panels(rows, 1, 2, 4)
    serial = {row["params"]: row for row in rows if row["strategy"] == "serial"}
    if not serial:
        raise NothingToDrawError("speed-ups need the variant serial")
    for axes, column, title in [(gpu, "gpu_us", "In GPU time"), (wall, "wall_us", "In wall time")]:
        gains = [
            row | {"gain": str(float(serial[row["params"]][column]) / float(row[column]))}
            for row in rows
            if row["params"] in serial
        ]
        lines(axes, gains, "size", "gain")
        label(axes, title, "side of the SGEMM", "speed-up over one stream")
    if legend := gpu.get_legend():
        legend.remove()
    return figure


def host_waits(rows: list[Row]) -> Figure:
    figure, (wake, cpu, slowdown, results) = panels(rows, 2, 2, 8.5)
    idle = of_mix(rows, "all_cores") or of_mix(rows, rows[0]["mix"])
    bars(wake, idle, "wake_us")
    label(wake, "Wake-up latency on an idle host", "µs")
    bars(cpu, idle, "cpu_pct")
    label(cpu, "CPU time while launching and waiting", "% of one core")
    bars(slowdown, rows, "omp_slowdown_pct", by="mix")
    label(slowdown, "Slowdown of OpenMP work beside the wait", "%")
    bars(results, of_mix(rows, "results200"), "wall_us")
    label(results, "Fetching 200 results", "wall time, µs")
    return figure


def multi_gpu(rows: list[Row]) -> Figure:
    mixes = list(dict.fromkeys(row["mix"] for row in rows))
    figure, grid = panels(rows, 1, len(mixes), 2.8)
    for axes, mix in zip(grid, mixes, strict=True):
        bars(axes, of_mix(rows, mix), "wall_us")
        label(axes, f"{mix}, {rows[0]['params']}", "wall time, µs")
    if any(row["shares"] != row["distinct_devices"] for row in rows):
        figure.suptitle("A GPU is listed more than once, so this shows no scaling")
    return figure


STUDIES: dict[str, Callable[[list[Row]], Figure]] = {
    draw.__name__: draw
    for draw in (
        copy_order,
        copy_kind,
        ct_pipeline,
        timing_traps,
        cublas_streams,
        host_waits,
        multi_gpu,
    )
}
