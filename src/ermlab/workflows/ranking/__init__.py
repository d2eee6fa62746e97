"""`rank`: which of several models may be the best."""

from ermlab.workflows.ranking.workflow import rank

__all__ = ["rank"]
