"""The measured models, with random weights. Inference is in fp16 at batch 1 unless said."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional


@dataclass
class Workload:
    step: Callable[..., torch.Tensor]
    examples: tuple[torch.Tensor, ...]
    optimizer: Any = None  # Of a training step.
    parameters: list[torch.Tensor] = field(default_factory=list)

    def state(self) -> list[torch.Tensor]:
        """What a step changes."""
        states = self.optimizer.state.values() if self.optimizer else ()
        return [one.detach() for one in self.parameters] + [t for s in states for t in s.values()]


def mlp(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def vision(name: str, side: int = 224, **options: bool) -> Workload:
    import torchvision

    model = torchvision.models.get_model(name, **options).eval()
    model.to("cuda", torch.float16, memory_format=torch.channels_last)
    image = torch.randn(1, 3, side, side, device="cuda", dtype=torch.float16)
    return Workload(model, (image.contiguous(memory_format=torch.channels_last),))


def bert() -> Workload:
    """Base, on 128 tokens."""
    import transformers

    with torch.device("cuda"):
        model = transformers.BertModel(transformers.BertConfig()).half().eval()
    tokens = torch.randint(30_000, (1, 128), device="cuda")
    return Workload(lambda ids: model(ids).last_hidden_state, (tokens,))


def llama() -> Workload:
    """One token, with no cache."""
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=12,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config).half().eval()
    token = torch.randint(config.vocab_size, (1, 1), device="cuda")
    return Workload(lambda ids: model(ids, use_cache=False).logits, (token,))


class Recommender(nn.Module):  # type: ignore[misc]
    """Sums four ids from each of 26 tables, and takes the products of all pairs of features."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(20_000, 64) for _ in range(26))
        self.norms = nn.ModuleList(nn.LayerNorm(64) for _ in range(26))
        self.bottom = mlp([16, 512, 256, 64])
        self.top = mlp([729, 512, 256, 1])

    def forward(self, dense: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        parts = zip(self.tables, self.norms, ids, strict=True)
        sparse = [norm(table(own).sum(1)) for table, norm, own in parts]
        features = torch.stack([self.bottom(dense), *sparse], 1)
        return self.top(torch.bmm(features, features.transpose(1, 2)).flatten(1))


def recommender() -> Workload:
    """At batch 128."""
    dense = torch.randn(128, 16, device="cuda", dtype=torch.float16)
    ids = torch.randint(20_000, (26, 128, 4), device="cuda")
    return Workload(Recommender().to("cuda", torch.float16).eval(), (dense, ids))


def training(
    model: nn.Module, loss_of: Callable[..., torch.Tensor], *batch: torch.Tensor
) -> Workload:
    """In fp32, with fused Adam."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=True)

    @torch.enable_grad()  # type: ignore[untyped-decorator]
    def step(*tensors: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        loss = loss_of(*tensors)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return Workload(step, batch, optimizer, list(model.parameters()))


def critics_train() -> Workload:
    """Four MLPs on one batch of 256."""
    critics = nn.ModuleList(mlp([24, 256, 256, 1]) for _ in range(4)).cuda()

    def loss_of(inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return sum(functional.mse_loss(critic(inputs), targets) for critic in critics)

    return training(critics, loss_of, torch.randn(256, 24).cuda(), torch.randn(256, 1).cuda())


def resnet18_train() -> Workload:
    """With group norm, on 32 images of 32 by 32."""
    import torchvision

    model = torchvision.models.resnet18(num_classes=10, norm_layer=lambda n: nn.GroupNorm(32, n))
    model.to("cuda", memory_format=torch.channels_last)
    images = torch.randn(32, 3, 32, 32).to("cuda", memory_format=torch.channels_last)
    labels = torch.randint(10, (32,), device="cuda")
    return training(model, lambda x, y: functional.cross_entropy(model(x), y), images, labels)


MODELS: dict[str, Callable[[], Workload]] = {
    "googlenet": functools.partial(vision, "googlenet", aux_logits=False, init_weights=False),
    "inception_v3": functools.partial(vision, "inception_v3", 299, init_weights=False),
    "resnet50": functools.partial(vision, "resnet50"),
    "efficientnet_b0": functools.partial(vision, "efficientnet_b0"),
    "bert": bert,
    "llama": llama,
    "recommender": recommender,
    "critics_train": critics_train,
    "resnet18_train": resnet18_train,
}
COMPILED = ["googlenet", "inception_v3", "resnet50", "bert", "llama", "recommender"]
