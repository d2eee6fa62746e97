"""A plan in plain words."""

from ermlab.core import text
from ermlab.studies.plan import Plan


def describe_plan(plan: Plan) -> list[str]:
    goal = (
        f"certify that the {plan.loss} is at most {plan.max_risk}, with probability "
        f"{text.confidence(plan.delta)}"
    )
    rows, more = (text.count(n, "row") for n in (plan.n, plan.n_with_power))
    chance = f"a model whose true {plan.loss} is {plan.expected} passes with probability"
    power = text.number(plan.power, percent=True)
    independent = "Rows must be independent; with --group, count groups."
    if plan.errors is not None:
        return [
            f"{rows} {goal}, if they hold at most {text.count(plan.errors, 'error')}.",
            f"A sample may be unlucky. With {more}, where {plan.errors_with_power:,} may be wrong, "
            f"{chance} at least {power}.",
            independent,
        ]
    spread = "This is for the most variable losses. --std usually lowers it a lot."
    return [
        f"About {rows} {goal}, if they measure {plan.expected}.",
        f"A sample may be unlucky. With about {more}, {chance} {power}.",
        *[spread] * (plan.std is None),
        independent,
    ]
