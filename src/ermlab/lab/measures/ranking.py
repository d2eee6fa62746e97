"""A test for generalization measures: how well they rank networks by their true risk."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ermlab.core import text
from ermlab.core.arrays import Array, as_array, is_tensor
from ermlab.core.errors import InputError
from ermlab.core.frames import is_frame
from ermlab.core.models import UserModel
from ermlab.core.validation import Seed, check_number, check_whole, draw_seed
from ermlab.lab.curves.repeats import aligned
from ermlab.lab.measures import networks as build
from ermlab.lab.measures.networks import ALL, MeasuredNetwork
from ermlab.lab.measures.rank_correlation import tau_with_interval
from ermlab.lab.measures.rows import draw_rows, given_rows, row_notes
from ermlab.lab.problems.protocol import Rows, accepts
from ermlab.lab.problems.scoring import ProblemScorer
from ermlab.lab.problems.sources import as_source, takes_problem
from ermlab.lab.problems.synthetic import RegressionProblem
from ermlab.plotting.panels import Panel, Series, as_axes, draw_on

Measure = Callable[[Any, Any, Any], float]

_MARKERS = "osD^vPX"
_NO_RANKING = (
    "Where tau is nan there is nothing to rank: the family has one network, or its networks all "
    "have the same measure or the same risk."
)


@dataclass(frozen=True, eq=False)
class MeasureTest:
    """The result of `evaluate_measure`.

    Attributes
    ----------
    name : str
        The name of the measure's function.
    table : polars.DataFrame
        For each network its `family`, `fidelity`, `ramp`, `train_loss`, true `risk` and `measure`.
    networks : list
        The networks, in the order of `table`.
    X, y : arrays
        The training rows, as the measure got them.
    summary : polars.DataFrame
        For each family, and for all together: Kendall's `tau` between the measure and the risk, 1
        if it ranks the networks rightly, and the `median` of the measure. `tau` is NaN if the
        measure is the same for all.
    intervals : polars.DataFrame
        For each row of `summary`: the `family`, its number of `networks`, `tau`, and the ends `low`
        and `high` of an approximate 95% interval. It treats the networks as independent draws of
        their kind, and the training and test rows as fixed. It is no certificate.
    notes : tuple of str
        How a table was read, and any doubt about the rows.
    seed : int
        Pass it as `random_state` to get the same networks again.
    """

    name: str
    table: pl.DataFrame
    summary: pl.DataFrame
    seed: int
    intervals: pl.DataFrame
    networks: list[Any] = field(repr=False)
    X: Any = field(repr=False)
    y: Array = field(repr=False)
    notes: tuple[str, ...]

    @property
    def tau(self) -> float:
        """Kendall's tau over all networks."""
        return self.intervals["tau"][-1]

    @property
    def tau_interval(self) -> tuple[float, float]:
        """The approximate 95% interval for `tau`."""
        return self.intervals["low"][-1], self.intervals["high"][-1]

    def __str__(self) -> str:
        families, counts, taus, lows, highs = self.intervals.get_columns()
        columns = {
            "family": list(map(text.printable, families)),
            "networks": list(map(str, counts)),
            "tau": [f"{tau:z5.2f}" for tau in taus],
            "interval": [f"{a:z5.2f} to {b:z5.2f}" for a, b in zip(lows, highs, strict=True)],
            "median": [f"{median:.3g}" for median in self.summary["median"]],
        }
        lines = [
            f"How {text.printable(self.name)} tracks the true risk:",
            aligned(columns),
            "The 95% intervals are approximate, and for this one training sample.",
        ]
        return "\n".join([*lines, *map(text.printable, self.notes)])

    def plot(
        self, figure: Figure | None = None, *, ax: Any = None, label: str | None = None
    ) -> Figure:
        """Draw the measure against the true risk, and return the figure.

        Parameters
        ----------
        figure : matplotlib Figure, optional
            An empty figure to draw on. By default a new one.
        ax : matplotlib Axes, optional
            Draw over what they hold, in further colours.
        label : str, optional
            The name of this result in the legend. All its families then share one colour.
        """
        series, families = [], self.summary.rows()[:-1]
        for k, (family, tau, _) in enumerate(families):
            rows, names = self.table.filter(family=family), [] if label is None else [str(label)]
            if label is None or len(families) > 1:
                names.append(family)
            points = Series(
                f"{', '.join(names)}: τ = {tau:.2f}",
                rows["risk"],
                rows["measure"],
                "points",
                keeps_colour=label is not None and k > 0,
                marker=_MARKERS[k % len(_MARKERS)],
            )
            series.append(points)
        log: Any = "y" if (self.table["measure"] > 0).all() else ""
        title = self.name if label is None else "Measure against risk"
        panel = Panel(title, "true risk", "measure", series, log)
        figure = draw_on(as_axes(ax, figure, 1), [panel], figure)
        if ax is None and (legend := figure.axes[-1].get_legend()) is not None:
            legend.set(loc="upper left", bbox_to_anchor=(1, 1))  # Points may fill every corner.
            figure.set_figwidth(7.2)
        return figure


