"""What the dispatcher's operators are taken to read and write. It runs on the CPU."""

import random

import pytest
import torch
from fatkernel.torch import _spans
from fatkernel.torch._watch import watching
from random_programs import SIDE, RandomProgram
from torch.nn import functional


class Calls(list):
    def before(self, call):
        pass

    def after(self, call):
        self.append(call)


def calls_of(step):
    calls = Calls()
    with watching(calls):
        step()
    return calls


def written(call):
    return [use.argument for use in call.arguments if use.writes]


def bytes_in(spans):
    return {address for span in spans for address in range(*span)}


def random_view(draw):
    shape = [draw.randint(0 if draw.random() < 0.05 else 1, 5) for _ in range(draw.randint(0, 4))]
    strides = [draw.choice([0, 1, 2, 3, 5, 8, 25]) for _ in shape]
    base = torch.arange(500, dtype=torch.int16)
    return base, base.as_strided(shape, strides, draw.randrange(50))


@pytest.mark.parametrize("most_spans", [_spans.MOST_SPANS, 3])
def test_spans_are_a_views_bytes_and_past_the_limit_cover_them(monkeypatch, most_spans):
    monkeypatch.setattr(_spans, "MOST_SPANS", most_spans)
    draw = random.Random(0)
    for _ in range(500):
        base, view = random_view(draw)
        wanted = {
            base.data_ptr() + 2 * at + byte for at in view.flatten().tolist() for byte in (0, 1)
        }
        spans = _spans.tensor_spans(view)
        assert len(spans) <= most_spans
        assert bytes_in(spans) >= wanted


def test_slices_of_columns_do_not_overlap_and_dense_views_are_one_span():
    matrix = torch.zeros(6, 8)
    left, right = (bytes_in(_spans.tensor_spans(half)) for half in matrix.chunk(2, 1))
    assert len(left) == len(right) == 96
    assert not left & right
    for view in (matrix.t(), matrix.view(2, 3, 8).permute(2, 0, 1), matrix.expand(5, 6, 8)):
        assert _spans.tensor_spans(view) == [(matrix.data_ptr(), matrix.data_ptr() + 192)]


def test_schemas_say_what_is_written():
    a, b, c = torch.ones(3, 4)
    in_place, out, each, view, fresh = calls_of(
        lambda: (a.add_(b), torch.mul(a, b, out=c), torch._foreach_add_([a, b], 1), a[1:], a + b)
    )
    assert [written(call) for call in (in_place, out, each)] == [["self"], ["out"], ["self"] * 2]
    assert not any(call.results for call in (in_place, out, each, view))
    assert not written(fresh) and len(fresh.results) == 1


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_writes_its_statistics_though_its_schema_is_silent(mode, training):
    x, mean, variance = torch.randn(4, 3), torch.zeros(3), torch.ones(3)
    with mode():
        calls = calls_of(lambda: functional.batch_norm(x, mean, variance, training=training))
    assert sum(map(written, calls), []) == (["running_mean", "running_var"] if training else [])


def test_only_operators_on_dense_tensors_without_hidden_state_are_vouched_for():
    @torch.library.custom_op("tests::opaque", mutates_args=())
    def opaque(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    x, sparse = torch.eye(3), torch.eye(3).to_sparse()
    for step in (lambda: opaque(x), lambda: sparse @ x, x.to_sparse, lambda: torch.fft.rfft(x)):
        assert not all(call.is_vouched for call in calls_of(step))
    assert all(call.is_vouched for call in calls_of(lambda: (x @ x).relu()))


def test_gradients_that_are_asked_for_apart_are_the_same():
    model = torch.nn.Sequential(
        torch.nn.Conv2d(4, 4, 3), torch.nn.GroupNorm(2, 4), torch.nn.LayerNorm(6)
    )
    x = torch.randn(2, 4, 8, 8, requires_grad=True)
    found = []

    def step():
        found.append(torch.autograd.grad(model(x).sin().sum(), [x, *model.parameters()]))

    step()
    names = [call.base_name for call in calls_of(step)]
    assert names.count("convolution_backward") == names.count("native_layer_norm_backward") == 2
    assert all(map(torch.equal, *found))


class Auditor:
    """Fails if an operator changes a byte of any storage seen so far outside its writes."""

    def __init__(self):
        self.storages, self.changes = set(), 0

    def contents(self):
        return {one: torch.empty(0, dtype=torch.uint8).set_(one).clone() for one in self.storages}

    def before(self, call):
        self.storages |= {use.tensor.untyped_storage() for use in call.arguments}
        self.old = self.contents() if call.arguments else {}

    def after(self, call):
        spans = [span for use in call.uses if use.writes for span in use.spans()]
        for storage, old in self.old.items():
            changed = torch.empty(0, dtype=torch.uint8).set_(storage) != old
            self.changes += bool(changed.any())
            for begin, end in spans:
                if _spans.overlap((begin, end), _spans.storage_span(storage)):
                    changed[begin - storage.data_ptr() : end - storage.data_ptr()] = False
            assert not changed.any(), call.name


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_write_only_what_is_recorded(seed):
    program, auditor = RandomProgram(seed, "cpu", length=12), Auditor()
    with watching(auditor):
        program(torch.randn(SIDE, SIDE))
    assert auditor.changes > 0


def test_a_subclass_is_seen_as_the_operators_that_it_runs():
    from torch.testing._internal.two_tensor import TwoTensor

    pair = TwoTensor(torch.ones(2), torch.ones(2))
    assert [call.name for call in calls_of(pair.sin)] == ["aten::sin"] * 2


def test_the_backend_leaves_cpu_work_to_inductor():
    compiled = torch.compile(lambda x: x @ x, backend="fatkernel", mode="reduce-overhead")
    assert torch.equal(compiled(torch.eye(2) * 3), torch.eye(2) * 9)
