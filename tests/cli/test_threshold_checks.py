import json

import numpy as np
import polars as pl
from typer.testing import CliRunner

from ermlab.cli import app


def test_a_threshold_is_refused_until_the_patients_are_named(tmp_path):
    rng = np.random.default_rng(0)
    who = rng.permutation(3000) % 150
    y = rng.integers(0, 2, 150)[who]
    scores = 2 * y + rng.normal(size=150)[who] + 0.1 * rng.normal(size=3000)
    pl.DataFrame({"y": y, "p": scores, "ward": who}).write_csv(path := tmp_path / "scans.csv")

    def run(*more):
        asked = ["--truth", "y", "--prediction", "p", "--recall", "0.8", "--json"]
        return CliRunner().invoke(app, ["threshold", str(path), *asked, *more])

    refused = run()
    assert (refused.exit_code, "--group ward" in " ".join(refused.output.split())) == (2, True)
    assert json.loads(run("--group", "ward").output)["n"] == 150
    assert json.loads(run("--accept", "shared_entity").output)["n"] == 3000
