"""Shows observers each operator that a step runs, those of its backward pass too."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from fatkernel.torch._calls import Call, describe_call
from fatkernel.torch._inductor import watch_launches

# Their last argument says which of the gradients of the input, weight and bias to make, and each
# has kernels of its own. Only the first is on the critical path, so they are asked for apart.
_SPLIT_GRADIENTS = {
    torch.ops.aten.convolution_backward.default,
    torch.ops.aten.native_layer_norm_backward.default,
    torch.ops.aten.native_group_norm_backward.default,
}


class Observer(Protocol):
    def before(self, call: Call) -> None: ...
    def after(self, call: Call) -> None: ...


class Watch(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, observers: Sequence[Observer]) -> None:
        super().__init__()
        self._observers = observers
        self.running = ""  # The operator's name. It stays if the operator raises.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Lets `torch.compile` work as if nothing watched, and then sees what its code calls."""
        return True

    def __torch_dispatch__(
        self,
        operator: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):  # type: ignore[attr-defined]
            return NotImplemented  # The subclass's own operators come back here.
        if operator in _SPLIT_GRADIENTS and not kwargs and args[-1][0] and any(args[-1][1:]):
            of_input = self._dispatch(operator, [*args[:-1], [True, False, False]], {})
            others = self._dispatch(operator, [*args[:-1], [False, *args[-1][1:]]], {})
            return of_input[0], *others[1:]
        return self._dispatch(operator, args, kwargs or {})

    def _dispatch(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self.run(describe_call(operator, args, kwargs), lambda: operator(*args, **kwargs))

    def run(self, call: Call, launch: Callable[[], Any]) -> Any:
        self.running = call.name
        for observer in self._observers:
            observer.before(call)
        returned = launch()
        call.add_results(returned)
        for observer in self._observers:
            observer.after(call)
        self.running = ""
        return returned


def is_watched() -> bool:
    return any(isinstance(mode, Watch) for mode in _get_current_dispatch_mode_stack())


@contextlib.contextmanager
def watching(*observers: Observer) -> Iterator[Watch]:
    """Autocast's copies of weights are made anew, or a graph would not see the weights change."""
    mode = Watch(observers)
    torch.clear_autocast_cache()
    try:
        with watch_launches(mode, mode.run), mode:
            yield mode
    except torch.OutOfMemoryError as error:
        place = mode.running or "the step"
        raise torch.OutOfMemoryError(f"{place} ran out of GPU memory: {error}") from None
    finally:
        torch.clear_autocast_cache()
