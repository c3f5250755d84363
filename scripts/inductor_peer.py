#!/usr/bin/env python3
"""Times PyTorch Inductor's combo kernels, replayed as a CUDA graph, and adds them to peers.csv.

Exits with 1 if an output is wrong, 2 on bad arguments or files, and 3 without PyTorch or a GPU.
"""

from __future__ import annotations

import argparse
import csv
import ctypes
import io
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from result_folder import InputError, Results, Row

if TYPE_CHECKING:
    from torch import Tensor
    from torch.cuda import CUDAGraph

FORMAT_VERSION = 1
STRATEGY = "inductor"
COLUMNS = [
    *("mix", "strategy", "cache", "device", "status", "timing", "tasks", "launches", "samples"),
    *("gpu_us", "gpu_us_p05", "gpu_us_p95", "gpu_us_noise", "wall_us", "submit_us"),
    *("verified", "plan", "note"),
]

# As in bench/mixes.cpp.
SHAPES = {"bias_add": (16384,), "triad": (16384,), "sgemm": (64, 64)}
MIXES = {f"swarm{tasks}": (list(SHAPES) * tasks)[:tasks] for tasks in (3, 12, 48, 256)}
MIXES["pointwise32"] = ["bias_add", "triad"] * 16

INDUCTOR_OPTIONS = {
    "combo_kernels": True,
    # Combo kernels cannot hold cuBLAS calls, so Inductor gathers the SGEMMs into a batched one.
    "post_grad_fusion_options": {"batch_linear_post_grad": {"min_fuse_set_size": 2}},
}

MIN_SAMPLES = 31
MAX_SECONDS = 0.3
GATE_CYCLES = (10**6, 10**7, 10**8)  # About 0.5, 5 and 50 ms.


class Summary(NamedTuple):
    median: float
    p05: float
    p95: float
    noise: float


class Sample(NamedTuple):
    gpu_us: float | None  # None if the gate did not hold.
    wall_us: float
    submit_us: float


def summarize(samples: list[float]) -> Summary:
    """As in harness/model/statistics.cpp."""
    ordered = sorted(samples)

    def quantile(share: float) -> float:
        rank = min(max(share, 0), 1) * (len(ordered) - 1)
        low, high = ordered[math.floor(rank)], ordered[math.ceil(rank)]
        return low + (high - low) * (rank % 1)

    reach = 1.96 * 0.5 / math.sqrt(len(ordered))
    noise = (quantile(0.5 + reach) - quantile(0.5 - reach)) / 2
    return Summary(quantile(0.5), quantile(0.05), quantile(0.95), noise)


def time_cells(take_sample: Callable[[bool], Sample], gated: bool = True) -> Row:
    """Samples until the median settles. If the gate fails, starts again without it."""
    samples: list[tuple[float, float, float]] = []
    deadline = time.monotonic() + MAX_SECONDS
    while True:
        gpu_us, wall_us, submit_us = take_sample(gated)
        if gpu_us is None:
            return time_cells(take_sample, gated=False)
        samples.append((gpu_us, wall_us, submit_us))
        if len(samples) < MIN_SAMPLES:
            continue
        gpu, wall, submit = (summarize(list(column)) for column in zip(*samples, strict=True))
        if gpu.noise <= max(0.01 * gpu.median, 0.25) or time.monotonic() > deadline:
            break
    names = ["gpu_us", "gpu_us_p05", "gpu_us_p95", "gpu_us_noise", "wall_us", "submit_us"]
    times = zip(names, [*gpu, wall.median, submit.median], strict=True)
    cells = {name: f"{value:.3f}" for name, value in times}
    return cells | {"timing": "gated" if gated else "ungated", "samples": str(len(samples))}


def parse_context(text: str) -> dict[str, Any]:
    context = json.loads(text)
    match context:
        case {"format_version": version} if version != FORMAT_VERSION:
            raise ValueError(f"format_version is {version!r}, not {FORMAT_VERSION}")
        case {"format_version": _, "gpu": {"name": str()}, "table_rows": {"peers": int()}}:
            return dict(context)
    raise ValueError("it lacks format_version, gpu.name or table_rows.peers")


