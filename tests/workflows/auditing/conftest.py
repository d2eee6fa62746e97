import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def customers(rng):
    """Mixed columns, with an `amount` and a `churn` that depend on them."""
    n = 600
    age, plan = rng.uniform(18, 80, n).round(1), rng.choice(["basic", "plus", "pro"], n)
    calls = rng.normal(5, 2, n).round(2)
    drive = (age - 50) / 15 + (plan == "pro") - (calls - 5) / 2
    return pd.DataFrame(
        {
            "age": age,
            "plan": plan,
            "calls": calls,
            "amount": (100 + 20 * drive + rng.normal(0, 15, n)).round(2),
            "churn": np.where(drive + rng.logistic(size=n) > 0, "left", "stayed"),
        }
    )


@pytest.fixture
def churn(customers):
    return customers.drop(columns="amount")


@pytest.fixture
def amounts(customers):
    return customers.drop(columns="churn")
