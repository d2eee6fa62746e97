"""Independent tasks on joblib or Dask, with a progress bar and a cache."""

from ermlab.studies.running.runner import Runner

__all__ = ["Runner"]
