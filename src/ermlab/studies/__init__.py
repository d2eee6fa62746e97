"""Whole investigations, each from input to a result object."""
