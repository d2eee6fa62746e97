"""Bounds applied to a model, with their assumptions attached."""

from ermlab.certificates.certificate import Certificate
from ermlab.certificates.held_out import certify, certify_predictions

__all__ = ["Certificate", "certify", "certify_predictions"]
