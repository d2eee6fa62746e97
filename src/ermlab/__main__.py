"""Lets `python -m ermlab` stand for `ermlab`."""

from ermlab.cli import app

app(prog_name="ermlab")