@takes_problem
def evaluate_measure(
    measure: Measure,
    problem: Any = None,
    *,
    target: str | int | None = None,
    networks: Any = None,
    train: tuple[Any, Any] | None = None,
    n: int = 60,
    n_test: int = 5000,
    fidelities: Sequence[float] = (-1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1),
    ramps: Sequence[float] = (1 / 3, 1 / 30, 1 / 300),
    n_trained: int = 6,
    random_state: Seed = None,
) -> MeasureTest:
    """Tell how well a generalization measure ranks networks by their true risk.

    On one sample of `problem`, each fidelity gives a float64 network with zero training error, from
    the bad twin to the good one. Most measures mainly reflect how steep its faces are, so there is
    a family of them for each ramp. Your own `networks` take the place of all these.

    Parameters
    ----------
    measure : callable
        ``measure(network, X, y)`` returns a number, where larger is meant to be worse. `X` and `y`
        are in the problem's own form, so a PyTorch measure must convert them. `inverse_margin` and
        `sharpness` do not apply to classes.
    problem, target
        As for `learning_curve`. By default a `RegressionProblem` with two features. With `train` or
        with trained networks there is no default, since the risk must be that of their problem.
    networks : list, dict of lists, or function, optional
        PyTorch modules, or anything with `predict`, such as a `ReluNetwork`. The measure gets them
        as they are, but an unfitted scikit-learn estimator is copied and fitted first. A dict names
        families. A function gets the training rows (X, y), and returns such a list or dict.
        A classifier's module has one output for each class, in sorted order or that of the
        problem's `classes`.
    train : (X, y), optional
        The training rows, in place of a sample of `n`. Pass those that your networks were trained
        on. A table is then used only for the test, less any of these rows that it holds.
    n, n_test : int
        The number of training rows, and of the test rows that estimate the true risk. A table gives
        at most those that training leaves.
    fidelities : sequence of float
        At least two, from −1 for the bad twin to 1 for the good one.
    ramps : sequence of float in (0, 1)
        The widths of the faces, as shares of the spike radius. The paper's is 1/3.
    n_trained : int
        How many networks with two hidden layers to train by L-BFGS, for comparison. Their training
        error is small, and in the table.
    random_state : int or NumPy generator, optional
        Seeds the sample and the training.

    Returns
    -------
    MeasureTest
    """
    _check_measure(measure)
    shares = [check_number(share, "Each ramp", 0, 1, ends="()") for share in ramps]
    if not shares or len(fidelities) < 2:
        raise InputError(
            f"A ranking needs a ramp, and at least two fidelities; got {ramps} and {fidelities}."
        )
    n, n_test = check_whole(n, "n"), check_whole(n_test, "n_test")
    n_trained, seed = check_whole(n_trained, "n_trained", 0), draw_seed(random_state)
    rng = np.random.default_rng(seed)
    members = [] if networks is None or build.is_trainer(networks) else build.own_members(networks)
    model = UserModel(members[0].network) if members else None
    given = None if train is None else given_rows(train)
    came_trained = not all(build.needs_fitting(member.network) for member in members)
    if problem is None:
        problem = _default_problem(has_own_rows=came_trained or given is not None)
    by_name = bool(model and model.feature_names) if given is None else is_frame(given.X)
    source = as_source(problem, target, model, max(n, n_test), by_name=by_name)
    rows, test = draw_rows(source, given, n, n_test, rng)
    scorer = source.scorer.seeing(rows, test)
    notes = row_notes(source, rows, test, training_is_unknown=came_trained and given is None)

    if networks is None:
        rows, test = build.as_matrix(rows), build.as_matrix(test)
        is_regression = scorer.classes is None
        members = [*build.twins(rows, problem, is_regression, fidelities, shares)]
        members += build.trained(rows, problem, is_regression, n_trained, rng)
    else:
        members = members or build.own_members(networks(*deepcopy(rows)))
        members = [build.fitted(member, rows, rng) for member in members]
    table = pl.DataFrame(
        [_score(measure, member, rows, test, scorer) for member in members],
        schema_overrides={"fidelity": pl.Float64, "ramp": pl.Float64},
    )
    summary, intervals = _summarize(table)
    if summary["tau"].is_nan().any():
        notes.append(_NO_RANKING)
    name, found = getattr(measure, "__name__", "the measure"), [m.network for m in members]
    return MeasureTest(name, table, summary, seed, intervals, found, rows.X, rows.y, tuple(notes))


