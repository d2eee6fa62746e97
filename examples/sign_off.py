"""Signing off: plan a test set, certify a classifier on it, and compare it with the old one."""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import ermlab

LIMIT = 0.12
problem = ermlab.ClassificationProblem(n_features=2, flip=0.05)  # Stands in for your data.
X, y = problem.sample(4000, random_state=0)
new, old = HistGradientBoostingClassifier(random_state=0).fit(X, y), LogisticRegression().fit(X, y)

n_rows, _ = ermlab.bounds.plan_error_rate(0.08, LIMIT, power=0.95)
print(f"If the error rate is 8%, {n_rows} held-out rows will likely certify {LIMIT:.0%}.\n")
X_test, y_test = problem.sample(n_rows, random_state=1)

# Each bound holds on its own. With half of delta each, the two also hold together.
certificate = ermlab.certify(new, X_test, y_test, loss="zero_one", delta=0.025)
comparison = ermlab.compare_predictions(
    y_test, new.predict(X_test), old.predict(X_test), loss="zero_one", delta=0.025
)
print(certificate, comparison.claim, comparison.verdict, sep="\n")
assert certificate.upper <= LIMIT
assert comparison.upper < 0
