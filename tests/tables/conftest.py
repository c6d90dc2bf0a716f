import pytest

from tests.support.tables import load


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file and reads it back."""

    def saved_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(path, **options)

    return saved_and_read
