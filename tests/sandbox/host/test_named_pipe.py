"""Docker's own class for a named pipe, over a mock of the Windows calls that it makes."""

import importlib.util
import struct
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import docker
from toolkiln.errors import SandboxError
from toolkiln.sandbox.host.containers.container import Container, ContainerSpec
from toolkiln.sandbox.host.containers.image import connect


@pytest.fixture
def windows(monkeypatch):
    calls = MagicMock()
    for name in ("pywintypes", "win32api", "win32event", "win32file", "win32pipe"):
        monkeypatch.setitem(sys.modules, name, calls)
    return calls


@pytest.fixture
def container(windows):
    source = Path(docker.__file__).parent / "transport" / "npipesocket.py"
    spec = importlib.util.spec_from_file_location("npipesocket", source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    api = MagicMock()
    api.attach_socket.return_value = module.NpipeSocket(windows.handle)
    return Container(api, ContainerSpec("image", (), 1, 1))


def test_a_pipe_can_be_closed_twice(container, windows):
    """A cancelled start disconnects and then removes, and so do the launcher and its listening thread."""
    container.disconnect()
    windows.handle.Close.assert_called()
    container.remove()
    container.remove()
    with pytest.raises(EOFError):
        container.read(1)
    with pytest.raises(OSError, match="closed"):
        container.write(b"late")


def test_each_read_waits_for_an_event_of_its_own(container, windows):
    """On a handle that is open for overlapped use, ReadFile needs an OVERLAPPED to tell when it is done."""
    parts = [struct.pack("!BxxxI", 1, 5), b"hello"]

    def read_file(handle, buffer, overlapped):
        part = parts.pop(0)
        buffer[: len(part)] = part
        windows.GetOverlappedResult.return_value = len(part)
        return 0, buffer

    windows.ReadFile = read_file
    assert container.read(100) == b"hello"


def test_windows_containers_are_refused_with_the_fix(monkeypatch):
    client = MagicMock()
    client.api.version.return_value = {"Os": "windows"}
    monkeypatch.setattr(docker, "from_env", lambda **options: client)
    with pytest.raises(SandboxError, match="Switch it to Linux containers"):
        connect()
