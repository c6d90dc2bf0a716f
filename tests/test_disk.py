import stat
import sys

import pytest

from toolkiln.disk import replace_file, replacing

posix = pytest.mark.skipif(sys.platform == "win32", reason="file modes")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
def test_a_new_private_file_is_for_its_owner_alone(tmp_path):
    path = tmp_path / "new" / "config.json"
    replace_file(path, b"new", private=True)
    assert (path.read_bytes(), mode(path)) == (b"new", 0o600)


@posix
@pytest.mark.parametrize("private", [False, True])
def test_a_replaced_file_keeps_its_mode(tmp_path, private):
    path = tmp_path / "config.json"
    path.write_bytes(b"old")
    path.chmod(0o640)
    replace_file(path, b"new", private=private)
    assert (path.read_bytes(), mode(path)) == (b"new", 0o640)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "folder" / "config.json"
    replace_file(path, b"old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_bytes(b"half")
        raise OSError("full")
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])
