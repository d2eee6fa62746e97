import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ermlab
from ermlab.core.frames import column_names, is_frame
from ermlab.tables.readers import read_table

COLUMNS = {"size": np.linspace(0, 1, 30), "age": np.arange(30.0) % 7}


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def frame(request):
    library = pytest.importorskip(request.param)
    return (library.table if request.param == "pyarrow" else library.DataFrame)(COLUMNS)


def test_each_librarys_frame_is_read_by_name(frame):
    assert column_names(frame) == read_table(frame).names == ["size", "age"]
    y, plain = COLUMNS["size"] ** 2, pl.DataFrame(COLUMNS)
    model = ermlab.KernelEnsembleRegressor(random_state=0).fit(frame, y)
    assert model.predict(frame).tolist() == model.predict(plain).tolist()
    net = ermlab.to_network(ermlab.HistogramRegressor().fit(plain, y))
    with pytest.raises(ermlab.InputError, match="in that order"):
        net.predict(
            frame[["age", "size"]] if hasattr(frame, "iloc") else frame.select(["age", "size"])
        )


def test_arrays_series_and_lazy_frames_are_no_frames():
    series = pd.Series({"shape": 1, "columns": 2})
    assert not any(map(is_frame, [np.eye(2), series, pl.LazyFrame(COLUMNS), COLUMNS]))


def test_reading_a_file_does_not_import_narwhals(tmp_path):
    pl.DataFrame(COLUMNS).write_csv(file := tmp_path / "t.csv")
    program = (
        "import sys, ermlab.cli; from ermlab.tables.readers import read_table; "
        "read_table(sys.argv[1]); sys.exit('narwhals' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, file], check=True)
