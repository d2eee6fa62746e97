"""Retake the pictures of ermlab's pages that the README and the manual show, in docs/figures/.

Run `make screenshots` whenever a page's look or wording has changed. It needs Chromium on the
PATH.

`make docs` does not compare these pictures, since each system has its own fonts. Look at them
before you commit, and check the numbers that docs/reading-the-report.md and the pictures'
descriptions quote from them.
"""

import contextlib
import io
import runpy
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import polars as pl
from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright
from typer.testing import CliRunner

from ermlab.cli import app
from ermlab.cli.console import NOT_MET

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT, SCALE, MARGIN = 960, 955, 1.5, 30

COMMANDS = [
    # The audit of `make demo`.
    "audit build/demo/patients.csv --target progression --positive fast"
    " --model sklearn.discriminant_analysis:LinearDiscriminantAnalysis"
    " --against sklearn.tree:DecisionTreeClassifier --require auc>=0.7 --holdout 0.4"
    " --title 'Predicting fast progression of diabetes' --out demo",
    # The leak of docs/checks.md.
    "audit taxed_houses.csv --target price --model sklearn.linear_model:Ridge"
    " --metric rmse --require q90<=65 --no-twins --out leak",
    # The first example of docs/signing-off.md.
    "certify test.csv --truth outcome --prediction score --positive sick --threshold 0.5"
    " --metric f1 --require recall>=0.95 --require precision>=0.9"
    " --title 'Screening model 2' --author 'Model risk' --out filed",
    "rank logs --out ranks",  # Of docs/language-models.md.
    "explore --out explorer.html",
]

# Each picture shows one page, from the top of one element to the bottom of another.
DEMO, LEAK, SIGN_OFF = "demo/report.html", "leak/report.html", "filed/certificate.html"
METRICS, FIGURES, TWINS = (
    f"section:has(> h2:text('{title}'))"
    for title in ("On all test rows", "errs", "Why a training error")
)
PICTURES = {
    "report.png": (DEMO, "h1", f"{METRICS} .row:nth-child(2)"),
    "report-figures.png": (DEMO, FIGURES, FIGURES),
    "report-twins.png": (DEMO, TWINS, TWINS),
    "report-leak.png": (LEAK, "h1", ".verdict"),
    "sign-off.png": (SIGN_OFF, "h1", ".key"),
    "ranking.png": ("ranks/ranking.html", "h1", ".wide"),
    "explorer.png": ("explorer.html", "#twins", "#twins"),
}


def run_example(name: str, *arguments: str) -> None:
    with patch.object(sys, "argv", [name, *arguments]):
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def write_pages() -> None:
    run_example("demo_table.py", "build/demo/patients.csv", "patients")
    run_example("sample_tables.py", ".")
    houses = pl.read_csv("houses.csv")
    houses.with_columns(tax=(0.035 * pl.col("price")).round(1)).write_csv("taxed_houses.csv")
    for command in COMMANDS:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        if result.exit_code not in (0, NOT_MET):
            sys.exit(f"ermlab {command}\n{result.output}")


def crop(page: Page, first: str, last: str) -> Image.Image:
    """Return the page between two elements, in few colours so that the file is small."""
    top, bottom = (page.locator(selector).first.bounding_box() for selector in (first, last))
    height = bottom["y"] + bottom["height"] - top["y"]
    png = page.screenshot(clip=top | {"height": height}, full_page=True)
    picture = ImageOps.expand(Image.open(io.BytesIO(png)).convert("RGB"), MARGIN, "white")
    return picture.quantize(128, Image.Quantize.MAXCOVERAGE)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_pages()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(
                viewport={"width": WIDTH, "height": HEIGHT}, device_scale_factor=SCALE
            )
            for name, (source, first, last) in PICTURES.items():
                page.goto(Path(source).resolve().as_uri())
                crop(page, first, last).save(ROOT / "docs/figures" / name, optimize=True)


if __name__ == "__main__":
    main()
