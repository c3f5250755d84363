"""Launches that no operator makes are captured with their state, or refused."""

import contextlib
import ctypes
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import fatkernel.torch
import pytest
import torch

pytestmark = pytest.mark.gpu


def graph(step, *examples, **options):
    return fatkernel.torch.graph(step, *examples, tune_seconds=0.2, **options)


def batch():
    return torch.randn(16, 32, device="cuda")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def raw_launch(cupy):
    """Makes a kernel that PyTorch knows nothing of, with a thread for each element."""

    def make(parameters, body):
        kernel = cupy.RawKernel(f'extern "C" __global__ void up({parameters}) {{ {body}; }}', "up")

        def launch(*tensors, stream=None):
            stream = stream or cupy.cuda.Stream.from_external(torch.cuda.current_stream())
            addresses = tuple(tensor.data_ptr() for tensor in tensors)
            kernel((1,), (tensors[0].numel(),), addresses, stream=stream)

        return launch

    return make


@pytest.fixture
def add_one(raw_launch):
    return raw_launch("float* x", "x[threadIdx.x] += 1")


def test_a_raw_launch_keeps_all_its_edges(add_one):
    def step(x):
        parts = [x.sin().cos() * scale for scale in range(8)]
        add_one(parts[-1])
        return [part.exp().log() for part in parts]

    fast = graph(step, batch())
    assert "Kept all the edges of 1 up" in str(fast.account)
    for x in (batch() for _ in range(200)):
        assert torch.equal(torch.stack(fast(x)), torch.stack(step(x)))


def test_state_that_a_raw_launch_changes_must_be_listed(add_one):
    count = torch.zeros(4, device="cuda")

    def step(x):
        add_one(count)
        return x * 2

    fast = graph(step, batch(), state=[count])
    fast(batch())
    assert count.tolist() == [1] * 4
    with pytest.raises(fatkernel.torch.CaptureError, match="list that tensor in `state`"):
        graph(step, batch())
    assert count.tolist() == [1] * 4


@pytest.mark.parametrize("ranks", [1, 2])
def test_unlisted_state_is_restored_however_large(add_one, monkeypatch, ranks):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: ranks)
    large = torch.full((3 << 27,), 7.0, device="cuda")
    tail = large[-4:]

    def step(x):
        add_one(tail)
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match=r"list that tensor in `state`$"):
        graph(step, batch())
    assert tail.tolist() == [7] * 4


def test_without_room_for_a_backup_nothing_runs(add_one, monkeypatch):
    monkeypatch.setattr("fatkernel.torch._backup.available_bytes", lambda: 16)
    count, runs = torch.zeros(4, device="cuda"), []

    def step(x):
        runs.append(add_one(count))
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match="pass backup=False"):
        graph(step, batch())
    assert not runs
    graph(step, batch(), state=[count], backup=False)(batch())
    assert count.tolist() == [1] * 4
    with pytest.raises(fatkernel.torch.CaptureError, match="were not undone"):
        graph(step, batch(), backup=False)


def test_the_backend_backs_up_only_for_custom_operators(add_one, monkeypatch):
    count = torch.zeros(4, device="cuda")

    @torch.library.custom_op("tests::counted", mutates_args=())
    def counted(x: torch.Tensor) -> torch.Tensor:
        add_one(count)
        return x + 1

    counted.register_fake(torch.empty_like)
    backend = {"backend": "fatkernel", "options": {"tune_seconds": 0.1}}
    with pytest.raises(fatkernel.torch.CaptureError, match=r"list that tensor in `state`$"):
        torch.compile(lambda x: counted(x).sin(), **backend)(batch())
    assert count.tolist() == [0] * 4
    monkeypatch.setattr("fatkernel.torch._backup.available_bytes", lambda: 16)
    x = batch()
    assert torch.equal(torch.compile(lambda x: x * 2, **backend)(x), x * 2)
    torch.compile(lambda x: counted(x).cos(), **backend)(x)  # It runs without a graph.
    assert count.tolist() == [1] * 4
    monkeypatch.undo()
    monkeypatch.setattr("fatkernel.torch._backend.has_peers", lambda: True)
    torch.compile(lambda x: counted(x).tan(), **backend)(x)
    assert count.tolist() == [2] * 4


def test_unlisted_state_is_restored_after_another_error(add_one, monkeypatch):
    monkeypatch.setattr("fatkernel.torch._threads._cpu_nanoseconds", dict)
    count = torch.zeros(4, device="cuda")
    with pytest.raises(fatkernel.torch.CaptureError, match="_local_scalar_dense"):
        graph(lambda x: (add_one(count), x.sum().item()), batch())
    assert count.tolist() == [0] * 4


