import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text to a file, byte for byte, and returns its path."""

    def save(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save
