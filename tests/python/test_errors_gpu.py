"""What a graph cannot do gets an exception that names the cause, and PyTorch stays usable."""

import itertools

import fatkernel
import fatkernel.torch
import pytest
import torch
from fatkernel.torch import CaptureError

pytestmark = pytest.mark.gpu

ON_CPU = torch.ones(8)
RUNS = itertools.count()


def waits(x):
    torch.cuda.synchronize()
    return x


def hides_the_wait(x):
    try:
        x.sum().item()
    except RuntimeError:
        return x


def forks(x):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        return x.sin()


class Carries:
    last = 0

    def __call__(self, x):
        self.last = self.last + x
        return self.last


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda x: x * x.sum().item(), CaptureError, "aten::_local_scalar_dense"),
        (lambda x: x[x > 0], CaptureError, "aten::index"),
        (lambda x: x.nonzero(), CaptureError, "aten::nonzero"),
        (waits, CaptureError, "the step cannot be captured"),
        (hides_the_wait, CaptureError, "spoiled the capture"),
        (forks, CaptureError, "work on another stream"),
        (lambda x: x.cpu(), CaptureError, "aten::_to_copy"),
        (lambda x: x.to("cpu", non_blocking=True), CaptureError, "aten::_to_copy"),
        (lambda x: x + torch.tensor([1.0], device="cuda"), CaptureError, "cannot be captured"),
        (lambda x: x + ON_CPU.cuda(), CaptureError, "`self` of aten::_to_copy is a CPU tensor"),
        (lambda x: x * torch.rand(()), CaptureError, "aten::rand draws"),
        (Carries(), CaptureError, "previous run made, with aten::add"),
        (lambda x: x.sin() if next(RUNS) % 2 else x.cos(), CaptureError, "other work each time"),
        (lambda x: x.new_zeros(1 << 42), torch.OutOfMemoryError, "aten::new_zeros ran out"),
        (lambda x: x.no_such_thing, AttributeError, "no_such_thing"),
    ],
)
def test_a_step_is_refused_and_its_state_restored(step, error, words):
    count, x = torch.zeros((), device="cuda"), torch.randn(8, device="cuda")
    with pytest.raises(error, match=words):
        fatkernel.torch.graph(lambda x: (count.add_(1), torch.rand_like(x), step(x)), x)
    assert count.item() == 0
    assert not torch.equal(torch.rand_like(x), torch.rand_like(x))
    assert torch.equal(fatkernel.torch.graph(torch.sin, x, tune_seconds=0.01)(x), x.sin())


def test_cudnns_recurrent_dropout_is_refused_with_a_way_round():
    model, x = torch.nn.GRU(8, 8, 2, dropout=0.5).cuda(), torch.randn(4, 2, 8, device="cuda")
    with pytest.raises(CaptureError, match="recurrent layer with dropout"):
        fatkernel.torch.graph(model, x)
    with torch.backends.cudnn.flags(enabled=False):
        fast = fatkernel.torch.graph(model, x, tune_seconds=0.01)
        torch.manual_seed(1)
        wanted = model(x)[0]
    torch.manual_seed(1)
    assert torch.equal(fast(x)[0], wanted)


def test_a_call_must_be_like_the_examples():
    model, x = torch.nn.Linear(8, 8).cuda(), torch.randn(2, 8, device="cuda")
    with pytest.raises(fatkernel.InputError, match="argument 0 is a CPU tensor"):
        fatkernel.torch.graph(model, x.cpu())
    fast = fatkernel.torch.graph(model, x, tune_seconds=0.01)
    with pytest.raises(fatkernel.InputError, match=r"argument 0 .* \(1, 8\) .* \(2, 8\)"):
        fast(x[:1])
    assert torch.equal(fast(x), model(x))
    model.eval()
    with pytest.raises(fatkernel.InputError, match="eval"):
        fast(x)


@pytest.mark.filterwarnings("ignore:The AccumulateGrad")
def test_a_loss_left_from_an_eager_step_is_blamed():
    model, x = torch.nn.Linear(8, 8).cuda(), torch.ones(8, device="cuda")

    def step(x):
        model.zero_grad()
        loss = model(x).sum()
        loss.backward()
        return loss

    loss = step(x)
    with pytest.raises(CaptureError, match="such as a loss; delete or detach"):
        fatkernel.torch.graph(step, x, tune_seconds=0.1)
    loss = loss.detach()
    assert fatkernel.torch.graph(step, x, tune_seconds=0.1)(x) == loss
