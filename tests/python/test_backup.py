"""The backup before trial runs never takes the memory that the host needs. On the CPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from fatkernel.torch import CaptureError, _backup
from fatkernel.torch._host_memory import available_bytes
from fatkernel.torch._threads import OtherThreads

MACHINE = {"proc/meminfo": "MemTotal:  900 kB\nMemAvailable:  100 kB\nHugePages_Total:  0\n"}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({}, 102_400),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 102_400),
        (
            {
                "proc/self/cgroup": "0::/job/step\n",
                "sys/fs/cgroup/job/step/memory.max": "max\n",
                "sys/fs/cgroup/job/memory.max": "5000\n",
                "sys/fs/cgroup/job/memory.stat": "anon 1000\nfile 3000\nshmem 200\n",
            },
            3800,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:hugetlb,memory:/docker/a\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
                "sys/fs/cgroup/memory/memory.stat": "total_cache 3000\ntotal_rss 700\n",
            },
            4300,
        ),
    ],
    ids=["no cgroup", "no limit", "a batch job", "a container on version 1"],
)
def test_the_tightest_limit_counts(tmp_path, files, wanted):
    for name, text in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == wanted


@pytest.fixture
def blocks(monkeypatch):
    monkeypatch.setattr(_backup, "PIECE_BYTES", 16)
    return {(0, size): torch.arange(size, dtype=torch.uint8) for size in (0, 3, 16, 81)}


def test_every_block_is_copied_whole(blocks):
    copies = _backup.back_up(blocks)
    for block in blocks.values():
        block.zero_()
    assert [copy.tolist() for copy in copies.values()] == [list(range(n)) for _, n in blocks]


@pytest.mark.parametrize("readings", [[199], [200, 150, 99]], ids=["at once", "by other ranks"])
def test_it_stops_at_half_of_the_memory(blocks, monkeypatch, readings):
    monkeypatch.setattr(_backup, "available_bytes", iter(readings).__next__)
    with pytest.raises(CaptureError, match="backup=False"):
        _backup.back_up(blocks)


def test_only_threads_that_run_count_as_at_work(monkeypatch):
    with ThreadPoolExecutor(1) as pool:
        threads = [threading.current_thread(), pool.submit(threading.current_thread).result()]
        monkeypatch.setattr(threading, "enumerate", lambda: threads)
        for _ in range(100):  # The worker takes a moment to fall asleep.
            others = OtherThreads()
            time.sleep(0.02)
            if is_idle := not others.have_run():
                break
        assert is_idle
        pool.submit(sum, range(1_000_000)).result()
        assert others.have_run()
        assert others.exist()
        threads.pop()
        assert not others.exist()
