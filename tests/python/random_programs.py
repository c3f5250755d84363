"""Seeded random steps with views, in-place operators and backward passes."""

import random

import torch
from torch.nn import functional

SIDE = 64


class RandomProgram:
    """Two made with one seed start alike. Each call returns a few tensors and changes `state`."""

    def __init__(self, seed, device, length=40):
        self._seed, self._length = seed, length
        generator = torch.Generator().manual_seed(seed)
        self.state = [torch.randn(SIDE, SIDE, generator=generator).to(device) for _ in range(6)]
        self._weights = [tensor.requires_grad_() for tensor in self.state[:3]]

    def __call__(self, x):
        draw = random.Random(self._seed)
        values = [x, *self.state[3:]]
        for _ in range(self._length):
            act = draw.choice([_compute, _compute, _edit, _edit, self._learn])
            if (made := act(draw, values)) is not None:
                values.append(made)
            if len(values) > 9:
                del values[draw.randrange(4, len(values))]  # Its memory may now be reused.
        for tensor in self.state[3:]:
            tensor.clamp_(-2, 2)
        return [value + 0 for value in values[-4:]]

    def _learn(self, draw, values):
        first, second = draw.sample(self._weights, 2)
        hidden = functional.layer_norm(draw.choice(values) @ first, [SIDE], second[0], second[1])
        if draw.random() < 0.5:
            hidden = functional.dropout(hidden, 0.25)
        hidden[:, ::2] *= 0.5
        (hidden.tanh() @ second.t()).square().mean().backward()
        with torch.no_grad():
            for weight in (first, second):
                weight.sub_(weight.grad.clamp(-1, 1), alpha=0.01)
                weight.grad = None
        return hidden.detach().tanh()


def _compute(draw, values):
    a, b = draw.choice(values), draw.choice(values)
    half = SIDE // 2
    return draw.choice(
        [
            lambda: (a + b.t()).sin(),
            lambda: (a @ b).tanh(),
            lambda: a.softmax(draw.randrange(2)),
            lambda: torch.cat([a[:, half:], b[:, :half]], 1),
            lambda: (a.sum(0) * b).cos(),
            lambda: a.sort(0).values,
            lambda: a.t().contiguous().clone(),
            lambda: a[b[0].argsort(stable=True)],
            lambda: (a.reshape(4, -1) @ b.reshape(-1, 4)).tanh().repeat(SIDE // 4, SIDE // 4),
        ]
    )()


def _edit(draw, values):
    target, source = draw.sample(values[1:], 2)
    start, size = draw.randrange(SIDE // 2), draw.randrange(1, SIDE // 2)
    view = draw.choice(
        [
            lambda t: t[start : start + size],
            lambda t: t[:, start : start + size],
            lambda t: t[start::3, size::2],
            lambda t: t.diagonal(start),
            lambda t: t.t()[start],
            lambda t: t,
        ]
    )
    draw.choice(
        [
            lambda: view(target).copy_(view(source)),
            lambda: view(target).add_(view(source)).sin_(),
            lambda: view(target).zero_(),
            lambda: torch.tanh(view(source), out=view(target)),
            lambda: torch._foreach_mul_([view(target), view(source)], -0.9),
        ]
    )()
