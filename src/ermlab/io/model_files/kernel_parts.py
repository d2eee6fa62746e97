"""The fitted state of a kernel machine as plain values and arrays, and back."""

from dataclasses import asdict

import numpy as np

from ermlab.io.model_files.parts import Saved, shaped
from ermlab.kernels.expansion import ClippedExpansion, Expansion
from ermlab.kernels.functions import Kernel, Polynomial, Precomputed, Radial, Scaled
from ermlab.kernels.machine import KernelMachine
from ermlab.kernels.problem import RegularizationPath
from ermlab.kernels.radial import PROFILES

_RESULTS = (
    "regularization",
    "max_norm",
    "rkhs_norm",
    "norm_bound",
    "rank",
    "solver",
    "approximation_error",
    "loo_residuals",
)


def describe_machine(model: KernelMachine) -> Saved:
    results = {name: getattr(model, f"{name}_") for name in _RESULTS if hasattr(model, f"{name}_")}
    path = asdict(model.path_) if hasattr(model, "path_") else None
    return {"expansion": asdict(model.expansion_), "path": path, "results": results}


def rebuild_machine(model: KernelMachine, saved: Saved) -> None:
    model.expansion_ = rebuild_expansion(saved["expansion"], model.n_features_in_)
    if saved["path"] is not None:
        model.path_ = RegularizationPath(**saved["path"])
    for name in _RESULTS:
        if name in saved["results"]:
            setattr(model, f"{name}_", saved["results"][name])


def rebuild_expansion(saved: Saved, n_features: int) -> Expansion:
    kernel, centres = rebuild_kernel(saved["kernel"], n_features), saved["centres"]
    if isinstance(kernel, Scaled):
        shaped(centres, None, n_features)
    elif not np.isin(shaped(centres, None), np.arange(n_features)).all():
        raise ValueError("a centre is no training row")
    intercept = shaped(saved["intercept"], None)
    coefficients = shaped(saved["coefficients"], len(centres), len(intercept))
    if "y_range" not in saved:
        return Expansion(kernel, centres, coefficients, intercept)
    (low, high), spread = saved["y_range"], shaped(saved["spread"], len(centres), None)
    return ClippedExpansion(kernel, centres, coefficients, intercept, (low, high), spread)


def rebuild_kernel(saved: Saved, n_features: int) -> Kernel:
    if "name" not in saved:
        return Precomputed(**saved)
    for name in ("shift", "scale"):
        shaped(saved[name], n_features)
    return (Radial if saved["name"] in PROFILES else Polynomial)(**saved)
