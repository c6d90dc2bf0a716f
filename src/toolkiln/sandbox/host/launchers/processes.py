"""Watches and ends a worker from outside, on systems where the kernel does not do it for us.

psutil is imported late: Linux needs none of this, and the Docker image does not hold it.
"""

from contextlib import suppress


class MemoryGauge:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._baseline = self._resident()

    def growth(self) -> int:
        return max(0, self._resident() - self._baseline)

    def _resident(self) -> int:
        import psutil

        try:
            return int(psutil.Process(self._pid).memory_info().rss)
        except psutil.Error:
            return 0


def kill_tree(pid: int) -> None:
    """On Windows a virtual environment's python.exe is only the parent of the real interpreter."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()
