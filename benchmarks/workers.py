"""The speed-up of a learning curve on two workers: joblib's, and those of a Dask cluster.

The Dask clusters are worker processes on the same machine, and all runs must give equal results.
"""

from collections.abc import Iterator

from distributed import LocalCluster
from harness import best_times, print_setup, print_table
from sklearn.ensemble import RandomForestRegressor

import ermlab


def curve(**where: object) -> object:
    problem, forest = ermlab.RegressionProblem(n_features=4), RandomForestRegressor(30)
    options = {"sizes": [500, 1000, 2000], "repeats": 12, "random_state": 0}
    return ermlab.learning_curve(forest, problem, **options, **where).table


def cluster(n_workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def compare() -> Iterator[dict[str, object]]:
    with cluster(1) as one, cluster(2) as two:
        expected = curve()
        places = {
            "joblib": [{"n_jobs": 1}, {"n_jobs": 2}],
            "Dask": [{"scheduler": c.scheduler_address} for c in (one, two)],
        }
        for name, (single, double) in places.items():
            assert curve(**single).equals(expected)
            assert curve(**double).equals(expected)
            times = best_times({"1": lambda w=single: curve(**w), "2": lambda w=double: curve(**w)})
            yield {
                "workers of": name,
                "one": f"{times['1']:.1f} s",
                "two": f"{times['2']:.1f} s",
                "speed-up": f"{times['1'] / times['2']:.2f}",
            }


if __name__ == "__main__":
    print_setup("joblib", "distributed")
    print_table("36 random forests", compare())
