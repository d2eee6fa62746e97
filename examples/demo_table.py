"""Write Fisher's iris measurements, which scikit-learn ships, to the CSV file named."""

import csv
import sys
from pathlib import Path

from sklearn.datasets import load_iris

iris = load_iris()
path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
with path.open("w", newline="", encoding="utf-8") as file:
    table = csv.writer(file)
    table.writerow([*iris.feature_names, "species"])
    for measurements, species in zip(iris.data, iris.target, strict=True):
        table.writerow([*measurements, iris.target_names[species]])
