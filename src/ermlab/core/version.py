"""The version of ermlab."""

__version__ = "0.1.0"
