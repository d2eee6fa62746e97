"""This model fits its training data, but does it generalize?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that the command line starts without the heavy libraries.
_HOMES = {
    "Capped": "core.losses",
    "Certificate": "certificates",
    "HistogramClassifier": "histograms",
    "HistogramRegressor": "histograms",
    "InflatedHistogramClassifier": "interpolation",
    "InflatedHistogramRegressor": "interpolation",
    "InputError": "core.errors",
    "Loss": "core.losses",
    "ReluNetwork": "networks",
    "Tolerance": "core.losses",
    "certify": "certificates",
    "certify_predictions": "certificates",
    "plot_twins": "plotting",
    "to_network": "networks",
}

if TYPE_CHECKING:
    from ermlab import bounds as bounds
    from ermlab.certificates import Certificate as Certificate
    from ermlab.certificates import certify as certify
    from ermlab.certificates import certify_predictions as certify_predictions
    from ermlab.core.errors import InputError as InputError
    from ermlab.core.losses import Capped as Capped
    from ermlab.core.losses import Loss as Loss
    from ermlab.core.losses import Tolerance as Tolerance
    from ermlab.histograms import HistogramClassifier as HistogramClassifier
    from ermlab.histograms import HistogramRegressor as HistogramRegressor
    from ermlab.interpolation import InflatedHistogramClassifier as InflatedHistogramClassifier
    from ermlab.interpolation import InflatedHistogramRegressor as InflatedHistogramRegressor
    from ermlab.networks import ReluNetwork as ReluNetwork
    from ermlab.networks import to_network as to_network
    from ermlab.plotting import plot_twins as plot_twins
else:
    __all__ = ["bounds", *_HOMES]

    def __getattr__(name: str) -> Any:
        if name == "bounds":
            return import_module("ermlab.bounds")
        if name in _HOMES:
            return getattr(import_module(f"ermlab.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'ermlab' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
