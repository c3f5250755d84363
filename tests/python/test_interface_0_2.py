"""What a user of version 0.2 may write. Every later version must pass, so never edit this file."""

import dataclasses
import inspect

import fatkernel
import pytest

OPTIONS = """buffers kernels_stay_in_allocations tune tune_seconds ptx_files ptx_texts
    search_binaries cache_folder save_plan load_plan name results_folder may_alter_process"""
FIELDS = {
    "Buffer": "array name rtol atol",
    "Account": "changed reason nodes_before nodes_after original_us optimized_us text extra_mib",
    "Row": "strategy status plan note gpu_us wall_us speedup",
    "Result": "rows text",
}


def takes(function, *args, keywords=""):
    """Raises TypeError unless the function can be called so."""
    return inspect.signature(function).bind(*args, **dict.fromkeys(keywords.split()))


def test_the_package_keeps_its_names():
    for name, fields in FIELDS.items():
        found = [field.name for field in dataclasses.fields(getattr(fatkernel, name))]
        assert found[: len(fields.split())] == fields.split()
    assert set(OPTIONS.split()) <= set(fatkernel.Options.__annotations__)
    for error in ("CudaError", "InputError", "NoGpuError", "UnsupportedError"):
        assert issubclass(getattr(fatkernel, error), fatkernel.Error)
    assert takes(fatkernel.optimize, "graph", keywords=OPTIONS)
    assert takes(fatkernel.compare, "graph", keywords=OPTIONS)
    assert takes(fatkernel.OptimizedGraph.launch, "self", "stream")
    assert takes(fatkernel.OptimizedGraph.update, "self", "recaptured")
    assert isinstance(fatkernel.OptimizedGraph.handle, property)


def test_the_part_for_pytorch_keeps_its_names():
    pytest.importorskip("torch")
    from fatkernel.torch import CaptureError, Graph, compare, graph

    shared = "kwargs memory_budget_mib state backup tune_seconds name"
    assert takes(graph, "step", "x", "y", keywords=f"{shared} copy_outputs")
    assert takes(compare, "step", "x", "y", keywords=f"{shared} results_folder streams")
    assert takes(Graph.__call__, "self", "x", keywords="y") and takes(Graph.replay, "self")
    assert issubclass(CaptureError, fatkernel.Error)
