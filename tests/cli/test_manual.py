"""The commands in the docs and in each command's help."""

import re
import runpy
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from ermlab.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands


def lines_of(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    return re.findall(r"^(?:ermlab|python examples/).*", blocks.replace("\\\n", ""), re.MULTILINE)


EXAMPLES = {page.name: lines_of(page) for page in PAGES if lines_of(page)}
EXAMPLES["help"] = [command.help.partition("Example: ")[2] for command in COMMANDS.values()]


@pytest.fixture
def tables(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    area, y = rng.uniform(30, 200, 150), rng.integers(2, size=900)
    houses = pl.DataFrame({"area": area, "price": 3 * area + rng.normal(0, 30, 150)})
    houses.write_csv("houses.csv")
    houses.drop("price").write_csv("new_houses.csv")
    p, outcome = np.where(rng.random(900) < 0.03, 1 - y, y), np.where(y, "sick", "well")
    pl.DataFrame({"y": y, "p": p, "outcome": outcome, "score": 0.8 * p}).write_csv("test.csv")


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("where", EXAMPLES)
def test_the_examples_run(where, monkeypatch):
    for line in EXAMPLES[where]:
        program, name, *arguments = shlex.split(line, comments=True)
        if program == "python":
            monkeypatch.setattr(sys, "argv", [name, *arguments])
            runpy.run_path(str(ROOT / name))
        elif name == "reproduce" or (name == "export" and not find_spec("onnx")):
            COMMANDS[name].make_context(name, arguments)  # `make claims` runs the experiments.
        else:
            one_job = ["--jobs", "1"] * (name == "diagnose")
            result = CliRunner().invoke(app, [name, *arguments, *one_job], catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)


def test_every_flag_is_in_the_manual_and_no_other():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    parameters = [parameter for command in COMMANDS.values() for parameter in command.params]
    flags = {flag for p in parameters for flag in p.opts + p.secondary_opts if flag[0] == "-"}
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]+", manual)) == flags | {"--help", "--version"}
