"""Times graphs as their caller will see them, to choose between the plain and the optimized one."""

import statistics
from collections.abc import Sequence

import torch

from fatkernel.torch._capture import Capturer

_HEAD_START_CYCLES = 1_000_000  # The host queues the replays meanwhile.


def time_replays_us(graphs: Sequence[torch.cuda.CUDAGraph], capturer: Capturer) -> list[float]:
    """The graphs take turns, since a graph's time can drift by a tenth within a process.

    Replays follow each other with no pause, unless they change state. That is put back first.
    """
    state = [
        torch.empty(0, dtype=torch.uint8, device=capturer.device).set_(storage)
        for storage in capturer.guard.state()
    ]
    first = [tensor.clone() for tensor in state] if capturer.guard.changes_state else []
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sample(graph: torch.cuda.CUDAGraph, count: int) -> float:
        if first:
            torch._foreach_copy_(state, first)
        torch.cuda._sleep(_HEAD_START_CYCLES)
        start.record()
        for _ in range(count):
            graph.replay()
        stop.record()
        stop.synchronize()
        return float(1000 * start.elapsed_time(stop) / count)

    for graph in graphs:
        sample(graph, 1)
    once_us = max(sample(graphs[0], 1), 1)
    count = 1 if first else min(max(round(10_000 / once_us), 1), 50)
    rounds = min(max(round(200_000 / once_us), 3), 9 if count > 1 else 21)
    samples = [[sample(graph, count) for graph in graphs] for _ in range(rounds)]
    capturer.restore()
    return [statistics.median(own) for own in zip(*samples, strict=True)]
