"""fatkernel.torch.graph gives what a plain graph gives, and leaves all state as it found it."""

import copy
import gc
import runpy
from pathlib import Path

import fatkernel.torch
import pytest
import torch
from random_programs import SIDE, RandomProgram
from torch import nn

pytestmark = pytest.mark.gpu


def graph(step, *examples, **options):
    return fatkernel.torch.graph(step, *examples, tune_seconds=0.2, **options)


class Towers(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        layers = lambda: [nn.Linear(32, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(dropout)]  # noqa: E731
        self.towers = nn.ModuleList(nn.Sequential(*layers(), nn.Linear(64, 4)) for _ in range(6))

    def forward(self, x):
        return torch.cat([tower(x) for tower in self.towers], 1)


def batch():
    return torch.randn(16, 32, device="cuda")


def same(ones, others):
    return all(torch.equal(one, other) for one, other in zip(ones, others, strict=True))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_gives_the_plain_graphs_bits_over_1000_calls(seed):
    ours, theirs = RandomProgram(seed, "cuda"), RandomProgram(seed, "cuda")
    inputs = torch.randn(1000, SIDE, SIDE, device="cuda")
    fast = graph(ours, inputs[0], memory_budget_mib=[None, 0.25, 0][seed % 3])
    assert fast.account.original_us is not None, fast.account
    assert fast.account.changed or seed % 3 != 0, fast.account
    assert "verification" not in fast.account.reason

    RandomProgram(seed, "cuda")(inputs[0])
    plain, x = torch.cuda.CUDAGraph(), inputs[0].clone()
    with torch.cuda.graph(plain):
        outputs = theirs(x)

    def replay(one):
        x.copy_(one)
        plain.replay()
        return outputs

    def run(step):
        torch.manual_seed(seed)
        return torch.stack([torch.stack(step(one)) for one in inputs])

    assert torch.equal(run(fast), run(replay))
    assert same(ours.state, theirs.state)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_branches_of_a_module_overlap(mode):
    model = Towers().cuda().eval()
    with mode():
        fast = graph(model, batch())
        x = batch()
        wanted = model(x)
    assert torch.equal(fast(x), wanted)
    assert not fast(x).requires_grad
    assert fast.account.changed, fast.account
    assert f"Keeps {fast.account.extra_mib:.0f} MiB more" in str(fast.account)


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda parameters: torch.optim.Adam(parameters, fused=True, capturable=True),
        lambda parameters: torch.optim.AdamW(parameters, capturable=True),
        lambda parameters: torch.optim.SGD(parameters, lr=0.01, momentum=0.9),
    ],
)
@pytest.mark.parametrize("sets_to_none", [True, False])
def test_training_goes_on_from_where_it_was(make_optimizer, sets_to_none):
    def trainer(model):
        optimizer = make_optimizer(model.parameters())

        def step(x):
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad(sets_to_none)
            return loss.detach()

        return step

    ours = Towers(dropout=0.5).cuda()
    theirs = copy.deepcopy(ours)
    batches = [batch() for _ in range(5)]
    random_state = torch.cuda.get_rng_state()
    fast = graph(trainer(ours), batches[0], copy_outputs=True)
    assert fast.account.changed, fast.account
    assert torch.equal(torch.cuda.get_rng_state(), random_state)
    assert same(ours.state_dict().values(), theirs.state_dict().values())

    losses = [fast(x) for x in batches]
    torch.cuda.set_rng_state(random_state)
    assert same(losses, map(trainer(theirs), batches))
    assert same(ours.state_dict().values(), theirs.state_dict().values())


def test_dropout_and_an_own_generator_draw_afresh():
    generator = torch.Generator("cuda").manual_seed(1)

    def step(x):
        return nn.functional.dropout(x), torch.rand(99, device="cuda", generator=generator)

    x = torch.ones(999, device="cuda")
    fast = graph(step, x, copy_outputs=True)
    first, second = fast(x), fast(x)
    assert not torch.equal(first[0], second[0])
    generator.manual_seed(1)
    assert same([first[1], second[1]], [step(x)[1], step(x)[1]])


def test_sums_in_a_changing_order_are_compared_within_their_spread():
    places = torch.randint(4, (1 << 16,), device="cuda")

    def step(x):
        return [x.new_zeros(4).index_add_(0, places, x * scale) for scale in range(1, 9)]

    x = torch.rand(1 << 16, device="cuda")
    fast = graph(step, x)
    assert "within that spread" in str(fast.account)
    assert "verification" not in fast.account.reason
    torch.testing.assert_close(fast(x), step(x), rtol=1e-3, atol=0)


def test_arguments_may_be_nested_named_and_written():
    def step(pair, *, scale, total):
        total += pair["a"][0].sin() * scale
        return {"cosine": pair["b"].cos()}

    a, b, total = batch(), batch(), batch()
    fast = graph(step, {"a": [a], "b": b}, kwargs={"scale": 2, "total": total})
    wanted = total + b.sin() * 2
    assert torch.equal(fast({"a": [b], "b": a}, total=total, scale=2)["cosine"], a.cos())
    assert torch.equal(total, wanted)


def test_a_chain_stays_a_plain_graph_and_holds_nothing():
    fast = graph(lambda x: x.sin().cos().exp(), batch())
    assert not fast.account.changed
    assert fast.account.extra_mib == 0
    x = batch()
    assert torch.equal(fast(x), x.sin().cos().exp())


def test_the_budget_bounds_the_memory_and_all_of_it_comes_back():
    def step(x):
        return torch.stack([(x * scale).sin().sum() for scale in range(40)])

    def reserved_mib():
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved() >> 20

    x = torch.randn(1 << 20, device="cuda")
    graph(step, x)
    before = reserved_mib()
    fast = graph(step, x, memory_budget_mib=100)
    assert 0 < fast.account.extra_mib <= 100, fast.account
    assert torch.equal(fast(x), step(x))
    del fast
    assert reserved_mib() == before


def test_products_that_need_a_workspace_overlap_with_the_right_results():
    weights = torch.randn(12, 1 << 15, 16, device="cuda")

    def step(x):
        return torch.stack([x @ weight for weight in weights])

    inputs = torch.randn(50, 16, 1 << 15, device="cuda")
    fast = graph(step, inputs[0])
    assert fast.account.changed, fast.account
    assert all(torch.equal(fast(x), step(x)) for x in inputs)


def test_a_custom_operator_may_draw_random_numbers_and_share_its_inputs():
    @torch.library.custom_op("tests::noisy", mutates_args=())
    def noisy(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x + y * torch.rand_like(x)

    x = batch()
    fast = graph(noisy, x, x)
    torch.manual_seed(1)
    wanted = noisy(x, x)
    torch.manual_seed(1)
    assert torch.equal(fast(x, x), wanted)


def test_a_step_may_use_streams_and_autocast():
    side, weight = torch.cuda.Stream(), nn.Parameter(torch.randn(32, 32, device="cuda"))

    def step(x):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            other = x.sin().cos()
        product = (x @ weight).tanh()
        torch.cuda.current_stream().wait_stream(side)
        return product + other

    x = batch()
    with torch.autocast("cuda"):
        fast = graph(step, x)
    weight.data.mul_(0.5)
    with torch.autocast("cuda"):
        assert torch.equal(fast(x), step(x))


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_branches.py"))
    assert "Verified" in capsys.readouterr().out
