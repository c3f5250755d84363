"""What one call of an operator or a Triton kernel reads and writes."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from fatkernel.torch._spans import Span, storage_span, tensor_spans

# Their operators touch only their arguments and what they allocate.
_VOUCHED_NAMESPACES = {"aten", "prims", "inductor"}
# These keep state in a library's handle or plan, or launch on streams of their own.
_UNVOUCHED_WORDS = ("linalg", "fft", "sparse", "cslt", "rnn", "lstm", "gru", "ctc", "stft")
_VOUCHED_ANYWAY = {"linalg_vector_norm", "linalg_cross"}
# Arguments that are written though the schema does not say so.
_STATISTICS = {"running_mean", "running_var"}
_SCRATCH = {"reserve", "reserveSpace", "workspace", "dropout_state"}
_OVERWRITING = {"copy_", "fill_", "zero_", "_foreach_zero_", "_foreach_copy_"}


class JitSource(NamedTuple):
    """What a kernel was assembled from."""

    ptx: str
    ptxas_options: tuple[str, ...]


@dataclass
class Use:
    """One tensor of a call."""

    tensor: torch.Tensor
    argument: str
    reads: bool
    writes: bool
    is_view_only: bool = True  # Otherwise the call may reach all of the tensor's storage.

    def spans(self) -> list[Span]:
        if self.is_view_only:
            return tensor_spans(self.tensor)
        return [storage_span(self.tensor.untyped_storage())]


@dataclass
class Call:
    name: str  # Such as "aten::addmm".
    arguments: list[Use]
    is_vouched: bool  # Whether it touches only those, its results and memory that it allocates.
    is_random: bool = False
    generator: torch.Generator | None = None
    results: list[Use] = field(default_factory=list)  # Those in new storage, once it has run.
    find_source: Callable[[], JitSource | None] = lambda: None

    @property
    def base_name(self) -> str:
        return self.name.rpartition("::")[2]

    @property
    def uses(self) -> list[Use]:
        return self.arguments + self.results

    def add_results(self, returned: object) -> None:
        known = {use.tensor.untyped_storage() for use in self.arguments}
        for tensor in _tensors_in(returned):
            if not _is_dense(tensor):
                self.is_vouched = False
            elif tensor.untyped_storage() not in known or self.base_name == "lift_fresh":
                self.results.append(Use(tensor, "result", False, True, is_view_only=False))


def describe_call(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    """For an operator as the dispatcher hands it over, before it runs."""
    if not isinstance(operator, torch._ops.OpOverload):  # It takes functions, as `cond` does.
        tensors = filter(_is_dense, _tensors_in([*args, *kwargs.values()]))
        return Call(operator.name(), [Use(t, "an argument", True, True) for t in tensors], False)
    schema = _read_schema(operator)
    values = dict(zip(schema.arguments, args, strict=False)) | dict(kwargs)
    call = Call(schema.name, [], schema.is_vouched, schema.is_random, values.get("generator"))
    keeps_statistics = values.get("training", values.get("use_input_stats", True))
    keeps_statistics &= "backward" not in call.name and "no_training" not in call.name
    for argument, value in values.items():
        writes = argument in schema.written or (argument in _STATISTICS and keeps_statistics)
        for tensor in _tensors_in(value):
            if not _is_dense(tensor):
                call.is_vouched = False
                continue
            reads = argument not in schema.overwritten
            call.arguments.append(Use(tensor, argument, reads, writes, schema.stays_in_views))
    return call


class _Schema(NamedTuple):
    name: str
    arguments: list[str]
    written: set[str]
    overwritten: set[str]  # Written and not read.
    is_vouched: bool
    is_random: bool
    stays_in_views: bool


@functools.cache
def _read_schema(operator: Any) -> _Schema:
    schema = operator._schema
    namespace, _, name = schema.name.partition("::")
    written = {one.name for one in schema.arguments if one.alias_info and one.alias_info.is_write}
    overwritten = {one.name for one in schema.arguments if one.is_out}
    return _Schema(
        schema.name,
        [one.name for one in schema.arguments],
        written | _SCRATCH,
        written if name in _OVERWRITING else overwritten,
        namespace in _VOUCHED_NAMESPACES
        and (name in _VOUCHED_ANYWAY or not any(word in name for word in _UNVOUCHED_WORDS)),
        torch.Tag.nondeterministic_seeded in operator.tags,
        "as_strided" not in name and "reshape_alias" not in name,
    )


def _is_dense(tensor: torch.Tensor) -> bool:
    return bool(
        tensor.layout == torch.strided
        and not tensor.is_nested
        and not tensor.is_quantized
        and not tensor._is_zerotensor()
    )


def _tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)
