"""Build each result in docs/experiments.md wrongly, and see the right check of its claim fail.

The run is the one that `make claims` sees hold. It is stopped as soon as that check has failed.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pytest

import ermlab
from ermlab.lab.claims import CLAIMS
from ermlab.lab.claims.claim import Check


class Fault(NamedTuple):
    """A wrong build of a `row` of the map, and part of the name of the check that must notice.

    `wrong` replaces the `target` under ``ermlab``. It gets the real one, and then its arguments.
    """

    row: str
    target: str
    wrong: Callable
    check: str


def times(factor):
    return lambda real, *args, **options: factor * real(*args, **options)


def returns(value):
    return lambda real, *args, **options: value


def given(**changes):
    return lambda real, *args, **options: real(*args, **options | changes)


def with_factor(change):
    return lambda real, blend, scores: real(replace(blend, factor=change(blend.factor)), scores)


def with_field(**changes):
    return lambda real, problem, *args: real(replace(problem, **changes), *args)


def with_ramp_times(factor):
    return lambda real, *args, ramp, **options: real(*args, ramp=factor * ramp, **options)


def at_cell_centres(real, problem, histogram, **options):
    centres = np.arange(-1 + histogram.width / 2, 1, histogram.width)[:, None]
    return type(histogram)(**histogram.get_params()).fit(centres, problem.f_star(centres))


def first_label_only(real, sample, n_jobs):
    first = np.unique(sample.X, axis=0, return_index=True)[1]
    return real(replace(sample, X=sample.X[first], y=sample.y[first]), n_jobs)


def with_wide_cells(real, points, domain, width, *args):
    return real(points, domain, 0.5, *args)


def without_spikes(real, model, **options):
    net = real(model, **options)
    weights, bias = net.layers[-1]
    weights = weights.copy()
    weights.data[weights.indices >= weights.shape[1] - model.n_spikes_] = 0
    return replace(net, layers=(*net.layers[:-1], (weights, bias)))


def twice_as_wide(real, model, **options):
    net = real(model, **options)
    return net.pad(tuple(2 * width for width in net.hidden_widths))


def with_half_the_norm(real, model):
    return real(model).set_params(max_norm=model.rkhs_norm_ / 2)


def with_a_ridge(real, features, y, ridge):
    return real(features, y, 1.0)


def on_first_features(real, features, y, ridge):
    return real(features * (np.arange(features.shape[1]) < len(y)), y, ridge)


BLEND = "interpolation.fidelity.Blend.__call__"
WIDTH = "histograms.estimators.rate_optimal_width"
INPUTS = "lab.problems.synthetic.SyntheticProblem._continuous"
LEAST_SQUARES = "lab.random_features._least_squares"
WRONG_BUILDS = {
    "alignment": [
        Fault("Theorem 2.5", "interpolation.alignment._nearest_free_slot", returns(0), "to a face"),
        Fault("Theorem 2.5", "interpolation.alignment._third_of_least", times(0.5), "theorem's"),
    ],
    "twins": [
        Fault(
            "Definitions 2.1, 2.2",
            "interpolation.spikes.Spikes.at_inputs",
            first_label_only,
            "contradicting labels",
        ),
        Fault(
            "Proposition 2.7",
            "interpolation.spikes.Spikes.overwrite",
            returns(None),
            "histogram, no atoms: distance from the labels",
        ),
        Fault("Example 2.8", BLEND, with_factor(lambda tau: min(tau, 0.7)), "good histogram"),
        Fault("Example 2.9", BLEND, with_factor(lambda tau: max(tau, 0)), "bad histogram"),
        Fault("Theorem 2.11 (i)", WIDTH, returns(0.5), "good histogram"),
        Fault(
            "Theorem 2.11 (i)",
            "lab.problems.synthetic.SyntheticProblem.f_dagger",
            with_field(atoms=0),
            "atoms of mass 0.4: ‖f − f†‖²",
        ),
    ],
    "rates": [
        Fault("Equation 7", "lab.claims.rates.population_histogram", at_cell_centres, "/ excess"),
        Fault(
            "Theorem 2.12",
            WIDTH,
            lambda real, n, d, alpha: real(n, d + 1, alpha),
            "good twin's slope",
        ),
    ],
    "validated-width": [
        Fault(
            "A width from validation rows",
            "histograms.estimators.check_width",
            lambda real, width: max(width, 0.1),
            "slope",
        ),
    ],
    "spike-mass": [
        Fault("Assumption 2.10", INPUTS, with_field(inputs="uniform"), "skewed"),
        Fault("Lemma C.2", "interpolation.wrappers.disjoint_radius", times(0.5), "excess risk"),
    ],
    "ramp-mass": [
        Fault(
            "Lemma D.4",
            "bounds.ramps.log_covering_box",
            lambda real, r, sides: real(r / 2, sides=sides),
            "one cube",
        ),
        Fault("Lemma D.5", "bounds.ramp_mass", times(0.8), "one cube"),
        Fault("Lemma D.5", "lab.claims.ramp_mass.box_network", with_ramp_times(0.8), "one cube"),
        Fault("Proposition D.6, its error", "bounds.ramp_mass", given(n_cells=1), "all cells"),
        Fault(
            "Definition 3.5",
            "lab.claims.ramp_mass.to_network",
            given(spike_ramp=None),
            "spikes' ramps",
        ),
    ],
    "sloped-twins": [
        Fault("Theorem 2.11 (ii)", "interpolation.inflated.align", with_wide_cells, "good histo"),
        Fault("Theorem 3.7", "lab.claims.sloped.to_network", with_ramp_times(0.9), "on the spikes"),
        Fault("Theorem 3.7", "lab.claims.sloped.to_network", given(ramp=None), "between two"),
        Fault("Theorem 3.7", "lab.claims.sloped.to_network", without_spikes, "training loss"),
    ],
    "sloped-rates": [
        Fault("Theorem 2.12, with a spike radius", WIDTH, returns(0.3), "histogram's slope"),
        Fault(
            "Theorem 3.8",
            "lab.claims.sloped.to_network",
            lambda real, *args, **options: real(*args, **options) + 0.0625,
            "network's slope",
        ),
    ],
    "in-between": [Fault("End of section 2", BLEND, with_factor(lambda tau: tau**3), "(1 − τ)²")],
    "network-size": [
        Fault("Example 3.6", "lab.claims.network_size.to_network", twice_as_wide, "first width"),
        Fault("Example 3.6", "lab.claims.network_size.to_network", without_spikes, "labels"),
    ],
    "no-local-minimum": [
        Fault("Lemma A.1", "HistogramRegressor.predict", times(0.99), "least on its cells"),
        Fault("Lemma A.1", "HistogramClassifier.predict", times(-1), "error rate"),
        Fault("Propositions E.5, E.6", WIDTH, returns(0.1), "slope"),
        Fault("End of section 3, on global minima", BLEND, with_factor(abs), "largest excess risk"),
        Fault(
            "End of section 3, on local minima",
            "lab.claims.landscape.box_network",
            lambda real, lower, upper, **options: real(lower - 0.01, upper + 0.01, **options),
            "fall of the loss",
        ),
    ],
    "oracle-inequality": [
        Fault(
            "Theorem E.2",
            "bounds.oracle_excess",
            lambda real, cover, n, **options: n**-0.5,
            "one parameter: slope",
        ),
    ],
    "key-lemma": [
        Fault("The key lemma", "HistogramClassifier.predict", times(-1), "/ largest defect"),
        Fault("Its converse", BLEND, with_factor(abs), "of the bad one"),
        Fault("Misprint 9", BLEND, with_factor(lambda tau: -1), "of the good one"),
    ],
    "hoeffding": [
        Fault("Hoeffding's inequality", "bounds.hoeffding_radius", times(0.6), "k = 1: share"),
        Fault("Hoeffding's inequality", "bounds.hoeffding_radius", times(1.5), "k = 1: 95%"),
        Fault("Hoeffding's inequality", "bounds.hoeffding_probability", times(0.1), "k = 1: bound"),
        Fault(
            "The union bound over k functions",
            "bounds.hoeffding_radius",
            given(n_functions=1),
            "share of draws",
        ),
    ],
    "uniform-convergence": [
        Fault("r(ε) for squared loss", "bounds.cover_radius_squared", times(1.1), "squared loss"),
        Fault("r(ε) for squared loss", "bounds.cover_radius_squared", times(0.9), "no slack"),
        Fault("r(ε) for a Lipschitz loss", "bounds.cover_radius", times(1.1), "absolute loss"),
        Fault("r(ε) for a Lipschitz loss", "bounds.cover_radius", given(lipschitz=1), "logistic"),
        Fault("Uniform convergence over a ball", "bounds.uniform_radius", returns(0.1), "margin"),
    ],
    "covering-numbers": [
        Fault(
            "Packing numbers bracket covering numbers",
            "bounds.greedy_packing",
            lambda real, functions, r: real(functions, r / 2),
            "packing(2r)",
        ),
        Fault(
            "Covers for a kernel with s derivatives",
            "bounds.entropy_order_smooth",
            lambda real, r, **ball: real(r, **ball) ** 0.5,
            "Laplace",
        ),
    ],
    "sobolev": [
        Fault(
            "Sobolev spaces",
            "lab.claims.sobolev.TikhonovRegressor",
            given(kernel="matern52"),
            "Sobolev norm",
        ),
        Fault(
            "Covers of a Sobolev ball",
            "bounds.entropy_order_sobolev",
            given(n_features=1),
            "d = 2",
        ),
    ],
    "tikhonov": [
        Fault(
            "Tikhonov implies Ivanov",
            "TikhonovRegressor.to_ivanov",
            with_half_the_norm,
            "largest gap",
        ),
        Fault(
            "Stability, after Bousquet and Elisseeff",
            "bounds.stability_radius",
            lambda real, n, **options: 1 / n,
            "stability bound",
        ),
    ],
    "kernel-bounds": [
        Fault("All bounds on one machine", "bounds.rademacher_radius", returns(0.01), "Rademacher"),
    ],
    "double-descent": [
        Fault("Double descent", LEAST_SQUARES, with_a_ridge, "where the risk peaks"),
        Fault("The same in the rows", LEAST_SQUARES, on_first_features, "linear, rows n"),
        Fault("Its formula", LEAST_SQUARES, with_a_ridge, "formula"),
    ],
    "random-labels": [
        Fault(
            "Networks fit random labels",
            "lab.claims.random_labels.MLPClassifier",
            lambda real, widths, **options: real((1,), **options | {"max_iter": 20}),
            "training error",
        ),
    ],
    "spiky-smooth": [
        Fault(
            "Spiky-smooth kernels",
            "lab.claims.spiky_smooth._spike_width",
            lambda real, n: 5 / n,
            "slope of the excess risk",
        ),
    ],
}


class Failed(BaseException):
    pass


@pytest.mark.parametrize(
    ("claim", "fault"),
    [
        pytest.param(claim, fault, id=f"{claim}: {fault.row}")
        for claim, faults in WRONG_BUILDS.items()
        for fault in faults
    ],
)
def test_a_claim_catches_a_wrong_build(claim, fault, monkeypatch):
    if (needs := CLAIMS[claim].needs) and not find_spec(needs):
        pytest.skip(f"It needs {needs}.")
    path, name = f"ermlab.{fault.target}".rsplit(".", 1)
    real, record = getattr(owner := pkgutil.resolve_name(path), name), Check.__init__

    def record_or_stop(check, *args):
        record(check, *args)
        if fault.check in check.what and not check.holds:
            raise Failed

    monkeypatch.setattr(owner, name, lambda *args, **options: fault.wrong(real, *args, **options))
    monkeypatch.setattr(Check, "__init__", record_or_stop)
    with pytest.raises(Failed):
        ermlab.reproduce([claim], quick=True)
