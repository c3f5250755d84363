"""Finds the fastest way to run the kernels of a CUDA graph.

    faster = fatkernel.optimize(graph)  # From CuPy or cuda.core, or a cudaGraph_t as an int.
    faster.launch(stream)
    print(faster.account)

For PyTorch, see `fatkernel.torch`.
"""

from fatkernel import _native
from fatkernel._graphs import Buffer, OptimizedGraph, Options, compare, optimize
from fatkernel._native import CudaError, Error, InputError, NoGpuError, UnsupportedError
from fatkernel._results import Account, Result, Row

__version__ = _native.version

__all__ = [
    "Account",
    "Buffer",
    "CudaError",
    "Error",
    "InputError",
    "NoGpuError",
    "OptimizedGraph",
    "Options",
    "Result",
    "Row",
    "UnsupportedError",
    "compare",
    "optimize",
]