def parse_table(text: str, count: int) -> tuple[list[str], list[Row]]:
    lines = [cells for cells in csv.reader(io.StringIO(text), strict=True) if cells]
    header = [name.strip() for name in lines[0]] if lines else []
    for name in [*COLUMNS, *header]:
        if header.count(name) != 1:
            raise ValueError(f"the header has {header.count(name)} columns '{name}', not 1")
    for number, cells in enumerate(lines[1:], 1):
        if len(cells) != len(header):
            raise ValueError(f"row {number} has {len(cells)} cells, not {len(header)}")
    if len(lines) - 1 != count:
        raise ValueError(f"it has {len(lines) - 1} rows, but context.json lists {count}")
    return header, [dict(zip(header, cells, strict=True)) for cells in lines[1:]]


def read_results(folder: Path) -> Results:
    path = folder / "context.json"
    try:
        context = parse_context(path.read_text("utf-8-sig"))
        path = folder / "peers.csv"
        header, rows = parse_table(path.read_text("utf-8-sig"), context["table_rows"]["peers"])
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(
            f"{path}: {error.strerror if isinstance(error, OSError) else error}; write it with "
            "fatkernel-bench --benchmark_filter=^study/peers/ --out NEW_FOLDER"
        ) from error
    return Results(folder, "peers", context, header, rows)


def find_gpu() -> tuple[str, str]:
    """The GPU's name and PyTorch's version."""
    import torch

    return torch.cuda.get_device_name(), str(torch.__version__)


def run_task(kind: str, a: Tensor, b: Tensor) -> Tensor:
    if kind == "bias_add":
        return a.sin() + b.atan()
    return a + 1.5 * b if kind == "triad" else a @ b


def find_mismatch(kind: str, a: Tensor, b: Tensor, output: Tensor) -> str:
    """Describes the first wrong element, if there is one."""
    a, b, output = (tensor.cpu().double() for tensor in (a, b, output))
    # The bounds of kernels/workloads, except that the triad may round its product too.
    epsilons = {"bias_add": 3, "triad": 1, "sgemm": 1 + math.sqrt(len(a))}[kind]
    bound = epsilons * 2.0**-23 * run_task(kind, a.abs(), b.abs()).flatten()
    got, expected = output.flatten(), run_task(kind, a, b).flatten()
    right = (got - expected).abs() <= bound
    if right.all():
        return ""
    index = int((~right).nonzero()[0])
    return f"element {index} is {float(got[index]):.9g}, not {float(expected[index]):.9g}"


def compile_mix(kinds: list[str], inputs: list[list[Tensor]]) -> Callable[[], list[Tensor]]:
    import torch
    from torch._inductor.scheduler import ForeachKernelSchedulerNode

    def run_mix() -> list[Tensor]:
        return [run_task(kind, *inputs[task]) for task, kind in enumerate(kinds)]

    torch.compiler.reset()
    torch.set_float32_matmul_precision("highest")
    # Inductor's own grouping stops at eight nodes. This leaves only its limit of 250 arguments.
    ForeachKernelSchedulerNode.set_group_algorithm_for_combo_kernels(
        lambda scheduler: scheduler._topological_sort_nodes()
    )
    compiled: Callable[[], list[Tensor]] = torch.compile(
        run_mix, fullgraph=True, dynamic=False, options=INDUCTOR_OPTIONS
    )
    # Compiling and tuning happen in the first call, and cannot be captured.
    compiled()
    return compiled


