"""A step's arguments, which a graph reads from tensors of its own."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from fatkernel._native import InputError
from fatkernel.torch._spans import overlap, tensor_spans

_CONSTANTS = (bool, int, float, complex, str, bytes, type(None), torch.dtype, torch.device)


class StaticArguments:
    def __init__(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], *, keeps_strides: bool = False
    ) -> None:
        if not isinstance(kwargs, Mapping):
            raise InputError(f"kwargs must be a dict, not a {type(kwargs).__name__}")
        paths, self._structure = pytree.tree_flatten_with_path((tuple(args), _sorted(kwargs)))
        self._names = [_name_of(path) for path, _ in paths]
        self._examples = [leaf for _, leaf in paths]
        for name, leaf in zip(self._names, self._examples, strict=True):
            fields = (
                () if isinstance(leaf, torch.Tensor) else getattr(leaf, "__dict__", {}).values()
            )
            if any(isinstance(one, torch.Tensor) for one in pytree.tree_leaves(list(fields))):
                raise InputError(
                    f"{name} is a {type(leaf).__name__} that holds tensors, whose replacement a "
                    "graph would not see; pass those tensors, or let the step close over it"
                )
        self._leaves = [_make_static(leaf, keeps_strides) for leaf in self._examples]
        self.args, self.kwargs = pytree.tree_unflatten(self._leaves, self._structure)
        self._is_flat = not kwargs and all(len(path) == 2 for path, _ in paths)
        self._is_flat = self._is_flat and len(paths) == len(args)
        self._tensors = [
            (place, leaf.detach(), leaf.shape, leaf.dtype, leaf.device)
            for place, leaf in enumerate(self._leaves)
            if isinstance(leaf, torch.Tensor)
        ]
        self._others = [
            (place, leaf)
            for place, leaf in enumerate(self._leaves)
            if not isinstance(leaf, torch.Tensor)
        ]
        self._written: list[tuple[int, torch.Tensor]] = []

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [tensor for _, tensor, *_ in self._tensors]

    def require_on(self, device: torch.device) -> None:
        for place, *_, own in self._tensors:
            if own != device:
                where = "a CPU tensor" if own.type == "cpu" else f"on {own}"
                raise InputError(f"{self._names[place]} is {where}; move it to {device}")

    def reset(self) -> None:
        self._copy_in(self._examples)

    def finish(self, written: Collection[torch.UntypedStorage]) -> None:
        """Takes the storage that the step writes, and lets go of the examples."""
        self._written = [(p, t) for p, t, *_ in self._tensors if t.untyped_storage() in written]
        self._require_apart(self._examples)
        self._examples = []
        for place, *_ in self._tensors:
            if self._leaves[place].grad is not None:
                raise InputError(
                    f"the step leaves a gradient in {self._names[place]}, which the graph has only "
                    "a copy of; return the gradient, as from torch.autograd.grad"
                )

    def load(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        """Checks all the arguments and then copies them in. Returns them, flattened."""
        leaves: Sequence[Any] = args
        if not self._is_flat or kwargs or len(args) != len(self._leaves):
            leaves, structure = pytree.tree_flatten((args, _sorted(kwargs)))
            if structure != self._structure:
                names = ", ".join(self._names) or "no arguments"
                raise InputError(f"the arguments are not like the examples, which were: {names}")
        for place, _, shape, dtype, device in self._tensors:
            leaf = leaves[place]
            if not (
                isinstance(leaf, torch.Tensor)
                and leaf.shape == shape
                and leaf.dtype == dtype
                and leaf.device == device
            ):
                raise self._mismatch(place, leaf)
        for place, example in self._others:
            leaf = leaves[place]
            is_constant = isinstance(leaf, _CONSTANTS) and type(leaf) is type(example)
            if leaf is not example and not (is_constant and leaf == example):
                raise self._mismatch(place, leaf)
        if self._written:
            self._require_apart(leaves)
        self._copy_in(leaves)
        return leaves

    def write_back(self, leaves: Sequence[Any]) -> None:
        for place, tensor in self._written:
            leaves[place].detach().copy_(tensor)

    def _copy_in(self, leaves: Sequence[Any]) -> None:
        for place, tensor, *_ in self._tensors:
            leaf = leaves[place]
            tensor.copy_(leaf.detach() if leaf.requires_grad else leaf)

    def _require_apart(self, leaves: Sequence[Any]) -> None:
        for place, _ in self._written:
            own = leaves[place]
            for other, *_ in self._tensors:
                if other == place or leaves[other].untyped_storage() is not own.untyped_storage():
                    continue
                spans = tensor_spans(leaves[other])
                if any(overlap(one, two) for one in tensor_spans(own) for two in spans):
                    raise InputError(
                        f"the step writes to {self._names[place]}, which shares memory with "
                        f"{self._names[other]}; the graph has a separate copy of each"
                    )

    def _mismatch(self, place: int, leaf: object) -> InputError:
        return InputError(
            f"{self._names[place]} is {_describe(leaf)}, but the graph was captured with "
            f"{_describe(self._leaves[place])}; capture another graph for this one"
        )


def _sorted(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(kwargs.items()))


def _name_of(path: Sequence[Any]) -> str:
    first = path[1].idx if path[0].idx == 0 else f"`{path[1].key}`"
    return f"argument {first}{pytree.keystr(path[2:])}"


def _describe(leaf: Any) -> str:
    if isinstance(leaf, torch.Tensor):
        return f"a {leaf.dtype} tensor of shape {tuple(leaf.shape)} on {leaf.device}"
    return repr(leaf) if isinstance(leaf, _CONSTANTS) else f"one {type(leaf).__name__} object"


def _make_static(leaf: Any, keeps_strides: bool) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    with torch.inference_mode(False):  # So that calls may come from inside it or outside.
        if keeps_strides:
            return leaf.new_empty_strided(leaf.shape, leaf.stride())
        return torch.empty_like(leaf).requires_grad_(leaf.requires_grad)
