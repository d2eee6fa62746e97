"""The results in a real Jupyter kernel."""

import re

import nbformat
from bs4 import BeautifulSoup
from nbclient import NotebookClient

CELLS = [
    """
import numpy as np, pandas as pd, ermlab
from sklearn.linear_model import LogisticRegression
x = np.random.default_rng(0).normal(size=100)
frame = pd.DataFrame({"<i>x</i>": x, "y": np.where(x > 0, "<b>yes", "no"), "p": "no"})
ermlab.audit(frame, target="y", model=LogisticRegression(), random_state=0)
""",
    'ermlab.sign_off(frame, truth="y", prediction="p", loss="zero_one", by="y", max_risk=0.1)',
]


def test_an_audit_and_a_sign_off_show_as_html(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    for cell, words in zip(notebook.cells, ["LogisticRegression", "Not passed"], strict=True):
        (output,) = cell.outputs  # No warning, and no progress bar.
        page = BeautifulSoup(output.data["text/html"], "html.parser")
        assert words in page.get_text()
        assert words in output.data["text/plain"]
        assert "<b>yes" in page.get_text()
        assert not page.find_all(["b", "i", "script", "html", "body"])
        assert re.fullmatch(r"\s*\.ermlab \{.*\}\s*", page.style.string, re.DOTALL)
