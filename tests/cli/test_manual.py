"""The example in each command's help, and the flags in the docs. `make docs` runs the docs."""

import re
import runpy
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

from ermlab.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = get_command(app).commands


def test_the_examples_in_the_help_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "argv", ["sample_tables.py", "."])
    runpy.run_path(str(ROOT / "examples/sample_tables.py"))
    for command in COMMANDS.values():
        line = command.help.partition("Example: ")[2]
        _, name, *arguments = shlex.split(line)
        if name in ("reproduce", "explore") or (name == "export" and not find_spec("onnx")):
            COMMANDS[name].make_context(name, arguments)  # These are slow, and run elsewhere.
        else:
            if name == "diagnose":
                arguments += ["--jobs", "1"]
            result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)


def flags_in(page):
    text = re.sub(r"```text\n.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)  # No output.
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]+", text))


def test_every_flag_is_in_the_reference_and_no_page_has_another():
    parameters = [parameter for command in COMMANDS.values() for parameter in command.params]
    flags = {flag for p in parameters for flag in p.opts + p.secondary_opts if flag[0] == "-"}
    flags |= {"--help", "--version"}
    assert flags_in(ROOT / "docs/reference.md") == flags
    for page in PAGES:
        if page.name != "benchmarks.md":  # Its flags are those of scripts.
            assert flags_in(page) <= flags, page.name
