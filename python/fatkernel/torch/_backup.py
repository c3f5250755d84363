"""Only a capture shows what raw launches write, and trial runs come first. So all is saved."""

from collections.abc import Mapping

import torch

from fatkernel.torch._errors import CaptureError
from fatkernel.torch._host_memory import available_bytes
from fatkernel.torch._spans import Span

PIECE_BYTES = 256 << 20


class NoRoomError(CaptureError):
    """The step has not been run."""


def back_up(blocks: Mapping[Span, torch.Tensor]) -> dict[Span, torch.Tensor]:
    """Copies tensors of bytes to the host. Raises NoRoomError if that takes half its memory."""
    total = sum(map(len, blocks.values()))
    allowed = available_bytes() // 2
    refusal = NoRoomError(
        f"a backup of PyTorch's {total / 2**30:.1f} GiB of GPU tensors would take over half of the "
        f"host's {allowed / 2**29:.1f} GiB of available memory; pass backup=False, and if an "
        "extension, CuPy or Triton changes tensors outside an operator, list those in `state`"
    )
    if total > allowed:
        raise refusal
    copies, unchecked = {}, 0
    for span, block in blocks.items():
        copies[span] = torch.empty_like(block, device="cpu")
        for to, source in zip(*(t.split(PIECE_BYTES) for t in (copies[span], block)), strict=True):
            to.copy_(source)
            unchecked += len(source)
            if unchecked >= PIECE_BYTES:  # Other ranks may be filling the same memory.
                unchecked = 0
                if available_bytes() < allowed:
                    copies.clear()
                    raise refusal
    return copies
