"""Asks PyTorch's caching allocator what it has handed out."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from fatkernel.torch._spans import Span

_TAG = "fatkernel "


@dataclass(frozen=True)
class Segment:
    span: Span
    pool: tuple[int, int]
    stream: int
    blocks: list[Span]  # Those in use, with the sizes that were asked for.


def read_segments(device: torch.device) -> list[Segment]:
    segments = []
    for segment in torch.cuda.memory_snapshot(include_traces=False):
        if segment["device"] != device.index:
            continue
        used = (block for block in segment["blocks"] if block["state"] == "active_allocated")
        segments.append(
            Segment(
                (segment["address"], segment["address"] + segment["total_size"]),
                tuple(segment["segment_pool_id"]),
                segment["stream"],
                [(block["address"], block["address"] + block["requested_size"]) for block in used],
            )
        )
    return segments


def alias(span: Span, device: torch.device) -> torch.Tensor:
    """The bytes at those addresses, which it does not keep alive."""
    storage = torch._C._construct_storage_from_data_pointer(span[0], device, span[1] - span[0])
    return torch.empty(0, dtype=torch.uint8, device=device).set_(storage)


class AllocationLog:
    """What each operator allocates, its temporaries too, which the dispatcher does not see."""

    _count = 0

    def __init__(self) -> None:
        AllocationLog._count += 1
        self._tag = f"{_TAG}{AllocationLog._count} "
        self.by_operator: dict[int, list[Span]] = defaultdict(list)
        self._outer_tag = ""

    def enter_operator(self, number: int) -> None:
        self._outer_tag = torch.cuda.memory._get_memory_metadata()
        torch.cuda.memory._set_memory_metadata(f"{self._tag}{number}")

    def leave_operator(self) -> None:
        outer = self._outer_tag
        torch.cuda.memory._set_memory_metadata("" if outer.startswith(_TAG) else outer)

    @contextlib.contextmanager
    def recording(self, device: torch.device) -> Iterator[None]:
        """If the program records the allocator's history itself, that goes on undisturbed."""
        is_ours = not torch._C._cuda_isHistoryEnabled()
        if is_ours:
            torch.cuda.memory._record_memory_history("all", context=None)
        try:
            self.enter_operator(-1)
            torch.empty(1, device=device)  # Its entry shows that none has been dropped since.
            self.leave_operator()
            yield
            entries = torch.cuda.memory._snapshot()["device_traces"][device.index]
        finally:
            self.leave_operator()
            if is_ours:
                torch.cuda.memory._record_memory_history(None)
        for entry in entries:
            tag = entry.get("user_metadata", "")
            if entry["action"] == "alloc" and tag.startswith(self._tag):
                span = entry["addr"], entry["addr"] + entry["size"]
                self.by_operator[int(tag.removeprefix(self._tag))].append(span)

    @property
    def is_complete(self) -> bool:
        return -1 in self.by_operator
