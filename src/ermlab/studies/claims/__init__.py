"""Every claim of the two sources as a seeded experiment, on ermlab's public estimators."""

from ermlab.studies.claims.claim import Outcome
from ermlab.studies.claims.run import CLAIMS, reproduce

__all__ = ["CLAIMS", "Outcome", "reproduce"]
