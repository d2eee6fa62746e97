"""What `make docs` does not check. It runs the manual's examples, and follows the site's links."""

import inspect
import pkgutil
import re
import runpy
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from matplotlib import pyplot

import ermlab
from ermlab.core.declaring import Flag

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/**/*.md"))
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
IN_REFERENCE = set(re.findall(r"^::: (\S+)", MANUAL, re.MULTILINE))


def public_names():
    for name in ermlab.__all__:
        if inspect.ismodule(module := getattr(ermlab, name)):
            yield from (f"ermlab.{name}.{member}" for member in module.__all__)
        else:
            yield f"ermlab.{name}"


def our_classes_in(annotation):
    if getattr(annotation, "__module__", "").startswith("ermlab"):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from our_classes_in(argument)


def test_the_reference_has_every_public_name():
    assert set(public_names()) - IN_REFERENCE == set()


def test_the_reference_has_every_class_that_a_public_function_returns():
    functions = filter(inspect.isfunction, map(pkgutil.resolve_name, public_names()))
    returned = {cls for f in functions for cls in our_classes_in(f.__annotations__.get("return"))}
    assert {"LearningCurve", "Diagnosis", "MeasureTest", "Outcome"} <= {
        cls.__name__ for cls in returned
    }
    assert returned - set(map(pkgutil.resolve_name, IN_REFERENCE)) == set()


def test_every_page_is_in_the_navigation():
    settings = (ROOT / "mkdocs.yml").read_text("utf-8")
    listed = re.findall(r"^ +- (?:.*: )?(\S+\.md)$", settings, re.MULTILINE)
    assert sorted(ROOT / "docs" / name for name in listed) == PAGES


def test_every_figure_is_drawn_by_one_example_or_is_a_screenshot():
    pages = MANUAL + (ROOT / "README.md").read_text("utf-8")
    drawn = re.findall(r'savefig\("([a-z][\w-]*\.png)"', pages)
    script = (ROOT / ".ci/take_screenshots.py").read_text("utf-8")
    drawn += re.findall(r'^    "([\w-]+\.png)"', script, re.MULTILINE)
    assert sorted(drawn) == sorted(path.name for path in ROOT.glob("docs/figures/*"))


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_the_links_of_pages_outside_the_site_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = ROOT / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Return a function that checks a page's text, and gives its faults and its text afterwards."""
    check_page = runpy.run_path(str(ROOT / ".ci/check_examples.py"))["check_page"]
    monkeypatch.chdir(tmp_path)

    def check(text, update=False):
        page = tmp_path / "page.md"
        page.write_text(text, "utf-8")
        faults = "\n".join(check_page(page, update=update))
        pyplot.close("all")
        return faults, page.read_text("utf-8")

    return check


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```python\nprint(0.51)\n```\n\n```text\n0.52\n```", "the output differs"),
        ("```python\nprint(10_001)\n```\n\n```text\n10000\n```", "the output differs"),
        ("```python\nprint(1)\n```", "put an empty text block"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        ("```python\nimport warnings\nwarnings.warn('odd')\n```", "UserWarning"),
        ("```sh\nermlab plan --wrong\n```\n\n```text\n```", "status 2"),
        ("```sh\nermlab reproduce --wrong\n```", "--wrong"),
        ("```python\nprint(1)\n```\n\n<!-- until: 2 -->\n```text\n1\n```", "No line of the output"),
        ("```sh\nls\n```\n\n```text\na\n```", "no command that is run"),
        ("```python\nimport pylab\npylab.figure().savefig('twins.png')\n```", "twins.png differs"),
    ],
)
def test_a_wrong_example_fails_the_build(check, text, fault):
    assert fault in check(text)[0]


def test_an_update_writes_the_output_and_then_the_page_passes(check):
    page = "```python\nx = 2\nprint(x)\n```\n\n```text\n{}```\n\n```python\nprint(x / 4)\n```\n"
    page += "\n```text\n{}```\n"
    right = page.format("2\n", "0.5\n")
    assert check(page.format("", "old\n"), update=True) == check(right) == ("", right)


def test_an_excerpt_shows_only_its_lines_and_marks_the_gaps(check):
    page = "```python\nprint(*'abcd', sep='\\n')\n```\n\n"
    page += "<!-- from: b until: d -->\n```text\n{}```\n"
    right = page.format("[...]\nb\nc\n[...]\n")
    assert check(page.format(""), update=True) == check(right) == ("", right)


@pytest.fixture
def reference():
    return runpy.run_path(str(ROOT / ".ci/write_reference.py"))


def test_the_reference_page_is_as_the_code_gives_it(reference):
    page = reference["PAGE"].read_text("utf-8")
    assert reference["page_from_code"]() == page
    assert [part[2] for part in reference["GENERATED"].finditer(page)] == list(reference["PARTS"])


def test_an_option_stands_once_under_the_commands_that_take_it(reference):
    @dataclass(frozen=True, kw_only=True)
    class Shared:
        delta: Annotated[float, Flag("P", "The chance.", float)] = 0.05

    @dataclass(frozen=True, kw_only=True)
    class Own(Shared):
        metrics: Annotated[str, Flag("NAME", "What to bound.", list[str])]

    reference["OPTIONS"].clear()
    reference["OPTIONS"].update(a=Shared, b=Own, c=Shared)
    lines = [line for line in reference["options"]() if line.startswith(("#", "| `"))]
    assert lines[:5] == [
        "### `a`, `b` and `c`",
        "| `--delta P` | The chance. Default: `0.05`. |",
        "### `b` only",
        "| `--metric NAME`…, `metrics=` | What to bound. Required. |",
        "### Reading the table",
    ]


def test_a_json_key_without_a_description_fails_the_build(reference, monkeypatch):
    monkeypatch.setitem(reference["Document"].__annotations__, "novel", int)
    with pytest.raises(SystemExit, match="novel"):
        reference["page_from_code"]()


@pytest.mark.parametrize("name", ["sign_off.py", "research.py"])
def test_the_examples_run_and_their_assertions_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (ROOT / "examples" / name).read_text("utf-8")
    assert "assert" in code
    exec(code, {})
    pyplot.close("all")
