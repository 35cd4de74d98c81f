"""Stable prognostic features in wide tables with censored survival times."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sssuperpca import datasets as datasets
    from sssuperpca import io as io
    from sssuperpca import metrics as metrics
    from sssuperpca import plot as plot
    from sssuperpca import r as r
    from sssuperpca import report as report
    from sssuperpca import study as study
    from sssuperpca._utils.validation import FitWarning as FitWarning
    from sssuperpca.core.survival.target import Surv as Surv
    from sssuperpca.models.bagged import BaggedSSSuperPCA as BaggedSSSuperPCA
    from sssuperpca.models.boosting import ComponentwiseBoosting as ComponentwiseBoosting
    from sssuperpca.models.coxnet import CoxNet as CoxNet
    from sssuperpca.models.coxph import CoxPH as CoxPH
    from sssuperpca.models.hdsi import HDSI as HDSI
    from sssuperpca.models.permutation import permutation_test as permutation_test
    from sssuperpca.models.prepared import Prepared as Prepared
    from sssuperpca.models.selectors import FeatureSelector as FeatureSelector
    from sssuperpca.models.signature import SparseSignature as SparseSignature
    from sssuperpca.models.sssuperpca import SSSuperPCA as SSSuperPCA
    from sssuperpca.models.stability import StabilitySelection as StabilitySelection
    from sssuperpca.models.superpc import SupervisedPCA as SupervisedPCA
    from sssuperpca.models.univariate import univariate_cox as univariate_cox
    from sssuperpca.persistence.storage import load as load
    from sssuperpca.persistence.storage import save_model as save_model
    from sssuperpca.preprocessing.mismatch import InputMismatchError as InputMismatchError
    from sssuperpca.preprocessing.mismatch import allow_input_mismatch as allow_input_mismatch
    from sssuperpca.study import compare as compare

__version__ = "0.1.0"

# Names are imported on first use, so that `sssuperpca --help` does not wait for scikit-learn.
_SUBMODULES = ["datasets", "io", "metrics", "plot", "r", "report", "study"]
_LAZY_EXPORT_MODULES = {
    "BaggedSSSuperPCA": "models.bagged",
    "ComponentwiseBoosting": "models.boosting",
    "CoxNet": "models.coxnet",
    "CoxPH": "models.coxph",
    "FeatureSelector": "models.selectors",
    "FitWarning": "_utils.validation",
    "HDSI": "models.hdsi",
    "InputMismatchError": "preprocessing.mismatch",
    "Prepared": "models.prepared",
    "SSSuperPCA": "models.sssuperpca",
    "SparseSignature": "models.signature",
    "StabilitySelection": "models.stability",
    "SupervisedPCA": "models.superpc",
    "Surv": "core.survival.target",
    "allow_input_mismatch": "preprocessing.mismatch",
    "compare": "study",
    "permutation_test": "models.permutation",
    "load": "persistence.storage",
    "univariate_cox": "models.univariate",
}
# Not public: `model.save` reaches the persistence layer, which is above the models, through this.
_LAZY_INTERNAL_MODULES = {"save_model": "persistence.storage"}
# Type checkers take the names from the imports above.
if not TYPE_CHECKING:
    __all__ = [*_LAZY_EXPORT_MODULES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    modules = _LAZY_EXPORT_MODULES | _LAZY_INTERNAL_MODULES
    if name not in _SUBMODULES and name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sssuperpca._utils.memory import guard_imports

    with guard_imports():
        module = import_module(f"{__name__}.{modules.get(name, name)}")
    return module if name in _SUBMODULES else getattr(module, name)


def __dir__() -> list[str]:
    return sorted([*_LAZY_EXPORT_MODULES, *_SUBMODULES])
