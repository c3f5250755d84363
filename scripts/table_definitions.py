"""What each generated table of the manual holds.

A function of BY_ROW gets a results folder, the name of a row and the names of the page's columns,
and gives that row's figures by column. A function of WHOLE gets every folder and gives every row.
"""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from recorded_results import (
    Folder,
    fastest,
    figure,
    gpu_time,
    percent,
    race,
    times,
    wins_or_ties,
)
from result_folder import InputError

Cells = dict[str, str]
Names = list[str]
Figures = Callable[[Folder, str, Names], Cells]

FIXED = ["serial", "streams", "graph", "fat", "persistent", "partitioned"]
STRATEGIES = [*FIXED, "auto", "exported", "template_fat"]
LIKE_PROGRAMS = ["image_pipeline", "stencil", "optimizer"]
BY_ROW: dict[str, Figures] = {}


def by_row(figures: Figures) -> Figures:
    BY_ROW[figures.__name__] = figures
    return figures


def gain(folder: Folder, table: str, **point: str) -> float:
    graph, auto = (folder.row(table, strategy=name, **point) for name in ("graph", "auto"))
    return graph["gpu_us"] / auto["gpu_us"]


def strategies(table: str, folder: Folder, mix: str, columns: Names) -> Cells:
    row = partial(folder.row, table, mix=mix)
    cells = race({name: row(strategy=name) for name in columns if name in STRATEGIES})
    if "floor (modelled)" in columns:
        cells["floor (modelled)"] = figure(row(strategy="auto")["floor_us"])
    return cells | {"graph ÷ auto": figure(gain(folder, table, mix=mix))}


def variants(table: str, folder: Folder, mix: str, columns: Names) -> Cells:
    row = partial(folder.row, table, mix=mix)
    return race({name: row(strategy=name.replace(" ", "_")) for name in columns})


@by_row
def gains(folder: Folder, group: str, _: Names) -> Cells:
    table = {"built-in": "mixes", "random": "random", "like real programs": "own_kernels"}[group]
    mixes = LIKE_PROGRAMS
    if table != "own_kernels":
        mixes = sorted({row.text("mix") for row in folder.rows(table, strategy="auto")})
    ratios = [gain(folder, table, mix=mix) for mix in mixes]
    autos = [folder.row(table, mix=mix, strategy="auto") for mix in mixes]
    rivals = [fastest([folder.row(table, mix=m, strategy=s) for s in FIXED]) for m in mixes]
    pairs = [(auto["gpu_us"], rival["gpu_us"]) for auto, rival in zip(autos, rivals, strict=True)]
    return {
        "Count": str(len(mixes)),
        "Mean": times(geometric_mean(ratios)),
        "Least": times(min(ratios)),
        "Most": times(max(ratios)),
        "Wins or ties": str(sum(map(wins_or_ties, autos, rivals))),
        "Clear wins": str(sum(rival - auto > max(0.03 * rival, 0.5) for auto, rival in pairs)),
        "Longest tuning": f"{max(auto['tune_s'] for auto in autos):.2f} s",
    }


@by_row
def overheads(folder: Folder, strategy: str, _: Names) -> Cells:
    row = folder.row("mixes", mix="swarm256", strategy=strategy)
    return {
        "GPU time": gpu_time(row),
        "Wall time": figure(row["wall_us"]),
        "SMs idle": percent(row["sm_idle_pct"]),
    }


@by_row
def sm_use(folder: Folder, name: str, columns: Names) -> Cells:
    """A row is named as in `skew: µs`, `skew: SMs idle` or `skew: imbalance`."""
    mix, what = name.split(": ")
    rows = {s: folder.row("mixes", mix=mix, strategy=s) for s in columns if s in STRATEGIES}
    if what == "µs":
        return race(rows)
    column = {"SMs idle": "sm_idle_pct", "imbalance": "sm_imbalance_pct"}[what]
    return {strategy: percent(row[column]) for strategy, row in rows.items()}


@by_row
def programs(folder: Folder, name: str, _: Names) -> Cells:
    row = folder.row("programs", program=name)
    cells = {"Tasks": f"{row['tasks']:,.0f}", "Host waits": f"{row['host_waits']:,.0f}"}
    cells |= {way.title(): figure(row[f"{way}_us"]) for way in ("original", "graph", "best")}
    return cells | {"Over the graph": times(row["graph_us"] / row["best_us"])}


@by_row
def graphs(folder: Folder, program: str, columns: Names) -> Cells:
    row = folder.row("graphs", program=program)
    sources = {name: f"{name}_us" for name in ("original", "optimized", "named", "tuned")}
    sources |= {"Speed-up": "speedup", "First call": "first_optimize_ms", "Later": "optimize_ms"}
    sources |= {"update": "update_us_per_node", "cudaGraphExecUpdate": "plain_update_us_per_node"}
    # Not every graph can be tuned or is updated, and older files lack the updates' columns.
    optional = ("tuned", "update", "cudaGraphExecUpdate")
    return {
        name: "" if name in optional and not row.cells.get(source) else figure(row[source])
        for name, source in sources.items()
        if name in columns
    }


