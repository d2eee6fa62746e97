"""Bounds as pure functions of numbers. Each names its assumptions and rounds to the safe side."""

from ermlab.bounds.means import METHODS, mean_lower, mean_upper

__all__ = ["METHODS", "mean_lower", "mean_upper"]
