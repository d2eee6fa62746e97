"""This model fits its training data, but does it generalize?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ermlab.core.version import __version__ as __version__

# Names are imported on first use, so that the command line starts without the heavy libraries.
_HOMES = {
    "Audit": "workflows.results",
    "Capped": "metrics.registry",
    "Certificate": "certificates",
    "ClassificationProblem": "lab.problems.synthetic",
    "Finding": "core.findings",
    "HistogramClassifier": "histograms",
    "HistogramEnsembleRegressor": "histograms",
    "HistogramRegressor": "histograms",
    "InflatedHistogramClassifier": "interpolation",
    "InflatedHistogramRegressor": "interpolation",
    "InputError": "core.errors",
    "InterpolatingClassifier": "interpolation",
    "InterpolatingRegressor": "interpolation",
    "IvanovClassifier": "kernels",
    "IvanovRegressor": "kernels",
    "KernelEnsembleClassifier": "kernels",
    "KernelEnsembleRegressor": "kernels",
    "Loss": "metrics.registry",
    "OffGridWarning": "networks",
    "Problem": "lab.problems.protocol",
    "Ranking": "workflows.results",
    "RegressionProblem": "lab.problems.synthetic",
    "ReluNetwork": "networks",
    "SignOff": "workflows.results",
    "TableProblem": "lab.problems.table",
    "TikhonovClassifier": "kernels",
    "TikhonovRegressor": "kernels",
    "Tolerance": "metrics.registry",
    "TorchNetClassifier": "core.torch_estimators",
    "TorchNetRegressor": "core.torch_estimators",
    "add_spikes": "networks",
    "align_partition": "interpolation",
    "audit": "workflows.auditing",
    "box_network": "networks",
    "certify": "workflows.arrays",
    "certify_predictions": "workflows.arrays",
    "certify_scores": "workflows.arrays",
    "certify_training": "certificates.training",
    "choose_threshold": "evaluation.thresholds",
    "compare_bounds": "lab.bound_comparison.experiment",
    "compare_predictions": "workflows.arrays",
    "diagnose": "lab.diagnosis",
    "evaluate_measure": "lab.measures.ranking",
    "explore": "lab.explorer",
    "fit_parquet": "table_models.out_of_core",
    "learning_curve": "lab.curves.learning",
    "load": "model_files",
    "load_schema": "model_files",
    "plot_twins": "plotting",
    "population_histogram": "lab.problems.population",
    "rank": "workflows.ranking",
    "reproduce": "lab.claims",
    "save": "model_files",
    "sign_off": "workflows.sign_off",
    "sweep": "lab.curves.sweeps",
    "to_network": "networks",
}
_MODULES = {"bounds": "bounds", "measures": "networks.measures"}

if TYPE_CHECKING:
    from ermlab import bounds as bounds
    from ermlab.certificates import Certificate as Certificate
    from ermlab.certificates.training import certify_training as certify_training
    from ermlab.core.errors import InputError as InputError
    from ermlab.core.findings import Finding as Finding
    from ermlab.core.torch_estimators import TorchNetClassifier as TorchNetClassifier
    from ermlab.core.torch_estimators import TorchNetRegressor as TorchNetRegressor
    from ermlab.evaluation.thresholds import choose_threshold as choose_threshold
    from ermlab.histograms import HistogramClassifier as HistogramClassifier
    from ermlab.histograms import HistogramEnsembleRegressor as HistogramEnsembleRegressor
    from ermlab.histograms import HistogramRegressor as HistogramRegressor
    from ermlab.interpolation import InflatedHistogramClassifier as InflatedHistogramClassifier
    from ermlab.interpolation import InflatedHistogramRegressor as InflatedHistogramRegressor
    from ermlab.interpolation import InterpolatingClassifier as InterpolatingClassifier
    from ermlab.interpolation import InterpolatingRegressor as InterpolatingRegressor
    from ermlab.interpolation import align_partition as align_partition
    from ermlab.kernels import IvanovClassifier as IvanovClassifier
    from ermlab.kernels import IvanovRegressor as IvanovRegressor
    from ermlab.kernels import KernelEnsembleClassifier as KernelEnsembleClassifier
    from ermlab.kernels import KernelEnsembleRegressor as KernelEnsembleRegressor
    from ermlab.kernels import TikhonovClassifier as TikhonovClassifier
    from ermlab.kernels import TikhonovRegressor as TikhonovRegressor
    from ermlab.lab.bound_comparison.experiment import compare_bounds as compare_bounds
    from ermlab.lab.claims import reproduce as reproduce
    from ermlab.lab.curves.learning import learning_curve as learning_curve
    from ermlab.lab.curves.sweeps import sweep as sweep
    from ermlab.lab.diagnosis import diagnose as diagnose
    from ermlab.lab.explorer import explore as explore
    from ermlab.lab.measures.ranking import evaluate_measure as evaluate_measure
    from ermlab.lab.problems.population import population_histogram as population_histogram
    from ermlab.lab.problems.protocol import Problem as Problem
    from ermlab.lab.problems.synthetic import ClassificationProblem as ClassificationProblem
    from ermlab.lab.problems.synthetic import RegressionProblem as RegressionProblem
    from ermlab.lab.problems.table import TableProblem as TableProblem
    from ermlab.metrics.registry import Capped as Capped
    from ermlab.metrics.registry import Loss as Loss
    from ermlab.metrics.registry import Tolerance as Tolerance
    from ermlab.model_files import load as load
    from ermlab.model_files import load_schema as load_schema
    from ermlab.model_files import save as save
    from ermlab.networks import OffGridWarning as OffGridWarning
    from ermlab.networks import ReluNetwork as ReluNetwork
    from ermlab.networks import add_spikes as add_spikes
    from ermlab.networks import box_network as box_network
    from ermlab.networks import measures as measures
    from ermlab.networks import to_network as to_network
    from ermlab.plotting import plot_twins as plot_twins
    from ermlab.table_models.out_of_core import fit_parquet as fit_parquet
    from ermlab.workflows.arrays import certify as certify
    from ermlab.workflows.arrays import certify_predictions as certify_predictions
    from ermlab.workflows.arrays import certify_scores as certify_scores
    from ermlab.workflows.arrays import compare_predictions as compare_predictions
    from ermlab.workflows.auditing import audit as audit
    from ermlab.workflows.ranking import rank as rank
    from ermlab.workflows.results import Audit as Audit
    from ermlab.workflows.results import Ranking as Ranking
    from ermlab.workflows.results import SignOff as SignOff
    from ermlab.workflows.sign_off import sign_off as sign_off
else:
    __all__ = [*_MODULES, *_HOMES]

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"ermlab.{_MODULES[name]}")
        if name in _HOMES:
            return getattr(import_module(f"ermlab.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'ermlab' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
