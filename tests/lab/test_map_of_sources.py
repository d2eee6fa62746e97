"""Each result in docs/experiments.md has a check that can fail, and its claim calls its functions.

A traced claim is stopped once it has made those calls. `make claims` runs each to its verdict.
"""

import inspect
import pkgutil
import re
import runpy
import sys
from contextlib import suppress
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import ermlab
from ermlab.lab.claims import CLAIMS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/experiments.md").read_text("utf-8")
_, MAP = PAGE.split("\n## From the sources to the code\n")


class Row(NamedTuple):
    name: str
    functions: list[str]
    claims: list[str]
    tests: list[str]


def read_row(line):
    result, functions, checks = line.strip("| ").split(" | ")
    functions, checks = (re.findall(r"`([^`]+)`", cell) for cell in (functions, checks))
    claims, tests = ([c for c in checks if ("::" in c) == is_test] for is_test in (False, True))
    return Row(result.split(":")[0], functions, claims, tests)


ROWS = [read_row(line) for line in re.findall(r"^\| (?!result \|).*", MAP, re.MULTILINE)]


class AllCalled(BaseException):
    pass


def resolve(name):
    if name.startswith("sklearn."):
        return pkgutil.resolve_name(name)
    if name.startswith("lab."):
        return pkgutil.resolve_name(f"ermlab.{name}")
    return attrgetter(name)(ermlab)


def watcher(entry):
    """Return the code objects that an entry of the map stands for, and a test of a call's frame.

    A class is used when it fits, predicts or samples. An option must differ from its default.
    """
    name, option = re.fullmatch(r"([\w.]+)(?:\((\w+)=…\))?", entry).groups()
    target = resolve(name)
    default = inspect.signature(target).parameters[option].default if option else None
    is_class = inspect.isclass(target)
    methods = [getattr(target, m) for m in ("fit", "predict", "sample") if hasattr(target, m)]

    def matches(frame):
        arguments = frame.f_locals
        if is_class:
            if type(arguments["self"]) is not target:
                return False
            arguments = vars(arguments["self"])
        return not option or arguments[option] != default

    return {inspect.unwrap(f).__code__ for f in (methods if is_class else [target])}, matches


def never_called(entries, run):
    waiting = {entry: watcher(entry) for entry in entries}
    watched = set().union(*(codes for codes, _ in waiting.values()))

    def trace(frame, event, argument):
        if frame.f_code in watched:
            for entry, (codes, matches) in list(waiting.items()):
                if frame.f_code in codes and matches(frame):
                    del waiting[entry]
            if not waiting:
                raise AllCalled

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        with suppress(AllCalled):
            run()
    finally:
        sys.settrace(before)
    return sorted(waiting)


def test_the_map_names_every_claim_and_only_real_functions():
    assert len({row.name for row in ROWS}) == len(ROWS)
    assert all(row.functions for row in ROWS)
    assert {claim for row in ROWS for claim in row.claims} == set(CLAIMS)
    assert all(watcher(entry)[0] for row in ROWS for entry in row.functions)


def test_every_row_names_a_unit_test_or_a_claim_that_catches_a_wrong_build_of_it():
    builds = runpy.run_path(str(ROOT / "tests/lab/test_claims_can_fail.py"))["WRONG_BUILDS"]
    caught = {(fault.row, claim) for claim, faults in builds.items() for fault in faults}
    assert caught - {(row.name, claim) for row in ROWS for claim in row.claims} == set()
    assert {row.name for row in ROWS if not row.tests} - {name for name, _ in caught} == set()


def test_every_unit_test_in_the_map_exists():
    for path, name in (test.split("::") for row in ROWS for test in row.tests):
        assert f"\ndef {name}(" in (ROOT / path).read_text("utf-8")


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_calls_every_function_beside_it(name):
    claim = CLAIMS[name]
    if claim.needs and not find_spec(claim.needs):
        pytest.skip(f"It needs {claim.needs}.")
    entries = {entry for row in ROWS if name in row.claims for entry in row.functions}
    assert never_called(entries, lambda: claim.experiment(np.random.default_rng(0), True)) == []


def test_the_trace_notices_what_is_not_called():
    def run():
        ermlab.HistogramClassifier()
        ermlab.InflatedHistogramRegressor(fidelity=-1).fit([[0], [1]], [0, 1])
        ermlab.box_network([0], [1])

    called = ["InflatedHistogramRegressor(fidelity=…)", "box_network"]
    missing = [
        "HistogramClassifier",
        "InflatedHistogramClassifier",
        "InflatedHistogramRegressor(spike_radius=…)",
        "bounds.oracle_excess",
        "box_network(ramp=…)",
    ]
    assert never_called(called + missing, run) == missing
