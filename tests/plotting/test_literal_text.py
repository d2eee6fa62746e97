import io
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

from ermlab import InflatedHistogramClassifier, InflatedHistogramRegressor, InputError, plot_twins
from ermlab.plotting.panels import Panel, Series, draw_panels

awkward_names = pytest.mark.parametrize("name", ["<b>", "$x_1$", "$a^$", r"\$5", "_hidden"])


def rendered_text(figure):
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


@awkward_names
def test_twins(name):
    X, y = pd.DataFrame({name: [0.0, 1]}), ["!", name]
    model = InflatedHistogramClassifier().fit(X, y)
    text = rendered_text(plot_twins(model, model, X, y, axes=Figure().subplots(1, 2)))
    assert text.count(name) == text.count(f"probability of {name}") == 2


@awkward_names
def test_panels(name):
    series = [Series(name, [1, 2], [1, 2]), Series("", [1, 2], [2, 3], "theory")]
    figure = draw_panels([Panel(name, name, name, series, log="")], Figure())
    assert rendered_text(figure).count(name) == 4
    assert len({line.get_color() for line in figure.axes[0].lines}) == 1


def test_labels_too_large_for_an_axis():
    X, y = [[0], [1]], [-1e308, 1e308]
    model = InflatedHistogramRegressor().fit(X, y)
    with pytest.raises(InputError, match=r"An axis can reach 1e\+300"):
        plot_twins(model, model, X, y)
