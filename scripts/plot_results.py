#!/usr/bin/env python3
"""Draws the mixes, the sweeps and the stream studies from a `fatkernel-bench --out` folder."""

import argparse
import sys
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from plotting import NothingToDrawError, Row, count_text, params, read_json, read_rows, tidy
from study_figures import STUDIES

STRATEGIES = {
    "serial": ("#777777", "x"),
    "streams": ("#009E73", "^"),
    "graph": ("#0072B2", "s"),
    "fat": ("#D55E00", "o"),
    "persistent": ("#CC79A7", "v"),
    "partitioned": ("#E69F00", "P"),
    "auto": ("#000000", "D"),
}


def speedups(rows: list[Row]) -> Figure:
    graph_us = {row["mix"]: float(row["gpu_us"]) for row in rows if row["strategy"] == "graph"}
    if not graph_us:
        raise ValueError("there is no verified row for the strategy graph to compare with")
    mixes = list(graph_us)
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    axes = figure.subplots()
    for strategy, (colour, marker) in STRATEGIES.items():
        own = [row for row in rows if row["strategy"] == strategy and row["mix"] in graph_us]
        if strategy == "graph" or not own:
            continue
        gains = [graph_us[row["mix"]] / float(row["gpu_us"]) for row in own]
        places = [mixes.index(row["mix"]) for row in own]
        axes.plot(gains, places, marker, color=colour, label=strategy, markersize=8)
        if strategy == "auto":
            for gain, place in zip(gains, places, strict=True):
                axes.text(gain * 1.07, place, f"{gain:.2f}×", va="center", fontweight="bold")
        else:
            axes.lines[-1].set_fillstyle("none")
    axes.axvline(1, color=STRATEGIES["graph"][0], linewidth=1, zorder=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(
        lambda value, _: f"{value:g}" if value >= 1 else f"1/{1 / value:g}"
    )
    tidy(axes)
    ungated = {row["mix"] for row in rows if row["timing"] == "ungated"}
    axes.set_yticks(range(len(mixes)), [mix + "†" * (mix in ungated) for mix in mixes])
    axes.invert_yaxis()
    axes.grid(axis="y", color="#eeeeee")
    note = "; † includes a time taken without the gate" if ungated else ""
    axes.set_xlabel(f"speed-up over the best CUDA graph{note}")
    axes.set_title(f"GPU time on the {rows[0]['device']}, {rows[0]['cache']} cache", loc="left")
    axes.margins(x=0.07)
    figure.legend(frameon=False, ncols=6, loc="outside lower center")
    return figure


def draw_sweep(axes: Axes, rows: list[Row], x: str, y: str, x_label: str, title: str) -> None:
    for strategy, (colour, marker) in STRATEGIES.items():
        own = [row for row in rows if row["strategy"] == strategy and row[y]]
        if not own:
            continue
        xs, ys = zip(*sorted((params(row)[x], float(row[y])) for row in own), strict=True)
        axes.plot(xs, ys, color=colour, marker=marker, fillstyle="none", label=strategy)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda value, _: count_text(value))
    axes.set_xlabel(x_label)
    axes.set_title(title, loc="left", fontsize=11)
    axes.grid(color="#eeeeee")
    tidy(axes)


def sweeps(rows: list[Row]) -> Figure:
    graph_us = {row["params"]: float(row["gpu_us"]) for row in rows if row["strategy"] == "graph"}
    rows = [
        row | {"over_graph": str(graph_us[row["params"]] / float(row["gpu_us"]))}
        for row in rows
        if row["params"] in graph_us
    ]
    figure = Figure(figsize=(11, 6), layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", subplot_kw={"yscale": "log"})
    for (time, relative), mix, x, x_label, title in [
        (grid[:, 0], "task_count", "tasks", "tasks", "More and more small tasks"),
        (grid[:, 1], "task_size", "size", "elements per task", "Twelve tasks, larger and larger"),
    ]:
        own = [row for row in rows if row["mix"] == mix]
        relative.set_yscale("log", base=2)
        draw_sweep(time, own, x, "gpu_us", "", title)
        draw_sweep(relative, own, x, "over_graph", x_label, "")
    grid[0, 0].set_ylabel("GPU time, µs")
    grid[1, 0].set_ylabel("speed-up over graph")
    grid[0, 0].legend(frameon=False)
    return figure


def two_spins(rows: list[Row]) -> Figure:
    by_shares: dict[tuple[int, int], list[Row]] = {}
    for row in (row for row in rows if row["mix"] == "two_spins"):
        by_shares.setdefault((params(row)["long_pct"], params(row)["short_pct"]), []).append(row)
    figure = Figure(figsize=(11, 5), layout="constrained")
    grid = figure.subplots(2, len(by_shares), sharex=True, sharey="row", squeeze=False)
    for (time, idle), ((long, short), own) in zip(grid.T, by_shares.items(), strict=True):
        draw_sweep(time, own, "ratio", "gpu_us", "", f"long on {long}%, short on {short}%")
        draw_sweep(idle, own, "ratio", "sm_idle_pct", "long task ÷ short task", "")
    grid[0, 0].set(ylabel="GPU time, µs", ylim=(0, None))
    grid[1, 0].set(ylabel="SMs idle, %", ylim=(-4, 100))
    grid[0, 0].legend(frameon=False, ncols=2, fontsize=9)
    return figure


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder of results")
    parser.add_argument("figures", type=Path, help="the folder to write PNG files to")
    args = parser.parse_args(argv)
    try:
        # The folder may also hold tables of earlier runs.
        tables = read_json(args.results / "context.json")["table_rows"]
        figures = {}
        if "mixes" in tables:
            mixes = read_rows(args.results / "mixes.csv", tables["mixes"])
            figures["speedups"] = speedups(mixes)
        if "sweeps" in tables:
            points = read_rows(args.results / "sweeps.csv", tables["sweeps"])
            swept = {row["mix"] for row in points}
            if swept >= {"task_count", "task_size"}:
                figures["sweeps"] = sweeps(points)
            if "two_spins" in swept:
                figures["two_spins"] = two_spins(points)
        for name in sorted(STUDIES.keys() & tables.keys()):
            try:
                rows = read_rows(args.results / f"{name}.csv", tables[name])
                figures[name] = STUDIES[name](rows)
            except NothingToDrawError as error:
                print(f"plot_results: a figure of {name} is left out: {error}", file=sys.stderr)
        if not figures:
            raise ValueError("this run has no mixes, whole sweeps or stream studies")
        args.figures.mkdir(parents=True, exist_ok=True)
        for name, figure in figures.items():
            draft = args.figures / f".{name}.part"
            figure.savefig(draft, format="png", dpi=110)
            draft.replace(args.figures / f"{name}.png")
    except (OSError, ValueError, KeyError) as error:
        cause = f"the column or key {error} is missing" if isinstance(error, KeyError) else error
        print(f"plot_results: {args.results}: {cause}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
