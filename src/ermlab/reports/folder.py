"""A folder that holds one whole run, beside whatever else the user keeps there.

A file counts as ermlab's by its content, and never by its name alone. A page, Markdown and XML end
in a comment with their own checksum, and the JSON has the hash of each network.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ermlab.core.errors import InputError
from ermlab.core.exclusive import exclusive
from ermlab.core.files import PathLike, check_folder, file_sha256, is_same_file, write_files

if TYPE_CHECKING:
    from ermlab.reports.results import Result

NETWORKS = [f"{twin}.safetensors" for twin in ("good", "bad", "good_boosted", "bad_boosted")]
STEMS = {"audit": "report", "certify": "certificate", "rank": "ranking"}  # By command.
_SIGNATURE = b"<!-- ermlab "


def file_names(stem: str) -> list[str]:
    """Return what every run writes, where `stem` is one of the `STEMS`."""
    return [f"{stem}.html", f"{stem}.md", "junit.xml", f"{stem}.json"]


def save_run(result: "Result", folder: PathLike, files: Mapping[str, bytes]) -> None:
    """Put a run's files in the place of any earlier run's: all of them in full, or none."""
    folder = Path(folder).expanduser()
    check_run(folder, files, result.input_files)
    # Networks come last and go first, so that even a killed run leaves none without its JSON.
    names = sorted(files, key=lambda name: (name in NETWORKS, name.endswith(".json")))
    signed = {name: _signed(files[name]) if _is_markup(name) else files[name] for name in names}
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder):
        write_files(folder, signed, removing=_earlier_run(folder))


def check_run(folder: Path, names: Collection[str], inputs: Iterable[Path]) -> None:
    """Refuse a run that would cost an input or a file of the user's, if it wrote these `names`."""
    check_folder(folder)
    earlier, taken = [], []
    if folder.is_dir():
        with exclusive(folder):
            earlier = _earlier_run(folder)
            taken = [n for n in names if n not in earlier and (folder / n).is_file()]
    for source in inputs:
        if any(is_same_file(source, folder / name) for name in (*names, *earlier)):
            raise InputError(
                f"The output must not replace an input; {source} is one, and a run in {folder} "
                "would replace or remove it. Choose another folder, or move the file."
            )
    if taken:
        raise InputError(
            f"A run replaces only what an earlier run wrote; {folder / taken[0]} is something "
            "else, or was edited. Move it, or choose another folder."
        )


def remove_run(folder: Path, keeping: Collection[Path] = ()) -> None:
    """Remove an earlier run's files, except any that are among `keeping`."""
    if not folder.is_dir():
        return
    with exclusive(folder):
        for name in _earlier_run(folder):
            if not any(is_same_file(source, folder / name) for source in keeping):
                (folder / name).unlink()


def _earlier_run(folder: Path) -> list[str]:
    """Return the names of the files that ermlab's reports wrote, with the networks first."""
    names = []
    for stem in STEMS.values():
        if (document := _read_document(folder / f"{stem}.json")) is not None:
            names += [name for name in NETWORKS if _is_listed(folder / name, document)]
            names.append(f"{stem}.json")
            if "record" not in document and (folder / f"{stem}.html").is_file():
                names.append(f"{stem}.html")  # Earlier releases signed no page.
    pages = (name for stem in STEMS.values() for name in file_names(stem) if _is_markup(name))
    return list(dict.fromkeys([*names, *(name for name in pages if _is_signed(folder / name))]))


def _read_document(path: Path) -> dict[str, Any] | None:
    """Return the JSON of an audit or a sign-off, if that is what the file holds."""
    try:
        found = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return None
    if not isinstance(found, dict) or not {"schema_version", "version"} <= found.keys():
        return None
    return found if str(found.get("command")).startswith("ermlab") else None


def _is_listed(network: Path, document: dict[str, Any]) -> bool:
    if not network.is_file():
        return False
    if "record" in document:
        return bool(document["record"]["networks"].get(network.name) == file_sha256(network))
    # Earlier releases kept no hash, and wrote the networks before the JSON.
    is_older = network.stat().st_mtime <= network.with_name("report.json").stat().st_mtime
    return is_older and network.stem in (document.get("networks") or ())


def _is_markup(name: str) -> bool:
    return name.endswith((".html", ".md", ".xml"))


def _signed(content: bytes) -> bytes:
    """The checksum ignores white space, since git and editors change the ends of lines."""
    checksum = hashlib.sha256(b"".join(content.split())).hexdigest()[:16]
    return b"%s\n\n%s%s -->\n" % (content.rstrip(), _SIGNATURE, checksum.encode())


def _is_signed(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return _signed(content.rpartition(_SIGNATURE)[0]).split() == content.split()
