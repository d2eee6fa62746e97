"""Public tables, as the benchmarks use them."""

from pathlib import Path

import numpy as np

from ermlab.tables.dataset import Roles, read_dataset
from ermlab.tables.readers import read_table
from ermlab.workflows.auditing.split import Split, split_at_random


def audit_split(path: Path, seed: int, task: str | None = None) -> Split:
    """Return a table whose last column is the target, split and encoded as an audit does it."""
    table = read_table(path)
    data = read_dataset(table, Roles(table.names[-1], task), least_rows=10)
    return split_at_random(data, np.random.default_rng(seed), share=0.2)
