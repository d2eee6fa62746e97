"""Histogram rules on cubic partitions (Mücke and Steinwart, section 2.1), and their averages."""

from ermlab.histograms.ensemble import HistogramEnsembleRegressor
from ermlab.histograms.estimators import HistogramClassifier, HistogramRegressor

__all__ = ["HistogramClassifier", "HistogramEnsembleRegressor", "HistogramRegressor"]
