"""The error that ermlab raises for input it cannot use."""


class InputError(ValueError):
    """Bad input. The message gives the rule, the offending value and a remedy."""