def test_what_a_raw_launch_overwrites_is_restored_and_its_cache_is_kept(raw_launch):
    put = raw_launch("float* to, float* from", "to[threadIdx.x] = from[threadIdx.x] + 1")
    slot, cache, out = (torch.full((4,), 7.0, device="cuda") for _ in range(3))
    is_filled = []

    def step(x):
        if not is_filled:
            is_filled.append(put(cache, x))
        put(slot, x)
        put(out, cache)
        return x * 2

    fast = graph(step, torch.zeros(4, device="cuda"))
    assert [one[0].item() for one in (slot, cache, out)] == [7, 1, 7]
    fast(torch.full((4,), 4.0, device="cuda"))
    assert [one[0].item() for one in (slot, cache, out)] == [5, 1, 2]


@pytest.mark.parametrize("is_set_up", [False, True])
def test_a_raw_launch_before_an_operators_write_is_undone_unless_it_sets_up(add_one, is_set_up):
    count, launches = torch.full((4,), 7.0, device="cuda"), []

    def step(x):
        if not (is_set_up and launches):
            launches.append(add_one(count))
        count.mul_(2)
        return x * 2

    fast = graph(step, batch())
    assert count.tolist() == [8 if is_set_up else 7] * 4
    fast(batch())
    assert count.tolist() == [16] * 4


def test_large_state_that_the_first_run_makes_is_no_workspace(add_one):
    made = []

    def step(x):
        if not made:
            made.append(torch.zeros(1 << 20, device="cuda")[:4])
        add_one(made[0])
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match="run the step once before"):
        graph(step, batch())


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_launch_on_the_default_stream_is_refused(cupy, is_checked):
    runtime = ctypes.CDLL(f"libcudart.so.{torch.version.cuda.partition('.')[0]}")

    def step(x):
        y = x * 2
        if is_checked:
            cupy.cuda.runtime.memsetAsync(y.data_ptr(), 0, 4, 0)
        else:
            runtime.cudaMemsetAsync(ctypes.c_void_p(y.data_ptr()), 0, ctypes.c_size_t(4), None)
        return y

    x = batch()
    with pytest.raises(fatkernel.torch.CaptureError, match="uses the default stream"):
        graph(step, x)
    assert torch.equal(graph(torch.sin, x)(x), x.sin())


@pytest.fixture(params=[False, True], ids=["alone", "beside_threads"])
def other_threads(request, monkeypatch):
    for question in ("exist", "have_run"):
        monkeypatch.setattr(
            f"fatkernel.torch._threads.OtherThreads.{question}", lambda _: request.param
        )
    return request.param


@pytest.mark.parametrize("kind", ["legacy", "per_thread", "own"])
@pytest.mark.parametrize("work", ["kernel", "memset", "download"])
def test_work_outside_the_capture_is_refused(cupy, add_one, other_threads, kind, work):
    streams = {"legacy": cupy.cuda.Stream.null, "per_thread": cupy.cuda.Stream.ptds}
    stream, runtime = streams.get(kind) or cupy.cuda.Stream(), cupy.cuda.runtime
    weights, pageable = torch.full((32,), 7.0, device="cuda"), torch.empty(32)

    def step(x):
        if work == "kernel":
            add_one(weights, stream=stream)
        elif work == "memset":
            runtime.memsetAsync(weights.data_ptr(), 0, 128, stream.ptr)
        else:  # It waits for the GPU.
            addresses = pageable.data_ptr(), weights.data_ptr()
            runtime.memcpyAsync(*addresses, 128, runtime.memcpyDeviceToHost, stream.ptr)
        return x + weights

    x = batch()
    with pytest.raises(fatkernel.torch.CaptureError, match=r"torch\.cuda\.current_stream"):
        graph(step, x, state=[weights] if other_threads else [])
    assert weights.tolist() == [7] * 32
    assert torch.equal(graph(torch.sin, x)(x), x.sin())


def test_an_operator_on_a_stream_outside_the_capture_is_refused(other_threads):
    count, side = torch.zeros((), device="cuda"), torch.cuda.Stream()

    def step(x):
        with torch.cuda.stream(side):
            count.add_(1)
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match="not part of the capture"):
        graph(step, batch())
    assert count.item() == 0


@pytest.mark.parametrize("priority", [0, -1])
def test_a_raw_launch_on_pytorchs_side_stream_is_refused(add_one, other_threads, priority):
    count, side = torch.zeros(4, device="cuda"), torch.cuda.Stream(priority=priority)

    def step(x):
        with torch.cuda.stream(side):
            add_one(count)
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match="not part of the capture"):
        graph(step, batch(), state=[count] if other_threads else [])
    assert count.tolist() == [0] * 4


def test_the_backend_runs_a_launch_on_the_default_stream_without_a_graph(cupy, add_one):
    @torch.library.custom_op("tests::on_default_stream", mutates_args=())
    def on_default_stream(x: torch.Tensor) -> torch.Tensor:
        y = x.clone()
        add_one(y, stream=cupy.cuda.Stream.null)
        return y

    on_default_stream.register_fake(torch.empty_like)
    compiled = torch.compile(lambda x: on_default_stream(x) * 2, backend="fatkernel")
    assert all(torch.equal(compiled(x), (x + 1) * 2) for x in (batch(), batch()))


