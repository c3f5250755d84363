"""optimize and compare, on graphs from CuPy and cuda.core."""

import threading
import time

import fatkernel
import pytest

pytestmark = pytest.mark.gpu

SOURCE = 'extern "C" __global__ void up(float* x, float by) { x[threadIdx.x] += by; }'


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def capture(cupy, queue):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        queue()
        return stream.end_capture()


@pytest.fixture
def rows(cupy, tmp_path):
    """An array, the PTX of a kernel, and a way to capture a launch of it on each row."""
    code = cupy.cuda.nvrtc.createProgram(SOURCE, "up.cu", [], [])
    cupy.cuda.nvrtc.compileProgram(code, [f"-arch=compute_{cupy.cuda.Device().compute_capability}"])
    ptx = tmp_path / "up.ptx"
    ptx.write_bytes(cupy.cuda.nvrtc.getPTX(code))
    kernel = cupy.RawModule(path=str(ptx)).get_function("up")
    array = cupy.zeros((32, 64), "f")
    cupy.cuda.Device().synchronize()

    def adding(by):
        return capture(
            cupy, lambda: [kernel((1,), (64,), (row, cupy.float32(by))) for row in array]
        )

    return array, ptx, adding


@pytest.mark.parametrize("as_handle", [False, True])
def test_cupys_launches_are_fused_launched_and_updated(cupy, rows, as_handle):
    array, ptx, adding = rows
    graph = adding(1)
    faster = fatkernel.optimize(graph.graph if as_handle else graph, ptx_files=[ptx])
    assert (faster.account.nodes_before, faster.account.nodes_after) == (32, 1), faster.account
    stream = cupy.cuda.Stream()
    faster.launch(stream)
    faster.update(adding(10))
    faster.launch(stream.ptr)
    stream.synchronize()
    assert (array == 11).all()
    with pytest.raises(fatkernel.UnsupportedError, match="cannot be updated"):
        faster.update(capture(cupy, lambda: array.fill(0)))


def test_compare_restores_the_buffers_and_lets_other_threads_run(rows, monkeypatch):
    monkeypatch.setenv("FATKERNEL_SET_UPS", "1")
    array, ptx, adding = rows
    graph, ticks, done = adding(1), [], threading.Event()

    def tick():
        while not done.wait(0.005):
            ticks.append(time.monotonic())

    thread = threading.Thread(target=tick)
    thread.start()
    try:
        result = fatkernel.compare(graph, buffers=[array], ptx_files=[ptx], tune_seconds=0.2)
    finally:
        done.set()
        thread.join()
    assert result["auto"].status == result["original"].status == "ok", result
    assert not array.any()
    assert len(ticks) > 10


def test_a_builder_of_cuda_core_is_optimized(cupy):
    core = pytest.importorskip("cuda.core")
    device = core.Device()
    device.set_current()
    options = core.ProgramOptions(arch=f"compute_{device.arch}")
    ptx = core.Program(SOURCE, "c++", options).compile("ptx")
    kernel, array = ptx.get_kernel("up"), cupy.zeros((32, 64), "f")
    device.sync()
    builder = device.create_graph_builder().begin_building()
    for row in array:
        config = core.LaunchConfig(grid=1, block=64)
        core.launch(builder, config, kernel, row.data.ptr, cupy.float32(2))
    builder.end_building()
    with pytest.raises(TypeError, match="pass the GraphBuilder"):
        fatkernel.optimize(builder.complete())
    faster = fatkernel.optimize(builder, ptx_texts=[bytes(ptx.code).rstrip(b"\0").decode()])
    assert faster.account.changed, faster.account
    faster.launch(device.create_stream())
    device.sync()
    assert (array == 2).all()
