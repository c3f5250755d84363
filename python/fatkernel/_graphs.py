"""`optimize` and `compare`, for graphs that something else has captured."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, TypedDict, Unpack

from fatkernel import _native
from fatkernel._native import InputError
from fatkernel._results import Account, Result, make_result

Path = str | os.PathLike[str]
_FLOATS = {"<f2": "float16", "<f4": "float32", "<f8": "float64"}


@dataclass(frozen=True)
class Buffer:
    """An array that the graph uses, with a name for messages or a tolerance for its outputs.

    To list an array is to promise that a kernel which gets a pointer into it stays within it.
    Outputs are compared bit for bit, or else as |got - want| <= atol + rtol * |want|.
    """

    array: Any
    """Anything with a `__cuda_array_interface__`, or a pair of an address and a size in bytes."""
    name: str = ""
    """For messages."""
    rtol: float = 0.0
    """The relative tolerance."""
    atol: float = 0.0
    """The absolute tolerance."""


class Options(TypedDict, total=False):
    """The keywords of `optimize` and `compare`, which are the fields of C++'s GraphOptions."""

    buffers: Sequence[Any]
    """Each a `Buffer`, or just its array."""
    kernels_stay_in_allocations: bool
    """The promise of `buffers`, for every pointer and the CUDA allocation that it points into."""
    tune: bool
    """Lets `optimize` run the graph many times, to verify and time its plans."""
    tune_seconds: float
    """For about how long a strategy's candidates are tried, in `compare` too. By default 1.5."""
    ptx_files: Sequence[Path]
    """The PTX of the graph's kernels. Only kernels that have some can be fused."""
    ptx_texts: Sequence[str]
    """The same, for PTX that is in memory."""
    search_binaries: bool
    """Whether to look for the rest in the program's binaries, with cuobjdump. By default true."""
    cache_folder: Path
    """For PTX and machine code. By default $FATKERNEL_CACHE_DIR, or the user's cache folder."""
    save_plan: Path
    """A file to which `optimize` writes the plan that it chose."""
    load_plan: Path
    """Such a file, for `optimize` to follow in place of planning."""
    name: str
    """Of the graph, in messages, tables and files' names."""
    results_folder: Path
    """Where `compare` writes its files, for `fatkernel report`."""
    may_alter_process: bool
    """Lets `compare` time plain launches on streams, which slow this process's graphs for good."""


class OptimizedGraph:
    """What `optimize` returns. The memory that the graph uses must outlive its launches."""

    def __init__(self, native: _native.OptimizedGraph, *kept: object) -> None:
        self._native = native
        self._kept = kept  # An unchanged graph may be the given one itself.
        self.account = Account(*native.account())
        """What was done, and what could not be."""

    @property
    def handle(self) -> int:
        """The cudaGraph_t, which is valid while this object lives."""
        return self._native.handle()

    def launch(self, stream: object) -> None:
        """Queues the graph on a stream of CuPy, cuda.core or PyTorch, or a cudaStream_t."""
        self._native.launch(_stream_handle(stream))

    def update(self, recaptured: object) -> None:
        """Gives later launches the arguments of a new capture of the same work.

        Raises UnsupportedError, and changes nothing, if the plan does not hold for them.
        """
        if why := self._native.update(_graph_handle(recaptured)):
            raise _native.UnsupportedError(f"the graph cannot be updated: {why}")


def optimize(graph: object, **options: Unpack[Options]) -> OptimizedGraph:
    """Returns a graph with the same effect, whose kernels are fused or overlap where that gains.

    `graph` is CuPy's Graph, cuda.core's GraphBuilder or GraphDefinition, or a cudaGraph_t as an
    int. It stays as it is. Nothing is launched unless `tune` is set.
    """
    native = _native.OptimizedGraph(_graph_handle(graph), _native_options(options))
    return OptimizedGraph(native, graph, options.get("buffers"))


def compare(graph: object, **options: Unpack[Options]) -> Result:
    """Verifies and times the graph's work under every strategy, and restores what that writes."""
    return make_result(*_native.compare(_graph_handle(graph), _native_options(options)))


def _graph_handle(graph: Any) -> int:
    kind = type(graph).__name__
    library = type(graph).__module__.partition(".")[0]
    if library == "cupy" and kind == "Graph":
        return int(graph.graph)
    if library == "cuda" and kind == "GraphBuilder":
        if graph.is_building:
            raise InputError("the GraphBuilder is still building; call end_building() first")
        # Before cuda.core 1.1, a builder has no public way to its graph.
        definition = getattr(graph, "graph_definition", None)
        return int(graph._mnff.graph if definition is None else definition.handle)
    if library == "cuda" and kind in {"GraphDefinition", "CUgraph", "cudaGraph_t"}:
        return int(getattr(graph, "handle", graph))
    if type(graph) is int and 0 <= graph < 1 << 64:
        return graph
    advice = {
        "cuda": "; pass the GraphBuilder, since an instantiated graph cannot be read",
        "torch": "; for PyTorch, use fatkernel.torch.graph",
    }
    raise TypeError(
        "graph must be CuPy's Graph, cuda.core's GraphBuilder or GraphDefinition, or a cudaGraph_t "
        f"as an int, not {kind}{advice.get(library, '')}"
    )


def _stream_handle(stream: Any) -> int:
    if type(stream) is int:
        return stream
    if not hasattr(stream, "__cuda_stream__"):
        raise TypeError(f"stream must be a CUDA stream or an int, not {type(stream).__name__}")
    return int(stream.__cuda_stream__()[1])


def _native_options(options: Options) -> _native.GraphOptions:
    native = _native.GraphOptions()
    given: dict[str, Any] = dict(options)
    for place, buffer in enumerate(given.pop("buffers", ())):
        _add_buffer(native, buffer if isinstance(buffer, Buffer) else Buffer(buffer), place)
    for key, value in given.items():
        if key not in Options.__annotations__:
            raise TypeError(f"there is no option {key}; see fatkernel.Options")
        try:
            if key == "ptx_files" and not isinstance(value, str):
                value = [os.fspath(path) for path in value]
            setattr(native, key, os.fspath(value) if isinstance(value, os.PathLike) else value)
        except TypeError:
            raise TypeError(f"the option {key} cannot be a {type(value).__name__}") from None
    return native


def _add_buffer(native: _native.GraphOptions, buffer: Buffer, place: int) -> None:
    name = buffer.name or f"buffers[{place}]"
    match buffer.array:
        case (int(begin), int(size)) if begin >= 0 and size >= 0:
            span, element = (begin, begin + size), "bytes"
        case array if hasattr(array, "__cuda_array_interface__"):
            layout = array.__cuda_array_interface__
            span, element = _span_of(layout), _FLOATS.get(layout["typestr"], "bytes")
        case array:
            raise TypeError(
                f"{name} must be a CUDA array, or an address and a size in bytes, not "
                f"{type(array).__name__}"
            )
    native.add_buffer(span, name, _native.ElementType[element], buffer.rtol, buffer.atol)


def _span_of(layout: dict[str, Any]) -> tuple[int, int]:
    """From an array's first byte to its last."""
    begin, shape, width = layout["data"][0], layout["shape"], int(layout["typestr"][2:])
    if layout.get("strides") is None or 0 in shape:
        return begin, begin + prod(shape) * width
    steps = [(size - 1) * stride for size, stride in zip(shape, layout["strides"], strict=True)]
    return begin + sum(min(s, 0) for s in steps), begin + sum(max(s, 0) for s in steps) + width
