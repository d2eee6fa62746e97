"""The error that ermlab raises for input it cannot use."""


class InputError(ValueError):
    """Bad input. The message gives the rule, the offending value and a remedy."""


class MissingExtraError(ImportError):
    """An optional library is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the extra {extra}: pip install "ermlab[{extra}]"')
