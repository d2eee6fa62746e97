"""Certificates with no held-out rows."""

from ermlab.certificates.training.run import TRAINING_METHODS, certify_training

__all__ = ["TRAINING_METHODS", "certify_training"]
