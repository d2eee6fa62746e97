"""The bytes of a file, a pipe or standard input, unpacked, and the name of their format."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.limits import check_unpacked_size

BLOCK_BYTES = 2**22
DAMAGED = EOFError, OSError, zlib.error, lzma.LZMAError, BadZipFile, NotImplementedError

_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
# If plain cells follow the markup in the first line, then that is a cell too.
_NO_CELLS = rb"(?:\xef\xbb\xbf|\xff\xfe)?(?!.*[]}>][\t,;|][^][{}<>\n]*[^][{}<>\s,]\r?\n)"
# How each format starts. Any other file is taken for delimited text.
_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",
    "Feather": rb"ARROW1\0",
    # One object above lines of another kind is a title.
    "JSON Lines": _NO_CELLS
    + rb'(?:[\s\0]|(?:#|//|```).*)*+\{[ \0]*["}].*+(?s:[\s\0]*\Z|.*\n[ \0]*\{)',
}
_LOGS = {"Inspect's JSON": rb'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":'}
_NOT_READ = {
    "one JSON document": _NO_CELLS + rb"\s*(?:\[\s*[\[{]|\{\s*\n)",
    "ARFF": _NO_CELLS + rb"(?:\s|%.*)*+(?i:@relation)\s",
    "HTML or XML": _NO_CELLS + rb"\s*<(?i:!doctype|!--|\?xml|html|head|meta|div|table)",
    "a Stata file": rb"<stata_dta>|[f-s][\x01\x02]\x01[\0\x01]",
    "a SAS or SPSS file": rb"\0{12}\xc2\xea|HEADER RECORD\*{7}|\$FL[23]@",
    "an R data file": rb"RD[XA]\d\n[XA]\n|X\n\0\0",
    "an HDF5, MATLAB or NumPy file": rb"\x89HDF|MATLAB \d\.\d MAT|\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "an SQLite database": rb"SQLite format 3\0",
    "Avro, ORC, an Arrow stream or Feather 1": rb"Obj\x01|ORC\n?[\0-\x08\x0e-\x1f]|\xff{4}|FEA1\0",
    "a tar, 7z, RAR or Zstandard archive": rb"(?s).{257}ustar *\0|7z\xbc|Rar!\x1a|\(\xb5/\xfd",
    "a PDF": rb"%PDF-",
}


class _Rewindable(io.RawIOBase):
    """A stream that can be read again. What has been read so far is kept in the file `copy`."""

    def __init__(self, stream: Any, name: object, stack: ExitStack) -> None:
        self._stream, self._name = stream, name
        self.copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def readable(self) -> bool:
        return True

    seekable = readable

    def readinto(self, buffer: Any) -> int:
        if not (n_bytes := self.copy.readinto(buffer)):
            n_bytes = self.copy.write(memoryview(buffer)[: self._stream.readinto(buffer)])
            check_unpacked_size(self._name, self.copy.tell())
        return int(n_bytes)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self.read(BLOCK_BYTES):
            pass
        return int(self.copy.seek(offset, whence))


def open_bytes(path: Path, name: object, stack: ExitStack) -> Any:
    """Return a file that can be read more than once. The path - is standard input."""
    if str(path) == "-" and not sys.stdin.isatty():
        stream = sys.stdin.buffer
    elif path.is_file():
        return stack.enter_context(path.open("rb"))
    elif path.is_fifo():
        stream = stack.enter_context(path.open("rb"))
    else:
        problem = "is no file or pipe" if path.exists() or str(path) == "-" else "does not exist"
        raise InputError(f"{name} {problem}. Give the path of a table, or pipe one into ermlab.")
    return io.BufferedReader(_Rewindable(stream, name, stack))


def unpack(file: Any, name: object, stack: ExitStack) -> tuple[Any, str]:
    """Return the content of a file that may be compressed, and its format."""
    for _ in range(3):  # A workbook, which is a zip archive, may lie in another.
        start = file.read(BLOCK_BYTES)
        file.seek(0)
        found = (
            form for form, mark in (_LOGS | _NOT_READ | _READ).items() if re.match(mark, start)
        )
        if (form := next(found, "text")) in _NOT_READ:
            raise InputError(
                f"{name} is {form}, which ermlab does not read. Save the table as CSV, Parquet or "
                "JSON Lines."
            )
        if form in _UNPACKERS:
            file = stack.enter_context(_UNPACKERS[form](file))
            continue
        if form != "zip":
            return file, form
        archive = stack.enter_context(ZipFile(file := on_disk(file, name, stack)))
        check_unpacked_size(name, sum(part.file_size for part in archive.infolist()))
        parts = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", n)]
        if {"[Content_Types].xml", "content.xml"}.intersection(parts):
            return file, "workbook"
        if {"_journal/start.json", "header.json"}.intersection(parts) and parts[1:]:
            return file, "Inspect's archive"
        if len(parts) != 1 or archive.getinfo(parts[0]).flag_bits & 1:
            raise InputError(
                f"A zip archive must hold one table, without a password; {name} holds "
                f"{text.listed(parts) or 'none'}. Unpack it."
            )
        file = stack.enter_context(archive.open(parts[0]))
    raise InputError(f"{name} is an archive within archives. Unpack it.")


def on_disk(file: Any, name: object, stack: ExitStack) -> Any:
    """Return content as a file of the system, for libraries that jump about in it."""
    file.seek(0)
    if isinstance(getattr(file, "raw", None), io.FileIO):
        return file
    (stream := _Rewindable(file, name, stack)).seek(0, io.SEEK_END)
    stream.seek(0)
    return stream.copy
