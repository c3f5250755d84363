"""Runs a PyTorch model or training step faster than its CUDA graph, with the same results.

    fast = fatkernel.torch.graph(model, x)
    y = fast(x)
    print(fast.account)

Or `torch.compile(model, backend="fatkernel")`, which needs no import.
"""

from fatkernel.torch._comparison import compare
from fatkernel.torch._errors import CaptureError
from fatkernel.torch._graph import Graph, graph

__all__ = ["CaptureError", "Graph", "compare", "graph"]
