"""The estimator classes that a model file may name."""

from typing import Any

from sssuperpca.models.catalog import MODELS, import_estimator_class

# A file cannot make the loader import any other module.
ESTIMATOR_PATHS = {
    path.rpartition(".")[2]: path
    for path in (
        *(spec.estimator for spec in MODELS.values() if spec.can_save),
        "boosting.ComponentwiseBoosting",
        "coxph.CoxPH",
        "prepared.Prepared",
    )
}


def get_estimator_class(name: str) -> Any:
    """Return the savable class called `name`, or None."""
    return import_estimator_class(ESTIMATOR_PATHS[name]) if name in ESTIMATOR_PATHS else None


def find_savable_class(value: object) -> Any:
    """Return the nearest savable class of `value`, which a user's subclass extends, or None."""
    classes = type(value).__mro__
    return next((cls for cls in classes if get_estimator_class(cls.__name__) is cls), None)
