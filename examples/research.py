"""Research: a model's rate and kind of overfitting, and a test of a generalization measure."""

from sklearn.ensemble import ExtraTreesRegressor

import ermlab

problem = ermlab.RegressionProblem(n_features=2)
trees = ExtraTreesRegressor(10)

curve = ermlab.learning_curve(trees, problem, sizes=[250, 1000, 4000], repeats=4, random_state=0)
print(curve, end="\n\n")
curve.plot().savefig("curve.png")

diagnosis = ermlab.diagnose(trees, *problem.sample(3000, random_state=0), random_state=0)
print(diagnosis, end="\n\n")
assert diagnosis.interpolates


def output_norm(net, X, y):
    """Your own measure: here, the size of the last layer."""
    return abs(net.layers[-1][0]).sum()


for measure in (ermlab.measures.path_norm, output_norm):
    print(ermlab.evaluate_measure(measure, problem, n_trained=2, random_state=0))
