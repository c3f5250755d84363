#!/usr/bin/env python3
"""Times fatkernel.torch.graph against a plain CUDA graph of the same code, and prints a CSV table.

Each row has a process of its own. They build and compile their models at once, and take turns on
the GPU for all that is timed, Triton's autotuning too. The table comes at the end, and each row's
account and figures go to stderr once they are known. Exits with 1 if a row fails or is wrong.
"""

import argparse
import contextlib
import csv
import fcntl
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import fatkernel.torch
import torch
from fatkernel import _native
from models import COMPILED, MODELS, Workload

PEERS = [{"combo_kernels": True}, {"triton.enable_pdl": True}]


COLUMNS = [
    *("model", "mode", "graph_us", "peer_us", "optimized_us", "extra_mib", "verified", "compared"),
    *("prepare_s", "graph_host_us", "optimized_host_us", "call_us", "device", "commit"),
]


class PlainGraph:
    def __init__(self, step: Callable[..., torch.Tensor], examples: Sequence[torch.Tensor]) -> None:
        self._inputs = [example.clone() for example in examples]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._output = step(*self._inputs)
        self.replay = graph.replay

    def __call__(self, *tensors: torch.Tensor) -> torch.Tensor:
        for own, tensor in zip(self._inputs, tensors, strict=True):
            own.copy_(tensor)
        self.replay()
        return self._output


@contextlib.contextmanager
def turn(lock: str) -> Iterator[None]:
    with open(lock, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
        torch.cuda.synchronize()


def replay_times_us(replays: Sequence[Callable[[], None]]) -> list[float]:
    """The medians over 15 rounds, in each of which every graph is replayed 20 times on end."""
    times: list[list[float]] = [[] for _ in replays]
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(15):
        for replay, own in zip(replays, times, strict=True):
            replay()
            start.record()
            for _ in range(20):
                replay()
            stop.record()
            stop.synchronize()
            own.append(start.elapsed_time(stop) * 1000 / 20)
    return [statistics.median(own) for own in times]


def host_times_us(calls: Sequence[Callable[[], object]]) -> list[float]:
    """For how long each keeps the host, with the GPU idle."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(101):
        for call, own in zip(calls, times, strict=True):
            call()  # As in a loop, its code and data are then in the CPU's caches.
            torch.cuda.synchronize()
            start = time.perf_counter()
            call()
            own.append((time.perf_counter() - start) * 1e6)
    return [statistics.median(own) for own in times]


def verify(workload: Workload, plain: PlainGraph, fast: Callable[..., torch.Tensor]) -> str:
    """Whether three steps give the plain graph's "bits", keep within its "spread", or neither."""
    state = workload.state()
    first = [tensor.clone() for tensor in state]

    def outcome(step: Callable[..., torch.Tensor]) -> list[torch.Tensor]:
        for tensor, old in zip(state, first, strict=True):
            tensor.copy_(old)
        batches = [[one.roll(shift, -1) for one in workload.examples] for shift in (1, 2, 3)]
        return [step(*batch).clone() for batch in batches] + [one.clone() for one in state]

    def distance(ones: list[torch.Tensor], others: list[torch.Tensor]) -> float:
        pairs = zip(ones, others, strict=True)
        return float(
            torch.stack([(a.double() - b.double()).square().sum() for a, b in pairs]).sum()
        )

    wanted = outcome(plain)
    error = distance(outcome(fast), wanted) ** 0.5
    spread = max(distance(outcome(plain), wanted) for _ in range(5)) ** 0.5
    return "bits" if error == 0 else "spread" if error <= 4 * spread else ""


def compile_variants(workload: Workload, lock: str, peers: Sequence[dict[str, bool]]) -> list[Any]:
    """Inductor's default first, then the peers, and last the code that fatkernel asks it for."""
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    autotune = CachingAutotuner.autotune_to_one_config
    CachingAutotuner.autotune_to_one_config = turn(lock)(autotune)
    options = [{}, *peers, {"allow_buffer_reuse": False}]
    variants = [torch.compile(workload.step, options=own) for own in options]
    for variant in variants:
        variant(*workload.examples)
    CachingAutotuner.autotune_to_one_config = autotune
    return variants


def measure(name: str, lock: str, ready: Any, peers: Sequence[dict[str, bool]]) -> dict[str, str]:
    model, mode = name.split("/")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    try:
        workload = MODELS[model]()
        steps = compile_variants(workload, lock, peers) if mode == "compiled" else [workload.step]
        examples = workload.examples
        steps[-1](*examples)
        torch.cuda.synchronize()
    finally:
        ready.wait()
    with contextlib.ExitStack() as stack:
        stack.callback(ready.wait)  # A process that ends would disturb another's times.
        stack.enter_context(turn(lock))
        start = time.perf_counter()
        fast = fatkernel.torch.graph(steps[-1], *examples, name=f"{model}, {mode}")
        prepare_s = time.perf_counter() - start
        print(fast.account, file=sys.stderr, flush=True)
        plains = [PlainGraph(step, examples) for step in steps]
        row = {"model": model, "mode": mode, "device": torch.cuda.get_device_name()}
        row |= {"commit": _native.commit, "compared": verify(workload, plains[-1], fast)}
        if not row["compared"]:
            return row | {"verified": "false"}
        rivals = plains[:-1] or plains
        wanted = plains[-1](*examples)
        for rival in plains[:-1]:  # Other code may sum in another order.
            error = (rival(*examples).float() - wanted).norm() / wanted.float().norm()
            if not error <= 0.02:
                raise RuntimeError(f"one of Inductor's variants is off by {error:.1%}")
        optimized_us, *rival_us = replay_times_us([fast.replay, *(one.replay for one in rivals)])
        plain_us, call_us, replay_us, plain_replay_us = host_times_us(
            [lambda: rivals[0](*examples), lambda: fast(*examples), fast.replay, rivals[0].replay]
        )
        figures = {"graph_us": rival_us[0], "optimized_us": optimized_us, "prepare_s": prepare_s}
        figures |= {"graph_host_us": plain_us, "optimized_host_us": call_us}
        figures |= {"call_us": (call_us - replay_us) - (plain_us - plain_replay_us)}
        figures |= {"extra_mib": fast.account.extra_mib}
        if mode == "compiled":
            figures["peer_us"] = min(rival_us)
        row |= {"verified": "true"} | {name: f"{value:.1f}" for name, value in figures.items()}
        print(*(row.get(column, "") for column in COLUMNS), sep=",", file=sys.stderr, flush=True)
        return row


def main(arguments: list[str]) -> int:
    rows = [f"{model}/eager" for model in MODELS] + [f"{model}/compiled" for model in COMPILED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(rows)}; by default all")
    parser.add_argument("--no-peers", action="store_true", help="compile only Inductor's default")
    options = parser.parse_args(arguments)
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {min(unknown)}")
    chosen = options.rows or rows
    context = multiprocessing.get_context("spawn")
    table = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    table.writeheader()
    status = 0
    with (
        tempfile.NamedTemporaryFile() as lock,
        context.Manager() as manager,
        ProcessPoolExecutor(len(chosen), context, max_tasks_per_child=1) as pool,
    ):
        shared = lock.name, manager.Barrier(len(chosen)), [] if options.no_peers else PEERS
        futures = [pool.submit(measure, name, *shared) for name in chosen]
        for name, future in zip(chosen, futures, strict=True):
            if error := future.exception():
                print(f"{name}: {error.__cause__ or error}", file=sys.stderr)
            else:
                table.writerow(future.result())
                sys.stdout.flush()
            status |= bool(error) or future.result()["verified"] != "true"
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
