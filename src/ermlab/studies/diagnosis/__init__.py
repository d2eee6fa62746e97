"""How an estimator overfits, from what label noise does to it."""

from ermlab.studies.diagnosis.result import Diagnosis
from ermlab.studies.diagnosis.run import diagnose

__all__ = ["Diagnosis", "diagnose"]
