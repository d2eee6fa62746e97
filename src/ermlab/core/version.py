"""The version of ermlab."""

__version__ = "0.3.0"