def _check_measure(measure: Any) -> None:
    if not callable(measure):
        raise InputError(
            f"measure must be a function of (network, X, y); got {type(measure).__name__}. Pass "
            "one such as ermlab.measures.path_norm."
        )
    if not accepts(measure, "network", "X", "y"):
        raise InputError(
            "measure must take (network, X, y), even if it ignores the rows; got one that takes "
            f"{inspect.signature(measure)}."
        )


def _default_problem(*, has_own_rows: bool) -> RegressionProblem:
    if has_own_rows:
        raise InputError(
            "With train= or trained networks, the second argument must say where the test rows "
            "come from; got none. Pass your problem, or held-out rows as (X, y). For the networks "
            "of a default run, pass RegressionProblem(n_features=2)."
        )
    return RegressionProblem(n_features=2)


def _score(
    measure: Measure, member: MeasuredNetwork, rows: Rows, test: Rows, scorer: ProblemScorer
) -> dict[str, Any]:
    """Return a network's row of the table. The measure comes last, as it may change the network."""
    model = build.as_predictor(member.network, scorer.classes, rows, test)
    on_train, on_test = (scorer.predict(model, part.X, len(rows.y)) for part in (rows, test))
    value: Any = measure(member.network, *deepcopy(rows))
    if is_tensor(value) or isinstance(value, np.ndarray):
        value = value.item() if as_array(value, "measure").size == 1 else value
    return {
        "family": member.family,
        "fidelity": member.fidelity,
        "ramp": member.ramp,
        "train_loss": scorer.risk(rows, on_train),
        "risk": scorer.true_risk(test, on_test),
        "measure": check_number(value, f"In the family {member.family!r}, the measure's result"),
    }


def _summarize(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    summary, intervals = [], []
    for (name,), part in (table.partition_by("family", as_dict=True) | {(ALL,): table}).items():
        tau, low, high = tau_with_interval(part["measure"].to_numpy(), part["risk"].to_numpy())
        summary.append({"family": name, "tau": tau, "median": part["measure"].median()})
        intervals.append(
            {"family": name, "networks": len(part), "tau": tau, "low": low, "high": high}
        )
    return pl.DataFrame(summary), pl.DataFrame(intervals)
