"""The error that ermlab raises for input it cannot use."""


class InputError(ValueError):
    """Bad input. The message gives the rule, the offending value and a remedy."""


class MissingExtraError(ImportError):
    """An optional library is not installed."""


def missing_extra(feature: str, extra: str) -> MissingExtraError:
    return MissingExtraError(f'{feature} needs the extra {extra}: pip install "ermlab[{extra}]"')
