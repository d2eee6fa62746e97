"""Write the made-up tables that the manual's commands read, to the folder named."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

# Prices in thousands. The new houses have none.
area, age = rng.integers(30, 200, 605), rng.integers(0, 80, 605)
price = (100 + 3 * area - age + rng.normal(0, 30, 605)).round()
houses = pl.DataFrame({"area": area, "age": age, "price": price})
houses.head(600).write_csv(folder / "houses.csv")
houses.tail(5).drop("price").write_csv(folder / "new_houses.csv")

# A test set with the truth y and the predictions of two classifiers, p and old, which are wrong
# 3% and 8% of the time. outcome and score are y and p as a word and as a score.
y = rng.integers(2, size=900)
p, old = (np.where(rng.random(900) < rate, 1 - y, y) for rate in (0.03, 0.08))
outcome, score = np.where(y, "sick", "well"), (0.55 * p + rng.uniform(0, 0.45, 900)).round(3)
test = pl.DataFrame({"y": y, "p": p, "old": old, "outcome": outcome, "score": score})
test.write_csv(folder / "test.csv")

# A judge's grades from 1 to 5 for two language models, which each answered 300 questions twice.
question = np.repeat(np.arange(300), 2)
ease = rng.normal(0, 0.8, 300)[question]
new, old = ((mean + ease + rng.normal(0, 0.6, 600)).round().clip(1, 5) for mean in (4.0, 3.7))
topic = np.where(question % 2, "code", "law")
grades = pl.DataFrame({"question": question, "topic": topic, "new": new, "old": old})
grades.write_csv(folder / "grades.csv")

# Customers, whether each left, and what the model in use today predicted.
months, calls = rng.integers(1, 72, 3000), rng.poisson(2, 3000)
plan, region = rng.choice(["basic", "plus", "pro"], 3000), rng.choice(["north", "south"], 3000)
bill = (rng.normal(40, 8, 3000) + 15 * (plan == "pro")).round(2)
odds = 1.1 * calls - months / 12 + 1.5 * (plan == "basic") - 1 + rng.logistic(size=3000)
columns = {"months": months, "calls": calls, "plan": plan, "region": region, "bill": bill}
outcomes = {"today": calls > 2, "churn": odds > 0}
words = {name: np.where(has_left, "left", "stayed") for name, has_left in outcomes.items()}
pl.DataFrame(columns | words).write_csv(folder / "customers.csv")

# Payments, 0.5% of them fraud, with a model's score. Every fraud is kept, with 1 in 10 of the other
# payments online and 1 in 20 of those in a shop.
is_online = rng.random(100_000) < 0.4
is_fraud = rng.random(100_000) < np.where(is_online, 0.008, 0.003)
risk = 1 / (1 + np.exp(9.8 - 3 * rng.normal(3 * is_fraud, 1)))
weight = np.where(is_fraud, 1, np.where(is_online, 10, 20))
outcome, channel = np.where(is_fraud, "fraud", "legit"), np.where(is_online, "online", "shop")
payments = {"outcome": outcome, "score": risk.round(6), "channel": channel, "weight": weight}
pl.DataFrame(payments).filter(rng.random(100_000) < 1 / weight).write_csv(folder / "payments.csv")

# From the same source, 400 frauds and 4,000 other payments.
is_fraud = rng.permutation(4400) < 400
risk = 1 / (1 + np.exp(9.8 - 3 * rng.normal(3 * is_fraud, 1)))
cases = {"outcome": np.where(is_fraud, "fraud", "legit"), "score": risk.round(6)}
pl.DataFrame(cases).write_csv(folder / "fraud.csv")

# Five language models on 500 questions, as lm-evaluation-harness logs them with --log_samples.
ease = rng.normal(0, 1.5, 500)
for name, skill in {"large": 1.5, "tuned": 1.35, "medium": 0.9, "small": 0.6, "tiny": -0.5}.items():
    is_right = ease + skill + rng.logistic(size=500) > 0
    samples = pl.DataFrame({"doc_id": range(500), "acc": 1.0 * is_right})
    samples = samples.with_columns(filter=pl.lit("none"), filtered_resps=pl.lit([""]))
    (folder / "logs" / name).mkdir(parents=True, exist_ok=True)
    samples.write_ndjson(folder / "logs" / name / "samples_sums_2025-01-31T12-00-00.jsonl")

# A lenient judge's verdicts on 3,000 answers. People have checked 300, drawn at random.
is_good = rng.random(3000) < 0.61
judge, people = is_good | (rng.random(3000) < 0.2), pl.Series(is_good)
people = people.set(pl.Series(rng.permutation(3000) >= 300), None)
pl.DataFrame({"judge": judge, "people": people}).write_csv(folder / "judged.csv")
