"""Write the generated parts of docs/reference.md from the code, or check that they are current."""

import argparse
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import MISSING
from pathlib import Path
from typing import Any

from typer.main import get_command

from ermlab.cli import app
from ermlab.core import limits
from ermlab.core.declaring import Flag, declarations
from ermlab.core.options import flag
from ermlab.reports.json_format import Document
from ermlab.tables.options import ReadOptions
from ermlab.workflows.options import AuditOptions, RankOptions, SignOffOptions

# The commands whose options are declared in a class. The table of options explains each of those.
OPTIONS = {"audit": AuditOptions, "certify": SignOffOptions, "rank": RankOptions}

ROOT = Path(__file__).resolve().parents[1]
PAGE, JSON_KEYS = ROOT / "docs/reference.md", ROOT / ".ci/json_keys.toml"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
READING = declarations(ReadOptions)


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def header(*titles: str) -> list[str]:
    return [row(*titles), "|---" * len(titles) + "|"]


def commands() -> Iterator[str]:
    """Yield a row for each command, with the flags that the tables of options do not give it."""
    yield from header("command", "does", "flags")
    for name, command in get_command(app).commands.items():
        explained = READING | (declarations(OPTIONS[name]) if name in OPTIONS else {})
        arguments = [p.metavar for p in command.params if not p.opts[0].startswith("-")]
        flags = [
            f"`{spelling}`"
            for p in command.params
            for spelling in (*p.opts, *p.secondary_opts)
            if spelling.startswith("-") and p.name not in explained
        ]
        flags = ["[options](#options)"] * (name in OPTIONS) + flags
        summary = " ".join(command.help.partition("\n\n")[0].split())
        yield row(f"`{' '.join([name, *arguments])}`", summary, ", ".join(flags))


def spelled(name: str, declared: Flag) -> str:
    """Return an option as a flag, and its name in Python unless that follows from the flag."""
    if declared.kind is None:
        return f"`{declared.metavar}`, `{name}=`" if declared.metavar else f"`{name}=`"
    if declared.kind is bool:
        return f"`{flag(name)}`, `{flag(f'no_{name}')}`"
    written = f"`{flag(name)} {declared.metavar}`".replace("|", "` or `")
    written += "…" if declared.kind == list[str] else ""
    return written if flag(name)[2:].replace("-", "_") == name else f"{written}, `{name}=`"


def option_row(name: str, declared: Flag, default: Any) -> str:
    meaning = declared.help
    if default is MISSING:
        meaning += " Required."
    elif default:
        meaning += f" Default: `{default}`."
    return row(spelled(name, declared), meaning)


def options() -> Iterator[str]:
    """Yield a table for each set of commands that share options, the largest sets first.

    An option that two commands declare in different words has a row for each.
    """
    takers, tables = defaultdict(list), defaultdict(list)
    for command, declared in OPTIONS.items():
        for name, declaration in declarations(declared).items():
            if name not in READING:
                takers[option_row(name, *declaration)].append(f"`{command}`")
    for line, names in takers.items():
        tables[tuple(names)].append(line)
    for *others, last in sorted(tables, key=len, reverse=True):
        title = f"{', '.join(others)} and {last}" if others else f"{last} only"
        yield from (f"### {title}", "", *header("option", "meaning"), *tables[*others, last], "")
    yield from ("### Reading the table", "", "Every command that reads a table takes these.", "")
    yield from header("option", "meaning")
    yield from (option_row(name, *declaration) for name, declaration in READING.items())


def json_keys() -> Iterator[str]:
    texts = tomllib.loads(JSON_KEYS.read_text("utf-8"))["Document"]
    if wrong := set(" ".join(texts).split()) ^ set(Document.__annotations__):
        sys.exit(f"[Document] in {JSON_KEYS} and the JSON differ in the keys {sorted(wrong)}.")
    yield from header("key", "holds")
    for keys, text in texts.items():
        yield row(", ".join(f"`{key}`" for key in keys.split()), text)


def table_limits() -> Iterator[str]:
    yield (
        f"A table has at most {limits.MAX_ROWS:,} rows, {limits.MAX_COLUMNS:,} columns, "
        f"{limits.MAX_CELLS:,} cells and {limits.MAX_CLASSES} classes. An unpacked text file or "
        f"workbook holds at most {limits.MAX_BYTES // 2**30} GiB."
    )


PARTS = {part.__name__: part for part in (commands, options, json_keys, table_limits)}


def page_from_code() -> str:
    def written(part: re.Match[str]) -> str:
        return "\n".join([part[1], *PARTS[part[2]](), "", part[3]])

    return GENERATED.sub(written, PAGE.read_text("utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write those parts anew")
    if parser.parse_args().update:
        PAGE.write_text(page_from_code(), "utf-8")
    elif PAGE.read_text("utf-8") != page_from_code():
        sys.exit("docs/reference.md differs from the code; see `make docs-update`.")


if __name__ == "__main__":
    main()
