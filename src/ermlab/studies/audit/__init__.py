"""The audit: fit the twins and their rivals on a table, and certify them on held-out rows."""

from ermlab.studies.audit.result import Audit
from ermlab.studies.audit.run import audit

__all__ = ["Audit", "audit"]
