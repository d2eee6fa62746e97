"""Bounds as pure functions of numbers. Each names its assumptions and rounds to the safe side.

They compute with logarithms, so 10¹⁰⁰ functions or δ = 10⁻³⁰⁰ work, and `n` may reach 10³⁰⁰. An
upper bound that is too small for a float becomes a tiny positive one, never 0.
"""

from ermlab.bounds.covering import (
    entropy_order_gaussian,
    entropy_order_smooth,
    entropy_order_sobolev,
    log_covering_finite,
    log_covering_gaussian,
    log_covering_matern,
    log_packing,
)
from ermlab.bounds.finite import (
    histogram_length,
    hoeffding_probability,
    hoeffding_radius,
    hoeffding_sample_size,
    occam_upper,
)
from ermlab.bounds.greedy import greedy_cover, greedy_packing
from ermlab.bounds.means import METHODS, mean_lower, mean_upper
from ermlab.bounds.oracle import histogram_excess, holder_approximation, oracle_excess
from ermlab.bounds.pac_bayes import pac_bayes_betting_upper, pac_bayes_upper
from ermlab.bounds.planning import plan_error_rate, plan_mean
from ermlab.bounds.ramps import log_covering_box, ramp_mass
from ermlab.bounds.sequential import first_alarm, progressive_upper, running_mean_bounds
from ermlab.bounds.uniform import (
    cover_radius,
    cover_radius_squared,
    rademacher_radius,
    stability_radius,
    tikhonov_norm,
    tikhonov_stability,
    uniform_probability,
    uniform_radius,
)

__all__ = [
    "METHODS",
    "cover_radius",
    "cover_radius_squared",
    "entropy_order_gaussian",
    "entropy_order_smooth",
    "entropy_order_sobolev",
    "first_alarm",
    "greedy_cover",
    "greedy_packing",
    "histogram_excess",
    "histogram_length",
    "hoeffding_probability",
    "hoeffding_radius",
    "hoeffding_sample_size",
    "holder_approximation",
    "log_covering_box",
    "log_covering_finite",
    "log_covering_gaussian",
    "log_covering_matern",
    "log_packing",
    "mean_lower",
    "mean_upper",
    "occam_upper",
    "oracle_excess",
    "pac_bayes_betting_upper",
    "pac_bayes_upper",
    "plan_error_rate",
    "plan_mean",
    "progressive_upper",
    "rademacher_radius",
    "ramp_mass",
    "running_mean_bounds",
    "stability_radius",
    "tikhonov_norm",
    "tikhonov_stability",
    "uniform_probability",
    "uniform_radius",
]