def test_another_thread_may_use_the_default_stream_now_and_then():
    count, runs = torch.zeros((), device="cuda"), []

    def step(x):
        if torch.cuda.is_current_stream_capturing() and len(runs) < 2:
            runs.append(pool.submit(count.add_, 1).result())
        return x * 2

    x = batch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(count.add_, 1).result()
        assert torch.equal(graph(step, x)(x), x * 2)
    assert count.item() == 3


def test_a_launch_on_a_stream_that_joins_the_capture_is_kept(cupy, add_one):
    side = torch.cuda.Stream()

    def step(x):
        y = x * 2
        side.wait_stream(torch.cuda.current_stream())
        add_one(y, stream=cupy.cuda.Stream.from_external(side))
        torch.cuda.current_stream().wait_stream(side)
        return y.sin()

    fast, x = graph(step, batch()), batch()
    assert torch.equal(fast(x), (x * 2 + 1).sin())


def test_state_in_another_librarys_memory_must_be_listed(cupy, raw_launch):
    count_up = raw_launch("float* x, float* count", "x[threadIdx.x] += ++count[threadIdx.x]")
    array = cupy.zeros((16, 32), "f")
    count = torch.as_tensor(array)

    def step(x):
        parts = [x.sin().cos() * scale for scale in range(8)]
        count_up(parts[0], count)
        return sum(parts)

    x = batch()
    fast = graph(step, x, state=[count])
    assert "verification" not in fast.account.reason
    assert not count.any()
    first = fast(x).clone()
    assert count.eq(1).all()
    count.zero_()
    assert torch.equal(first, step(x))
    with pytest.raises(fatkernel.torch.CaptureError, match="another library's memory"):
        graph(step, x)


def test_another_librarys_scratch_memory_is_no_state(cupy, raw_launch):
    put = raw_launch("float* to, float* from", "to[threadIdx.x] = from[threadIdx.x] + 1")
    array = cupy.zeros((16, 32), "f")
    scratch = torch.as_tensor(array)
    runtime = cupy.cuda.runtime

    def step(x):
        y, stream = torch.empty_like(x), torch.cuda.current_stream().cuda_stream
        put(scratch, x)
        temporary = runtime.mallocAsync(x.nbytes, stream)  # It is not mapped between replays.
        runtime.memcpyAsync(temporary, array.data.ptr, x.nbytes, runtime.memcpyDefault, stream)
        runtime.memcpyAsync(y.data_ptr(), temporary, x.nbytes, runtime.memcpyDefault, stream)
        runtime.freeAsync(temporary, stream)
        return y

    fast, x = graph(step, batch()), batch()
    assert torch.equal(fast(x), x + 1)


def test_state_behind_a_table_of_pointers_must_be_listed(raw_launch):
    count_up = raw_launch("float** table", "*table[threadIdx.x] += 1")
    counts = [torch.zeros((), device="cuda") for _ in range(3)]
    table = torch.tensor([count.data_ptr() for count in counts], device="cuda")

    def step(x, table):
        count_up(table)
        return x * 2

    with pytest.raises(fatkernel.torch.CaptureError, match=r"list that tensor in `state`$"):
        graph(step, batch(), table, state=counts[:2])
    graph(step, batch(), table, state=counts)(batch(), table)
    assert torch.stack(counts).tolist() == [1] * 3


def test_a_library_may_set_its_limit_on_shared_memory_for_each_launch(cupy):
    source = 'extern "C" __global__ void up(float* x) { x[threadIdx.x] += 1; }'
    kernel = cupy.RawKernel(source, "up")

    def step(x):
        y = x * 2
        for size in (8192, 2048):
            kernel.max_dynamic_shared_size_bytes = size
            stream = cupy.cuda.Stream.from_external(torch.cuda.current_stream())
            kernel((1,), (y.numel(),), (y.data_ptr(),), shared_mem=size, stream=stream)
        return y

    result = fatkernel.torch.compare(step, batch(), tune_seconds=0.05)
    statuses = {row.strategy: row.status for row in result.rows}
    assert [statuses[one] for one in ("eager", "serial", "graph", "auto")] == ["ok"] * 4


@pytest.mark.parametrize("fails", [False, True])
def test_a_capture_leaves_another_threads_results(fails):
    count, done, steps = torch.zeros((), dtype=torch.int64, device="cuda"), threading.Event(), []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not done.is_set():
                steps.append(count.add_(1))
                time.sleep(0.0001)

    def step(x):
        time.sleep(0.1)
        return (x + count).sum().item() if fails else x * 2

    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(work)
        try:
            refusal = pytest.raises(fatkernel.torch.CaptureError, match="_local_scalar_dense")
            with refusal if fails else contextlib.nullcontext():
                graph(step, batch())
        finally:
            done.set()
        other.result()
    torch.cuda.synchronize()
    assert count.item() == len(steps)
