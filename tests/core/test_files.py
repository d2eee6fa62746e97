import os

import pytest

from ermlab.core.files import write_files


def test_a_full_disk_leaves_earlier_output_whole(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": b"old", "b": b"old"})
    synced = []

    def fail_on_second(descriptor):
        if synced:
            raise OSError(28, "No space left on device")
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fail_on_second)
    with pytest.raises(OSError, match="No space"):
        write_files(tmp_path, {"a": b"new", "b": b"new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}
