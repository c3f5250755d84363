"""Eight small networks on one input, which a plain CUDA graph runs one after another."""

import fatkernel.torch
import torch
from torch import nn

heads = [nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 1)).cuda() for _ in range(8)]


def ensemble(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([head(x) for head in heads], 1)


with torch.no_grad():
    fast = fatkernel.torch.graph(ensemble, torch.randn(32, 64, device="cuda"))
    print(fast.account)

    batch = torch.randn(32, 64, device="cuda")
    assert torch.equal(fast(batch), ensemble(batch))
