"""Certificates for a table of truths and predictions that any system made."""

from ermlab.studies.signoff.result import Entry, SignOff
from ermlab.studies.signoff.run import sign_off
from ermlab.studies.signoff.scoring import Scoring

__all__ = ["Entry", "Scoring", "SignOff", "sign_off"]
