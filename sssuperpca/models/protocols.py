"""What an estimator can do, for `isinstance` checks. A model of any library can conform.

`study.fitted_model.FittedModel` applies these to the steps of a `Pipeline`.
"""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from sssuperpca._utils.types import Floats, Name
from sssuperpca.models.risk_model import RiskModel


@runtime_checkable
class LinearModel(Protocol):
    """A fitted model whose risk score is an explicit formula."""

    risk_model_: RiskModel


@runtime_checkable
class SelectingModel(Protocol):
    """A fitted model or transformer that reports stable features."""

    stable_features_: list[Name]


@runtime_checkable
class SurvivalCurveModel(Protocol):
    """A model that predicts survival probabilities, as patients x times."""

    def predict_survival(self, X: Any, times: Any) -> Floats: ...


@runtime_checkable
class ClinicalModel(Protocol):
    """An estimator, fitted or not, that has the parameter `clinical`."""

    clinical: Sequence[Name] | None


@runtime_checkable
class WrappingModel(Protocol):
    """A fitted model that holds an inner estimator. A loaded model does not."""

    estimator_: Any