def torch_models(mode: str, folder: Folder, model: str, columns: Names) -> Cells:
    if model == "geometric mean":
        ratios = [row["graph_us"] / row["optimized_us"] for row in folder.rows("torch", mode=mode)]
        return dict.fromkeys(columns, "") | {"Speed-up": times(geometric_mean(ratios))}
    row = folder.row("torch", model=model, mode=mode)
    cells = {"Graph": figure(row["graph_us"]), "fatkernel": figure(row["optimized_us"])}
    cells |= {"Speed-up": times(row["graph_us"] / row["optimized_us"])}
    cells |= {"MiB": f"{row['extra_mib']:,.0f}", "Preparing, s": f"{row['prepare_s']:.1f}"}
    cells |= {"Host, graph": figure(row["graph_host_us"])}
    cells |= {"Host, fatkernel": figure(row["optimized_host_us"])}
    return cells | ({"Best of Inductor": figure(row["peer_us"])} if mode == "compiled" else {})


@by_row
def record(folder: Folder, case: str, _: Names) -> Cells:
    row = folder.row("record", case=case)
    cells = {"Launches": f"{row['launches']:,.0f}", "MiB": f"{row['mib']:,.0f}"}
    cells |= {f"{way.title()}, s": figure(row[f"{way}_s"]) for way in ("plain", "recorded")}
    return cells | {"Slower by": percent(100 * (row["recorded_s"] / row["plain_s"] - 1))}


@by_row
def frames(folder: Folder, strategy: str, _: Names) -> Cells:
    row = folder.row("frames", strategy=strategy)
    cells = {name: figure(row[f"{name}_us"]) for name in ("p50", "p99", "worst")}
    return cells | {"misses": f"{row['misses']:,.0f}"}


@by_row
def peers(folder: Folder, mix: str, _: Names) -> Cells:
    auto = folder.row("peers", mix=mix, strategy="auto")
    others = [row for row in folder.rows("peers", mix=mix) if row is not auto]
    if len(others) != 1:
        raise InputError(f"{auto.place}: {mix} has {len(others)} peers in place of one")
    ratio = others[0]["gpu_us"] / auto["gpu_us"]
    return {"Its time": gpu_time(others[0]), "auto": gpu_time(auto), "Ratio": times(ratio)}


@by_row
def planning(folder: Folder, tasks: str, _: Names) -> Cells:
    rows = folder.rows("planning", tasks=tasks.replace(",", ""))
    return {
        "Seconds": f"{max(row['plan_s'] for row in rows):.3f}",
        "Peak MB, the mix included": f"{max(row['peak_mb'] for row in rows):,.0f}",
    }


@by_row
def workloads(folder: Folder, work: str, _: Names) -> Cells:
    mix = work.replace("large-tile SGEMM", "sgemm").replace(" ", "")
    row = folder.row("workloads", mix=mix, strategy="built_in")
    if mix.startswith("sgemm"):
        own = row["tflop_per_s"]
        cublas = folder.row("workloads", mix=mix, strategy="cublas")["tflop_per_s"]
        rate, against = f"{figure(own)} TFLOP/s", f"{figure(own / cublas)} of its {figure(cublas)}"
    else:
        rate, against = f"{figure(row['tb_per_s'])} TB/s", ""
    return {"Time": gpu_time(row), "Rate": rate, "Against cuBLAS": against}


@by_row
def remedies(folder: Folder, mix: str, _: Names) -> Cells:
    before, after = folder.row("diagnosis", mix=mix), folder.row("remedies", mix=mix)
    if before.text("found") != before.text("expected") or after.text("removed") != "yes":
        raise InputError(f"{before.place}: the cause was not found, or its remedy left it")
    found = f"`{before.text('found')}`"
    return {"Found": found, "Before": gpu_time(before), "After": gpu_time(after)}


@by_row
def copy_order(folder: Folder, variant: str, _: Names) -> Cells:
    row = folder.row("copy_order", params="streams=8", strategy=variant)
    return {"GPU time": gpu_time(row), "Copy time hidden": percent(row["hidden_pct"])}


@by_row
def one_copy(folder: Folder, mix: str, _: Names) -> Cells:
    row = partial(folder.row, "copy_kind", mix=mix, params=f"bytes={64 << 20}")
    return {s: percent(row(strategy=s)["hidden_pct"]) for s in ("two_streams", "copy_first")}


@by_row
def chunks(folder: Folder, size: str, mixes: Names) -> Cells:
    count, unit = size.split()
    point = f"bytes={int(count) << {'KiB': 10, 'MiB': 20}[unit]}"
    row = partial(folder.row, "copy_kind", params=point)
    ways = ("serial", "two_streams")
    return {m: " → ".join(figure(row(mix=m, strategy=s)["wall_us"]) for s in ways) for m in mixes}


