"""Write the tables of docs/options.md from the options' declarations, or check them."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import MISSING
from pathlib import Path
from typing import Any

from ermlab.core.declaring import Flag, declarations
from ermlab.core.options import flag
from ermlab.tables.options import ReadOptions
from ermlab.workflows.options import AuditOptions, SharedOptions, SignOffOptions

PAGE = Path(__file__).resolve().parents[1] / "docs/options.md"
MARK = "<!-- .ci/write_options.py writes the rest of this page. -->\n"
# Each table has the options of the first class that the second one lacks.
TABLES = {
    "Sign-offs and audits": (SharedOptions, ReadOptions),
    "Sign-offs only": (SignOffOptions, SharedOptions),
    "Audits only": (AuditOptions, SharedOptions),
    "Reading the table": (ReadOptions, None),
}


def on_command_line(name: str, declared: Flag, default: Any) -> str:
    if declared.kind is None:
        return f"`{declared.metavar}`" if declared.metavar else "none"
    if declared.kind is bool:
        return f"`{flag(name)}`" + (f", `{flag(f'no_{name}')}`" if default is not False else "")
    written = f"`{flag(name)} {declared.metavar}`".replace("|", "` or `")
    return written + (" …" if declared.kind == list[str] else "")


def row(name: str, declared: Flag, default: Any) -> str:
    meaning = declared.help
    if default is MISSING:
        meaning += " Required."
    elif default:
        meaning += f" Default: `{default}`."
    return f"| {on_command_line(name, declared, default)} | `{name}` | {meaning} |"


def lines() -> Iterator[str]:
    for title, (options, base) in TABLES.items():
        yield from ("", f"## {title}", "", "| command line | Python | meaning |", "|---|---|---|")
        for name, declared in declarations(options).items():
            if base is None or name not in declarations(base):
                yield row(name, *declared)


def page_as_declared() -> str:
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n".join(lines()) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the tables anew")
    if parser.parse_args().update:
        PAGE.write_text(page_as_declared(), "utf-8")
    elif PAGE.read_text("utf-8") != page_as_declared():
        sys.exit("docs/options.md differs from the declarations; see `make docs-update`.")


if __name__ == "__main__":
    main()
