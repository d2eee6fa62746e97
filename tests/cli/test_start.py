import subprocess
import sys

import pytest

import ermlab


@pytest.mark.parametrize("arguments", [["--help"], ["audit", "--help"], ["--version"]])
def test_help_needs_no_heavy_import(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ermlab", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "ermlab" in result.stdout
    assert "typer" in imported
    assert not imported & {"numba", "sklearn", "numpy", "polars", "matplotlib"}


def test_every_public_name_resolves():
    assert all(getattr(ermlab, name).__doc__ for name in ermlab.__all__)
    assert not hasattr(ermlab, "no_such_name")
