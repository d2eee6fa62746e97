"""Certificates for a table of truths and predictions that any system made."""

from ermlab.workflows.signoff.certifying import sign_off
from ermlab.workflows.signoff.result import SignOff

__all__ = ["SignOff", "sign_off"]