def count_launches(graph: CUDAGraph) -> str:
    """The graph's kernel nodes, or nothing if the driver does not say."""
    driver = ctypes.CDLL("libcuda.so.1")
    handle, count, kind = ctypes.c_void_p(graph.raw_cuda_graph()), ctypes.c_size_t(), ctypes.c_int()
    failed = driver.cuGraphGetNodes(handle, None, ctypes.byref(count))
    nodes = (ctypes.c_void_p * count.value)()
    if failed or driver.cuGraphGetNodes(handle, nodes, ctypes.byref(count)):
        return ""
    kernels = 0
    for node in nodes:
        if driver.cuGraphNodeGetType(ctypes.c_void_p(node), ctypes.byref(kind)):
            return ""
        kernels += kind.value == 0  # CU_GRAPH_NODE_TYPE_KERNEL
    return str(kernels)


def sampler(replay: Callable[[], None]) -> Callable[[bool], Sample]:
    """As in harness/measure/timer.cpp, with a spinning kernel as the gate."""
    import torch

    stream = torch.cuda.current_stream()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def take_sample(gated: bool) -> Sample:
        stream.synchronize()
        began = time.perf_counter()
        replay()
        queued = time.perf_counter()
        stream.synchronize()
        wall_us, submit_us = 1e6 * (time.perf_counter() - began), 1e6 * (queued - began)
        for cycles in GATE_CYCLES:
            if gated:
                torch.cuda._sleep(cycles)
            start.record(stream)
            replay()
            stop.record(stream)
            held = not start.query()
            stream.synchronize()
            if held or not gated:
                return Sample(1000 * start.elapsed_time(stop), wall_us, submit_us)
        return Sample(None, wall_us, submit_us)

    torch.cuda._sleep(GATE_CYCLES[-1])  # Raises the clocks, which fall during a compile.
    take_sample(True)
    return take_sample


def measure(mix: str, compile_only: bool) -> Row:
    import torch

    kinds = MIXES[mix]
    torch.manual_seed(0)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream), torch.no_grad():
        inputs = [[(2 * torch.rand(SHAPES[kind]) - 1).cuda() for _ in range(2)] for kind in kinds]
        began = time.perf_counter()
        compiled = compile_mix(kinds, inputs)
        stream.synchronize()
        print(f"{mix}: compiled in {time.perf_counter() - began:.1f} s", flush=True)
        if compile_only:
            return {}
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        with torch.cuda.graph(graph, stream=stream):
            outputs = compiled()
        graph.instantiate()
        for output in outputs:
            output.fill_(math.nan)
        graph.replay()
        for task, (kind, (a, b), output) in enumerate(zip(kinds, inputs, outputs, strict=True)):
            if mismatch := find_mismatch(kind, a, b, output):
                note = f"{kind}[{task}]: {mismatch}"
                return {"status": "wrong", "verified": "false", "note": note}
        cells = {"status": "ok", "verified": "true", "launches": count_launches(graph)}
        return cells | time_cells(sampler(graph.replay))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a folder with peers.csv and context.json")
    parser.add_argument("--mixes", nargs="+", choices=MIXES, default=list(MIXES))
    parser.add_argument(
        "--compile-only", action="store_true", help="warm Inductor's cache and ignore the folder"
    )
    options = parser.parse_args(arguments)
    try:
        results = None if options.compile_only else read_results(options.results)
        try:
            gpu, version = find_gpu()
        except (ImportError, OSError, RuntimeError, AssertionError) as error:
            print(f"error: this needs PyTorch and a CUDA GPU: {error}", file=sys.stderr)
            return 3
        if results and (recorded := results.context["gpu"]["name"]) != gpu:
            raise InputError(f"{options.results / 'context.json'}: from {recorded}, not this {gpu}")
        wrong = False
        for mix in dict.fromkeys(options.mixes):
            cells = measure(mix, options.compile_only)
            if not results:
                continue
            row = {"mix": mix, "strategy": STRATEGY, "cache": "warm", "device": gpu} | cells
            row["tasks"] = str(len(MIXES[mix]))
            row["plan"] = f"PyTorch {version}, combo kernels, as a graph"
            print(" ", *(f"{name}={cell}" for name, cell in cells.items()), flush=True)
            wrong |= row["status"] == "wrong"
            results.put(row)
            results.write()  # After each mix, so that a later failure does not lose it.
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
