"""What a saved model gives away about the rows that it was fitted on."""

from typing import Any

from ermlab.interpolation.base import Interpolator
from ermlab.kernels.ensemble.estimators import KernelEnsemble
from ermlab.kernels.machine import KernelMachine
from ermlab.networks import ReluNetwork

TWIN_CONTAINS_TABLE = (
    "A twin contains its training table, and so does its network: whoever has the file can read "
    "back the training inputs and their labels. Share it only as you would share the table."
)
KERNEL_CONTAINS_ROWS = (
    "A kernel machine contains the training inputs that it is centred on: whoever has the file "
    "can read them back. Share it only as you would share the table."
)
ENSEMBLE_CONTAINS_TABLE = (
    "A kernel ensemble contains its training table: whoever has the file can work out the training "
    "inputs and their labels. Share it only as you would share the table."
)


def disclosures(model: Any) -> list[str]:
    """Return what to tell a user who saves `model`. A network does not record its source."""
    if isinstance(model, Interpolator | ReluNetwork):
        return [TWIN_CONTAINS_TABLE]
    if isinstance(model, KernelEnsemble):
        return [ENSEMBLE_CONTAINS_TABLE]
    return [KERNEL_CONTAINS_ROWS] if isinstance(model, KernelMachine) else []
