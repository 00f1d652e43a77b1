import gzip

import pytest


@pytest.fixture
def write(tmp_path):
    """Save text exactly as given, gzipped if the name says so, and return the path."""

    def save(text, name="table.csv", encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return save
