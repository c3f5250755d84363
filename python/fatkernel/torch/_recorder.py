"""Notes each operator's nodes and memory while a step is captured."""

from collections import deque
from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

import torch

from fatkernel import _native
from fatkernel.torch._allocator import AllocationLog
from fatkernel.torch._calls import Call
from fatkernel.torch._declarations import Node, Operator, Touch
from fatkernel.torch._spans import storage_span


class HeldMemory:
    """Keeps storage from being reused, which would tie its next writer to its last readers.

    Past the budget the oldest goes, so the edges that reuse makes reach far back.
    """

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        self._held: deque[tuple[torch.UntypedStorage, int]] = deque()
        self._bytes = 0

    def fits(self, size: int) -> bool:
        return 0 < size <= self._budget_bytes // 2

    def hold(self, storage: torch.UntypedStorage) -> None:
        if self.fits(storage.nbytes()):
            self._held.append((storage, storage.nbytes()))
            self._bytes += storage.nbytes()
        while self._bytes > self._budget_bytes:
            self._bytes -= self._held.popleft()[1]

    def release(self) -> None:
        self._held.clear()
        self._bytes = 0


class Recorder:
    """An observer of one capture."""

    def __init__(
        self,
        device: torch.device,
        live_addresses: Collection[int],
        budget_bytes: int = 0,
        rehearsal: Sequence[Operator] = (),
    ) -> None:
        """The rehearsal tells how large each operator's temporaries are."""
        self.operators: list[Operator] = []
        self.log = AllocationLog()
        self.held = HeldMemory(budget_bytes)
        self.types: WeakKeyDictionary[torch.UntypedStorage, torch.dtype] = WeakKeyDictionary()
        self.outside: dict[torch.UntypedStorage, bool] = {}  # Older storage, and if it is written.
        self.has_strays = False  # An operator has left work on a stream outside the capture.
        self._device = device
        self._live_addresses = live_addresses
        self._rehearsal = rehearsal
        self._watch = _native.CaptureWatch()

    def before(self, call: Call) -> None:
        self._take_new_nodes()  # No operator made these.
        self.log.enter_operator(len(self.operators))

    def after(self, call: Call) -> None:
        self.log.leave_operator()
        self.has_strays |= _native.has_uncaptured_work(self._stream())
        nodes = [Node(node, *_native.describe_node(node)) for node in self._take_new_nodes()]
        operator = Operator(call.name, call.is_vouched, nodes)
        for use in call.uses:
            if use.tensor.device != self._device or use.tensor.numel() == 0:
                continue
            storage = use.tensor.untyped_storage()
            if storage not in self.types:
                self._meet(storage, is_result=use.argument == "result")
            self.types[storage] = use.tensor.dtype
            if storage in self.outside and use.writes:
                self.outside[storage] = True
            spans = use.spans() if nodes else []
            operator.touches.append(Touch(storage_span(storage), spans, use.writes))
        if nodes:
            operator.source = call.find_source()
        self._hold_temporaries(len(self.operators))
        self.operators.append(operator)

    def finish(self) -> None:
        for number, operator in enumerate(self.operators):
            tensors = {touch.storage for touch in operator.touches}
            allocated = self.log.by_operator[number]
            operator.temporaries = [span for span in allocated if span not in tensors]
            operator.is_vouched = operator.is_vouched and self.log.is_complete

    def _meet(self, storage: torch.UntypedStorage, *, is_result: bool) -> None:
        is_older = storage.data_ptr() in self._live_addresses or not storage.resizable()
        if is_older and not is_result:
            self.outside[storage] = False
        else:
            self.held.hold(storage)

    def _hold_temporaries(self, number: int) -> None:
        """They are free again by now, so blocks of their sizes take their places."""
        for begin, end in (
            self._rehearsal[number].temporaries if number < len(self._rehearsal) else ()
        ):
            if self.held.fits(end - begin):
                self.held.hold(torch.UntypedStorage(end - begin, device=self._device))

    def _take_new_nodes(self) -> list[int]:
        return self._watch.take_new_nodes(self._stream())

    def _stream(self) -> int:
        return int(torch._C._cuda_getCurrentRawStream(self._device.index))
