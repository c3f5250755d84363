"""Which tensors the program's parameters, modules and optimizers refer to.

A step is any function, so only the garbage collector's list of objects leads to those.
"""

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch


class Bindings:
    """As they are now. A step may replace a gradient or a buffer, which no operator shows."""

    def __init__(self) -> None:
        parameters = (one for one in _all_of(torch.nn.Parameter) if _has_storage(one))
        self._parameters = [(one, one.data, one.grad) for one in parameters]
        modules = (vars(one).get("_buffers", {}) for one in _all_of(torch.nn.Module))
        self._buffers = [(own, name, own[name]) for own in modules for name in own]

    def restore(self, is_used: Callable[[torch.UntypedStorage], bool]) -> None:
        """Only for what the step used, since other threads may be training too."""
        for parameter, data, grad in self._parameters:
            if is_used(data.untyped_storage()):
                parameter.data, parameter.grad = data, grad
        for buffers, name, buffer in self._buffers:
            if _has_storage(buffer) and is_used(buffer.untyped_storage()):
                buffers[name] = buffer


def optimizer_state() -> set[torch.UntypedStorage]:
    states = (state for one in _all_of(torch.optim.Optimizer) for state in one.state.values())
    return _storages(value for state in states for value in state.values())


def running_sums() -> set[torch.UntypedStorage]:
    """Gradients and SGD's momentum. They start as a copy of the first term, which is as from 0."""
    tensors = [one.grad for one in _all_of(torch.Tensor) if _has_storage(one) and one.is_leaf]
    for optimizer in _all_of(torch.optim.SGD):
        undamped = (group for group in optimizer.param_groups if group["dampening"] == 0)
        states = (optimizer.state.get(one, {}) for group in undamped for one in group["params"])
        tensors += [state.get("momentum_buffer") for state in states]
    return _storages(tensors)


def _all_of(kind: type) -> Iterator[Any]:
    return (thing for thing in gc.get_objects() if issubclass(type(thing), kind))


def _has_storage(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value)


def _storages(values: Iterable[Any]) -> set[torch.UntypedStorage]:
    return {value.untyped_storage() for value in values if _has_storage(value)}
