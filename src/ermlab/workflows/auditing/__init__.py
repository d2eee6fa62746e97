"""The audit: split a table, fit a model, evaluate it, and build the twins."""

from ermlab.workflows.auditing.workflow import audit

__all__ = ["audit"]
