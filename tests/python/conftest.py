"""These test the package as `import fatkernel` finds it. Those marked `gpu` need one."""

import importlib.util

import pytest


def pytest_collection_modifyitems(items):
    has_gpu = False
    if importlib.util.find_spec("torch"):
        import torch

        has_gpu = torch.cuda.is_available()
    for item in items:
        if "gpu" in item.keywords and not has_gpu:
            item.add_marker(pytest.mark.skip(reason="no GPU"))
        if "no_gpu" in item.keywords and has_gpu:
            item.add_marker(pytest.mark.skip(reason="there is a GPU"))
