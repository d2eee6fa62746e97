"""Bounds on a mean by the method that the user names: with a known range, or with none."""

from ermlab import bounds
from ermlab.bounds.rounding import DUST
from ermlab.bounds.unbounded import mean_lower_above, trimmed_mean_upper
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.options import argument, option
from ermlab.core.validation import check_choice, draw_seed
from ermlab.metrics.protocol import BoundOptions, Interval


def choose_method(how: BoundOptions, *, is_binary: bool) -> str:
    """Return the method for values that by their definition are 0 or 1, or are not."""
    method = check_choice(how.method, argument("method"), ("auto", *bounds.METHODS))
    if method == "auto":
        return "binomial" if is_binary else "gaffke"
    if method == "binomial" and not is_binary:
        raise InputError(
            f"{option('method', 'binomial')} needs a loss that by its definition is 0 or 1. A "
            "difference or the mean loss of a group is not one, whatever its values here. Leave "
            f"out {option('method')}."
        )
    return method


def require_own_method(how: BoundOptions, name: str) -> None:
    """Refuse another method for a metric that has only one."""
    if how.method not in ("auto", "gaffke"):
        raise InputError(
            f"The {name} has only one method here; got {how.method!r}. Leave out "
            f"{option('method')}."
        )


def bound_mean(
    shares: Floats, how: BoundOptions, *, low: float = 0, unit: float = 1, is_binary: bool = False
) -> Interval:
    """Bound `unit` times the mean of `shares`, which lie between `low`, 0 or −1, and 1."""
    method = choose_method(how, is_binary=is_binary)
    if not len(shares):
        return Interval(low * unit, unit, method)
    seed = draw_seed(how.random_state) if method == "betting" else None
    scaled = ((shares - low) / (1 - low)).clip(0, 1)
    # Both bounds leave more room than the rounding of these scalings takes, short of underflow.
    upper, lower = (
        (side(scaled, delta=how.delta, method=method, random_state=seed) * (1 - low) + low) * unit
        for side in (bounds.mean_upper, bounds.mean_lower)
    )
    return Interval(max(lower - DUST, low * unit), min(upper + DUST, unit), method, seed)


def bound_nonnegative_mean(values: Floats, delta: float) -> Interval:
    """Bound the mean of losses with no upper limit: from above, only apart from the worst."""
    upper, share = trimmed_mean_upper(values, delta)
    return Interval(mean_lower_above(values, 0.0, delta), upper, "gaffke", upper_trim=share)


def bound_unlimited_mean(values: Floats, delta: float) -> Interval:
    """Bound the mean of values with no limits: on each side, apart from the most extreme there."""
    (upper, share), (mirrored, _) = (trimmed_mean_upper(v, delta) for v in (values, -values))
    return Interval(0.0 - mirrored, upper, "gaffke", lower_trim=share, upper_trim=share)
