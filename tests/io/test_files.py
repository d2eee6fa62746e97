from pathlib import Path

import pytest

from ermlab.io.files import write_files


def test_a_full_disk_leaves_earlier_output_whole(tmp_path, monkeypatch):
    write_files(tmp_path, {"a": "old", "b": "old"})
    write = Path.write_text

    def fail_on_second(path, *arguments, **options):
        if path.name == "b":
            raise OSError(28, "No space left on device")
        write(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_text", fail_on_second)
    with pytest.raises(OSError, match="No space"):
        write_files(tmp_path, {"a": "new", "b": "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}
