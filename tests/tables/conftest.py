import pytest

from toolkiln.tables.reading import read_table
from toolkiln.tools.data import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file and reads it back."""

    def saved_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return saved_and_read
