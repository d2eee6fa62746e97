"""Histogram rules on cubic partitions (Mücke and Steinwart, section 2.1)."""

from ermlab.histograms.estimators import HistogramClassifier, HistogramRegressor

__all__ = ["HistogramClassifier", "HistogramRegressor"]