@by_row
def ct_pipeline(folder: Folder, variant: str, _: Names) -> Cells:
    """The row without a name has the bare copies."""
    cells = {}
    for mix in ("ct_upload", "ct_round_trip"):
        row = folder.row("ct_pipeline", mix=mix, strategy=variant or "serial")
        over = f"{gpu_time(row)} ({percent(row['over_bare_pct'], '+.1f')})"
        cells[mix] = over if variant else figure(row["bare_copies_us"])
    return cells


@by_row
def clocks(folder: Folder, clock: str, _: Names) -> Cells:
    row = partial(folder.row, "timing_traps", strategy=clock)
    short, long = (row(mix="copy_to_host", params=f"rounds={n}") for n in (16, 16384))
    return {
        "Short kernel": figure(short["kernel_us"]),
        "Its copy": figure(short["copy_us"]),
        "Long kernel": figure(long["kernel_us"]),
        "The same copy": figure(long["copy_us"]),
    }


@by_row
def first_launch(folder: Folder, launch: str, _: Names) -> Cells:
    return {"Time": figure(folder.row("timing_traps", mix="first_launch")[f"{launch}_launch_us"])}


@by_row
def launch_costs(folder: Folder, variant: str, _: Names) -> Cells:
    row = partial(folder.row, "timing_traps", mix="empty", strategy=variant)
    many = row(params="kernels=100")
    cells = {"GPU time": figure(many["gpu_us_each"]), "Host time": figure(many["submit_us_each"])}
    return cells | {"Alone": gpu_time(row(params="kernels=1"))}


@by_row
def modes(folder: Folder, strategy: str, _: Names) -> Cells:
    row = folder.row("mixes", mix="trio", strategy=strategy)
    # Whether a row has a second start or a second mode varies between recordings.
    recorded = [name for name in ("gpu_us", "gated_us", "other_gpu_us") if row.cells.get(name)]
    return {"Slowest": figure(max(row[name] for name in recorded))}


@by_row
def stream_state(folder: Folder, variant: str, _: Names) -> Cells:
    row = partial(folder.row, "stream_state", strategy=variant)
    graph, stream = row(mix="chain_as_graph"), row(mix="chain_on_stream")
    return {
        "Graph before": figure(graph["before_us"]),
        "Graph after": figure(graph["after_us"]),
        "Added to each launch": figure(round(graph["added_us_each"], 2) + 0.0),
        "The same, on one stream": figure(round(stream["added_us_each"], 2) + 0.0),
    }


@by_row
def cublas_streams(folder: Folder, side: str, variants: Names) -> Cells:
    row = partial(folder.row, "cublas_streams", params=f"size={side.replace(',', '')}")
    return {name: gpu_time(row(strategy=name)) for name in variants}


@by_row
def host_waits(folder: Folder, way: str, _: Names) -> Cells:
    row = partial(folder.row, "host_waits", strategy=way)
    loads = ("all_cores", "two_cores", "one_spare", "dynamic_loop")
    cells = {mix: percent(row(mix=mix)["omp_slowdown_pct"]) for mix in loads}
    first = row(mix="all_cores")
    return cells | {"Wake-up": figure(first["wake_us"]), "CPU used": percent(first["cpu_pct"])}


@by_row
def collecting(folder: Folder, variant: str, _: Names) -> Cells:
    row = folder.row("host_waits", mix="results200", strategy=variant)
    return {"Wall time": figure(row["wall_us"])}


@by_row
def multi_gpu(folder: Folder, mix: str, ways: Names) -> Cells:
    return {way: figure(folder.row("multi_gpu", mix=mix, strategy=way)["wall_us"]) for way in ways}


def random_graphs(folders: list[Folder]) -> list[Cells]:
    recorded = [f.rows("random_graphs") for f in folders if "random_graphs" in f.tables()]
    return [
        {
            "GPU": rows[0].text("device"),
            "Graphs": f"{len(rows):,}",
            "Changed": f"{sum(row.text('changed') == 'true' for row in rows):,}",
            "Mean speed-up": times(geometric_mean(row["speedup"] for row in rows)),
            "At least 0.98×": f"{sum(row['speedup'] >= 0.98 for row in rows):,}",
            "Least": times(min(row["speedup"] for row in rows)),
            "Back to back": times(geometric_mean(row["back_to_back_speedup"] for row in rows)),
        }
        for rows in recorded
    ]


BY_ROW |= {name: partial(strategies, name) for name in ("mixes", "own_kernels")}
BY_ROW |= {name: partial(variants, name) for name in ("dispatch", "stream_count")}
BY_ROW |= {f"torch_{mode}": partial(torch_models, mode) for mode in ("eager", "compiled")}
WHOLE = {"random_graphs": random_graphs}
