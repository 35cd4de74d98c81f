"""The table of model names, for `compare` and the command line.

Nothing heavy is imported until a model is made, so that `--help` can list the names at once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import import_module
from inspect import signature
from typing import Any, Literal

from sssuperpca._utils.extras import format_install_hint, is_extra_installed


@dataclass(frozen=True)
class ModelSpec:
    """A named model: its class under `sssuperpca.models`, and the settings that define it."""

    description: str
    estimator: str
    settings: dict[str, Any] = field(default_factory=dict)
    extra: str | None = None
    can_save: bool = True
    clinical: Literal["optional", "required", "never"] = "optional"
    defaults: dict[str, Any] = field(default_factory=dict)
    """The published settings, where they are not the estimator's own. Unlike `settings`, they may
    be changed."""
    inner_model: str | None = None
    """The name of the model passed as `estimator`, which takes all the other parameters."""


MODELS = {
    "bagged": ModelSpec("Bagged SSSuperPCA, the recommended model", "bagged.BaggedSSSuperPCA"),
    "signature": ModelSpec(
        "At most 10 features, derived from the bagged model",
        "signature.SparseSignature",
        inner_model="bagged",
    ),
    "sssuperpca": ModelSpec(
        "SSSuperPCA; the published method is min_features=0", "sssuperpca.SSSuperPCA"
    ),
    "superpc": ModelSpec("Supervised PCA", "superpc.SupervisedPCA"),
    "lasso": ModelSpec("Lasso Cox", "coxnet.CoxNet", {"l1_ratio": 1.0}, defaults={"cv": 5}),
    "elastic-net": ModelSpec(
        "Elastic-net Cox, half lasso", "coxnet.CoxNet", {"l1_ratio": 0.5}, defaults={"cv": 5}
    ),
    "ridge": ModelSpec("Ridge Cox", "coxnet.CoxNet", {"l1_ratio": 0.0}),
    "hdsi-lasso": ModelSpec(
        "HDSI with lasso draws, on the best 50 features",
        "hdsi.HDSI",
        {"penalty": "lasso"},
        defaults={"screen": 50},
    ),
    "hdsi-ridge": ModelSpec(
        "HDSI with ridge draws, on the best 50 features",
        "hdsi.HDSI",
        {"penalty": "ridge"},
        defaults={"screen": 50},
    ),
    "cindex-superpc": ModelSpec(
        "Stability selection by univariate C, then supervised PCA",
        "comparators.cindex_superpc.CindexSuperPCA",
    ),
    "stepwise-cox": ModelSpec(
        "Stepwise Cox on the best 10 features", "comparators.stepwise.StepwiseCox"
    ),
    "univariate-boosting": ModelSpec(
        "Univariate selection, then linear Cox boosting", "comparators.leger.UnivariateBoosting"
    ),
    "mrmr-weibull": ModelSpec(
        "mRMR selection, then Weibull regression", "comparators.leger.MRMRWeibull", extra="compare"
    ),
    "forest": ModelSpec(
        "Random survival forest",
        "comparators.forest.SurvivalForest",
        extra="compare",
        can_save=False,
    ),
    "deepsurv": ModelSpec(
        "DeepSurv network", "comparators.networks.DeepSurv", extra="deep", can_save=False
    ),
    "deephit": ModelSpec(
        "DeepHit network", "comparators.networks.DeepHit", extra="deep", can_save=False
    ),
    "dnnsurv": ModelSpec(
        "DNNSurv network", "comparators.networks.DNNSurv", extra="deep", can_save=False
    ),
    "kaplan-meier": ModelSpec(
        "One curve for everyone", "comparators.baselines.Baseline", clinical="never"
    ),
    "clinical": ModelSpec(
        "Cox model of the clinical columns", "comparators.baselines.Baseline", clinical="required"
    ),
    "feature:NAME": ModelSpec(
        "Cox model of one feature", "comparators.baselines.Baseline", clinical="never"
    ),
    "clinical+feature:NAME": ModelSpec(
        "Cox model of the clinical columns and one feature",
        "comparators.baselines.Baseline",
        clinical="required",
    ),
}


def get_model_spec(name: str) -> ModelSpec:
    """Look up a model name in `MODELS`.

    Parameters
    ----------
    name : str
        A name such as "lasso" or "feature:volume".

    Returns
    -------
    ModelSpec
        The model's entry.
    """
    kind, _, column = name.partition(":")
    key = f"{kind}:NAME" if column else name
    if key not in MODELS:
        hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(key, MODELS, 1))
        raise ValueError(
            f"There is no model named {name!r}.{hint} Choose from {', '.join(MODELS)}."
        )
    return MODELS[key]


def import_estimator_class(path: str) -> Any:
    """Import an estimator class.

    Parameters
    ----------
    path : str
        The class's dotted path under `sssuperpca.models`, as in `ModelSpec.estimator`.

    Returns
    -------
    type
        The estimator class.
    """
    module, _, class_name = path.rpartition(".")
    return getattr(import_module(f"sssuperpca.models.{module}"), class_name)


def require_extra(extra: str | None, purpose: str) -> None:
    """Raise an ImportError with the install command, unless the extra is installed."""
    if extra is not None and not is_extra_installed(extra):
        raise ImportError(f"{purpose} needs the extra {extra!r}. {format_install_hint(extra)}")


def require_extras(names: Iterable[str]) -> None:
    """Raise one ImportError if the named models need more than one missing extra."""
    extras = {name: extra for name in names if (extra := get_model_spec(name).extra)}
    missing = {name: e for name, e in extras.items() if not is_extra_installed(e)}
    if len(missing_extras := sorted(set(missing.values()))) > 1:
        hint = format_install_hint(",".join(missing_extras))
        raise ImportError(f"The models {', '.join(missing)} need extras. {hint}")


def make(
    name: str,
    *,
    clinical: Sequence[str | int] | None = None,
    random_state: Any = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
    **parameters: Any,
) -> Any:
    """Create an unfitted model that takes a table with missing values and clinical categories.

    Parameters
    ----------
    name : str
        A key of `MODELS`.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.
    **parameters : dict
        Passed to the estimator. One that it lacks, or that the name already sets, raises.

    Returns
    -------
    estimator
        The model, wrapped in `Prepared` if it has no parameter `clinical`.
    """
    spec = get_model_spec(name)
    require_extra(spec.extra, f"The model {name!r}")
    has_clinical = clinical is not None and len(clinical) > 0
    if spec.clinical == "required" and not has_clinical:
        raise ValueError(f"The model {name!r} needs clinical columns; name them in `clinical`.")
    if spec.clinical == "never" and has_clinical:
        raise ValueError(
            f"The model {name!r} takes no clinical columns. Leave out `clinical`, or choose "
            "'clinical' or 'clinical+feature:NAME'."
        )
    estimator = import_estimator_class(spec.estimator)
    accepted = signature(estimator).parameters
    settings = dict(spec.settings)
    if spec.inner_model is not None:
        inner = {key: parameters.pop(key) for key in list(parameters) if key not in accepted}
        settings["estimator"] = make(spec.inner_model, **inner)
    if "feature" in accepted:
        settings["feature"] = name.partition(":")[2] or None
    if unknown := [key for key in parameters if key not in accepted or key in settings]:
        settable = [key for key in accepted if key not in settings]
        marked = ", ".join(f"`{key}`" for key in unknown)
        raise ValueError(
            f"The model {name!r} does not take {marked}. It takes {', '.join(settable)}."
        )
    shared = {
        "clinical": clinical,
        "random_state": random_state,
        "n_jobs": n_jobs,
        "verbose": verbose,
    }
    settings |= {key: value for key, value in shared.items() if key in accepted}
    model = estimator(**settings, **spec.defaults | parameters)
    if "clinical" in accepted:
        return model
    return import_estimator_class("prepared.Prepared")(model, clinical=clinical)
