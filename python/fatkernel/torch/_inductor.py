"""Sees the Triton kernels that `torch.compile` launches, which go past the dispatcher."""

import contextlib
import functools
import importlib.util
import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from fatkernel.torch._calls import Call, JitSource, Use

# A buffer that Inductor uses twice ties its second writer to its first readers.
COMPILE_OPTIONS = {"allow_buffer_reuse": False}


def find_ptxas() -> str:
    """The one that Inductor has Triton use, or else nothing for the toolkit's."""
    own = Path(torch.__file__).parent / "bin" / "ptxas"
    return os.environ.get("TRITON_PTXAS_PATH") or (str(own) if own.exists() else "")


def describe_launch(kernel: Any, args: Sequence[Any]) -> Call:
    """For a CachingAutotuner. A kernel that Inductor did not write may touch anything."""
    is_generated = not kernel.custom_kernel
    mutated = kernel.inductor_meta.get("mutated_arg_names", ())
    uses = []
    for argument, value in zip(kernel.triton_meta["signature"], args, strict=False):
        if not isinstance(value, torch.Tensor):
            continue
        if is_generated and argument not in mutated and argument.startswith("out_ptr"):
            uses.append(Use(value, argument, False, True))
        else:  # Its indices count from the start of a buffer, whatever view that is passed as.
            only_reads = is_generated and argument not in mutated and argument.startswith("in_ptr")
            uses.append(Use(value, argument, True, not only_reads, is_view_only=False))
    return Call(kernel.fn.__name__, uses, is_generated, find_source=lambda: _source_of(kernel))


def _source_of(kernel: Any) -> JitSource | None:
    """Of the variant that the autotuner chose. Triton files each under a hash of its own."""
    from torch._inductor.runtime.cache_dir_utils import triton_cache_dir

    (launcher,) = kernel.launchers
    folder = Path(triton_cache_dir(kernel.triton_meta.get("device", 0)), launcher.cache_hash)
    texts = list(folder.glob("*.ptx"))
    if len(texts) != 1 or not texts[0].with_suffix(".json").exists():
        return None
    build = json.loads(texts[0].with_suffix(".json").read_bytes())
    options = (build.get("ptx_options") or "").split()
    if not build["enable_fp_fusion"]:
        options.append("--fmad=false")
    return JitSource(texts[0].read_text(encoding="utf-8"), tuple(options))


@contextlib.contextmanager
def watch_launches(mode: object, run: Callable[[Call, Callable[[], Any]], Any]) -> Iterator[None]:
    """Sends launches through `run`, in the threads where the dispatch mode is on."""
    if importlib.util.find_spec("triton") is None:
        yield
        return
    from torch._inductor import config
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    original = CachingAutotuner.run

    def watched(kernel: object, *args: object, **kwargs: object) -> object:
        launch = functools.partial(original, kernel, *args, **kwargs)
        if mode not in _get_current_dispatch_mode_stack():
            return launch()
        with torch.utils._python_dispatch._disable_current_modes():
            return run(describe_launch(kernel, args), launch)

    CachingAutotuner.run = torch.compiler.disable(watched)
    try:
        with config.patch(COMPILE_OPTIONS):
            yield
    finally:
        CachingAutotuner.run = original
