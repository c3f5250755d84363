"""Triton's kernels under torch.compile, and the comparison."""

import copy
import csv
import json

import fatkernel.torch
import pytest
import torch
from torch import nn

pytestmark = pytest.mark.gpu

QUICKLY = {"tune_seconds": 0.3}


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(99, 32 << n) for n in range(4))
        self.norms = nn.ModuleList(nn.LayerNorm(32 << n) for n in range(4))
        self.head = nn.Linear(480, 8)

    def forward(self, ids):
        parts = zip(self.tables, self.norms, strict=True)
        return self.head(torch.cat([norm(table(ids).sum(1)) for table, norm in parts], 1))


def ids(rows=16):
    return torch.randint(99, (rows, 3), device="cuda")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@torch.no_grad()
def test_kernels_of_one_name_are_told_apart_and_fused():
    """Each function is compiled by itself, so both kernels are triton_poi_fused_mul_0."""
    double, triple = torch.compile(lambda x: x * 2), torch.compile(lambda x: x * 3)

    def step(x):
        return [scale(row) for row in x for scale in (double, triple)]

    x = torch.randn(8, 256, device="cuda")
    fast = fatkernel.torch.graph(step, x, **QUICKLY)
    assert "Fused" in str(fast.account)
    assert "triton_poi_fused_mul_0 #2" in str(fast.account)
    x = torch.randn_like(x)
    assert torch.equal(torch.stack(fast(x)), torch.stack([r * s for r in x for s in (2, 3)]))


@torch.no_grad()
def test_a_compiled_module_keeps_its_bits():
    model = torch.compile(Tables().cuda())
    fast = fatkernel.torch.graph(model, ids(), **QUICKLY)
    assert fast.account.changed, fast.account
    assert "Kept all the edges" not in str(fast.account)
    assert all(torch.equal(fast(x), model(x)) for x in (ids() for _ in range(100)))


def count_replays(monkeypatch):
    calls = []
    original = fatkernel.torch.Graph.__call__
    counted = lambda *args: calls.append(0) or original(*args)  # noqa: E731
    monkeypatch.setattr(fatkernel.torch.Graph, "__call__", counted)
    return calls


@torch.no_grad()
def test_the_backend_takes_new_shapes_and_returns_new_tensors(monkeypatch):
    calls = count_replays(monkeypatch)
    model = Tables().cuda()
    fast = torch.compile(model, backend="fatkernel", options=QUICKLY)
    inputs = [ids(rows) for rows in (16, 16, 5, 7, 5)]
    torch.testing.assert_close([fast(x) for x in inputs], [model(x) for x in inputs])
    assert len(calls) == len(inputs)


def test_the_backend_trains(monkeypatch):
    calls = count_replays(monkeypatch)
    layers = [nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 2)]
    ours = nn.Sequential(*layers).cuda()
    theirs = copy.deepcopy(ours)
    inputs = torch.randn(3, 2, 16, 8, device="cuda")
    for model in (torch.compile(ours, backend="fatkernel", options=QUICKLY), theirs):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for first, second in inputs:  # The second forward pass must not spoil the first.
            optimizer.zero_grad()
            (model(first) * model(second)).mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert len(calls) == 12


@pytest.mark.parametrize("is_compiled", [False, True])
@torch.no_grad()
def test_compare_has_every_row_and_a_timeline_of_operators(tmp_path, monkeypatch, is_compiled):
    monkeypatch.setenv("FATKERNEL_SET_UPS", "2")
    model = Tables().cuda()
    step = torch.compile(model) if is_compiled else model
    result = fatkernel.torch.compare(step, ids(), results_folder=tmp_path, **QUICKLY)
    print(result)
    for strategy in ("original", "eager", "serial", "streams", "graph", "auto"):
        assert result[strategy].status == "ok", result
    assert (result["fat"].status == "ok") == is_compiled, result
    with (tmp_path / "mixes.csv").open() as table:
        assert [row["strategy"] for row in csv.DictReader(table)] == [
            r.strategy for r in result.rows
        ]
    (timeline,) = tmp_path.glob("traces/Tables.auto.*steps.json")
    assert "aten::addmm" in json.dumps(json.loads(timeline.read_bytes()))
