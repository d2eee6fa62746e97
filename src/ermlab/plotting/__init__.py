"""Figures of anything that has `predict`."""

from ermlab.plotting.twins import plot_twins

__all__ = ["plot_twins"]
