"""Writing that leaves earlier output whole if it fails."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from ermlab.core.errors import InputError


def check_folder(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"Output goes into a folder, but {existing} is a file. Choose another.")


def write_files(folder: Path, contents: Mapping[str, str]) -> None:
    """Write text files into `folder`. None is replaced until all of them are written in full."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in contents:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder. Move it, or choose another output.")
    with tempfile.TemporaryDirectory(dir=folder, prefix=".ermlab-") as scratch:
        for name, content in contents.items():
            Path(scratch, name).write_text(content, encoding="utf-8", errors="backslashreplace")
        for name in contents:
            Path(scratch, name).replace(folder / name)
