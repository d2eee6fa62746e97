"""The audit: fit a model on a table, certify it on held-out rows, and check the test itself."""

from ermlab.workflows.auditing.result import Audit
from ermlab.workflows.auditing.split import HELD_OUT_SHARE
from ermlab.workflows.auditing.workflow import audit

__all__ = ["HELD_OUT_SHARE", "Audit", "audit"]
