"""Modules of earlier releases that have moved. Imports and pickles that name them still work."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MOVED = {
    "ermlab.core.losses": "ermlab.metrics.registry",
    "ermlab.io.model_files": "ermlab.model_files",
    "ermlab.preprocessing": "ermlab.tables.schema",
    "ermlab.preprocessing.columns": "ermlab.tables.encoding",
    "ermlab.preprocessing.encoder": "ermlab.tables.encoding",
    "ermlab.preprocessing.schema": "ermlab.tables.schema",
    "ermlab.studies.claims": "ermlab.lab.claims",
    "ermlab.studies.claims.claim": "ermlab.lab.claims.claim",
    "ermlab.studies.curves": "ermlab.lab.curves",
    "ermlab.studies.diagnosis": "ermlab.lab.diagnosis",
    "ermlab.studies.diagnosis.result": "ermlab.lab.diagnosis.result",
    "ermlab.studies.measure_ranking": "ermlab.lab.measure_ranking",
    "ermlab.studies.out_of_core": "ermlab.table_models.out_of_core",
    "ermlab.studies.problems": "ermlab.lab.problems",
}
_RENAMED = {f"{kind}Encoder": f"{kind}Column" for kind in ("Number", "Date", "Time", "Text")}
_EMPTY_PACKAGES = "ermlab.io", "ermlab.studies"


class _Redirect(MetaPathFinder, Loader):
    """Imports an old module name as a module that re-exports the new one."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in _MOVED or name in _EMPTY_PACKAGES:
            return ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _MOVED:
            for name, value in vars(import_module(_MOVED[module.__name__])).items():
                if not name.startswith("_"):
                    setattr(module, _RENAMED.get(name, name), value)


def redirect_old_modules() -> None:
    sys.meta_path.append(_Redirect())
