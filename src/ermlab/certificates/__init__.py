"""Bounds applied to a model, with their assumptions attached."""

from ermlab.certificates.certificate import Certificate
from ermlab.certificates.held_out import certify, certify_predictions, compare_predictions
from ermlab.certificates.training import certify_training

__all__ = [
    "Certificate",
    "certify",
    "certify_predictions",
    "certify_training",
    "compare_predictions",
]
