"""The built site, as HTML and in Chromium: its formulas, its Python reference and its themes."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import ermlab

ROOT = Path(__file__).parents[1]
SAMPLE = r"""
A root, $\sqrt{a_i} < b_i$, costs $5 or $10, and at most $20-$30. In code, `$x$` stays.

$$
\frac{a}{b} < 1
$$
"""
# A caret, a subscript that is no part of a name such as y_true, or LaTeX that was not typeset.
RAW_FORMULA = re.compile(r"\^|\b\w_\w\b|[^\sA-Za-z0-9_]_|_[({]|\$[^\s\d]|\\[a-z]{2}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Build the manual with its real settings and one more page, and return its folder."""
    for module in ("math_core", "mkdocstrings", "zensical"):
        pytest.importorskip(module)
    folder = tmp_path_factory.mktemp("site")
    for name in ("mkdocs.yml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for name in (".ci", "docs", "src"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "docs/sample.md").write_text(SAMPLE, "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # For ruff.
    command = [sys.executable, "-m", "zensical", "build"]
    subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, check=True)
    return folder / "build/site"


def article(file):
    html = re.search(r"<article.*</article>", file.read_text("utf-8"), re.DOTALL)
    return BeautifulSoup(html[0] if html else "", "html.parser")


def entry(site, page, name):
    """Return what the reference says about one public name."""
    return article(site / "api" / page).find(id=f"ermlab.{name}").parent


def test_latex_is_typeset_with_no_network_and_prices_stay_text(site, browser):
    with browser.new_context() as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((site / "sample.html").as_uri())
        assert page.locator("math").count() == 2
        assert page.locator("math mo").all_text_contents() == ["<", "<"]
        above, below = (e.bounding_box() for e in page.locator("[display=block] mfrac > *").all())
        assert above["y"] + above["height"] < below["y"]
        assert "$5 or $10, and at most $20-$30. In code, $x$ stays" in page.inner_text("article")
    assert {url.partition(":")[0] for url in requests} == {"file"}


def test_no_page_shows_a_raw_formula(site):
    pages = set(site.rglob("*.html")) - {site / "explorer.html"}
    assert len(pages) > 35
    raw = []
    for file in sorted(pages):
        prose = article(file)
        for element in prose.select("code, math"):
            element.replace_with("code")
        raw += [(file.name, word) for word in prose.get_text().split() if RAW_FORMULA.search(word)]
    assert raw == []


def test_a_docstrings_formulas_get_superscripts_and_subscripts(site):
    def scripts(name, tag):
        return [e.get_text() for e in entry(site, "bounds.html", f"bounds.{name}").select(tag)]

    assert scripts("entropy_order_sobolev", "sup") == ["d/m"]
    assert {"1", "t", "i"} == set(scripts("running_mean_bounds", "sub"))


@pytest.mark.parametrize("name", ["audit", "sign_off"])
def test_the_reference_explains_each_option_on_its_own_line(site, name):
    items = (item.get_text() for item in entry(site, "tables.html", name).select("li"))
    meanings = dict(item.partition(": ")[::2] for item in items)
    for option in inspect.signature(getattr(ermlab, name)).parameters:
        assert len(meanings[option].split()) >= 3, option


def test_the_reference_shows_values_and_never_a_constants_name(site):
    signatures = [
        signature.get_text()
        for file in site.glob("api/*.html")
        for signature in article(file).select(".doc-signature")
    ]
    assert "holdout=0.2" in "".join(signatures).replace(" ", "")
    assert [s for s in signatures if re.search(r"= ?[\w.(]*\b_?[A-Z][A-Z_]+\b", s)] == []


def test_the_theme_follows_the_system_on_every_visit_until_one_is_chosen(site, browser):
    with browser.new_context() as context:
        page = context.new_page()

        def theme_of_a_visit(system):
            page.goto("about:blank")  # An open page would see the system change.
            page.emulate_media(color_scheme=system)
            page.goto((site / "sample.html").as_uri())
            page.wait_for_function("Object.keys(localStorage).join().includes('__palette')")
            scheme = page.get_attribute("body", "data-md-color-scheme")
            return {"default": "light", "slate": "dark"}[scheme]

        for system in ("light", "dark"):
            assert theme_of_a_visit(system) == system
        for system, shown in [("dark", "light"), ("light", "dark"), ("light", "light")]:
            page.locator("[data-md-component=palette] label:visible").click()
            assert theme_of_a_visit(system) == shown
