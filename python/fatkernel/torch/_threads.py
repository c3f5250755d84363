"""Tells whether the program's other threads are at work, and so may be using the GPU too."""

import contextlib
import threading
import time


class OtherThreads:
    def __init__(self) -> None:
        self._at_first = _cpu_nanoseconds()

    def exist(self) -> bool:
        return bool(_cpu_nanoseconds())

    def have_run(self) -> bool:
        """Whether any has used the CPU since this was made."""
        return not _cpu_nanoseconds().items() <= self._at_first.items()


def _cpu_nanoseconds() -> dict[int, int]:
    """Python knows a native thread that has called it, such as autograd's, as a dummy."""
    times = {}
    for thread in threading.enumerate():
        is_other = thread is not threading.current_thread()
        if is_other and thread.native_id and not isinstance(thread, threading._DummyThread):
            # Linux's number for a thread's clock. pthread_getcpuclockid may crash if it has ended.
            with contextlib.suppress(OSError):
                times[thread.native_id] = time.clock_gettime_ns(~thread.native_id << 3 | 6)
    return times
