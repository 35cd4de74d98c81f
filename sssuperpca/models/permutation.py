"""A permutation test of what features add to the clinical columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.parallel import count_workers, limit_blas_threads
from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, Indices, Name, Seed, SurvArray
from sssuperpca._utils.validation import check_integer, check_number, format_items, select_names
from sssuperpca.core.selection.permutation import (
    PermutationInference,
    run_permutation_test,
    select_forward,
)
from sssuperpca.core.selection.permutation_null import find_undetermined_columns
from sssuperpca.core.selection.permutation_scores import compute_scores
from sssuperpca.core.survival.target import SurvivalTarget, align_outcome
from sssuperpca.models.bagged import CLIP_QUANTILE
from sssuperpca.models.base import describe_training_data
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.cohort_checks import check_cohort
from sssuperpca.preprocessing.inputs import TrainingData, prepare_training_data
from sssuperpca.preprocessing.tables import Table

MIN_EVENT_COUNT = 10
SHOWN_FEATURE_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTestResult:
    """The result of `permutation_test`. It prints as its summary.

    Attributes
    ----------
    global_p_value : float
        The p-value for the null hypothesis that no feature adds to the clinical columns.
    table : DataFrame
        One row per feature, in the order of X: the score statistic `z` (positive for a higher
        hazard), its unadjusted `p_value`, `p_adjusted` for the family-wise error rate, and
        `q_value` for the false discovery rate.
    selected_features : list
        A non-redundant list, in order of entry: each adds to the clinical columns and to the
        features before it, at the family-wise level `alpha`.
    untested_features : list
        Features that are constant, or determined by the clinical columns and the centre. They
        have `z` 0 and p-values of 1, and do not count towards the multiplicity.
    n_permutations : int
        The number of permutations.
    alpha : float
        The level of `selected_features`.
    facts : dict
        The description of the data with which the summary begins.
    notes : list of str
        Statements about what limits the test on these data.
    """

    global_p_value: float
    table: pd.DataFrame
    selected_features: list[Name]
    untested_features: list[Name]
    n_permutations: int
    alpha: float
    facts: dict[str, str]
    notes: list[str]

    def summary(self) -> Summary:
        """Summarise the test and its strongest features.

        Returns
        -------
        Summary
            It prints as text, and renders in a notebook.
        """
        level = f"{self.alpha:g}"
        significant_counts = (self.table[["p_adjusted", "q_value"]] <= self.alpha).sum()
        facts = self.facts | {
            "Permutations": f"{self.n_permutations:,}",
            "Global p-value": f"{self.global_p_value:.3g}",
            f"p_adjusted <= {level}": f"{significant_counts['p_adjusted']:,}",
            f"q_value <= {level}": f"{significant_counts['q_value']:,}",
            "Selected features": format_items(self.selected_features, 30) or "none",
        }
        order = np.argsort(-self.table["z"].abs().to_numpy(), kind="stable")
        strongest = self.table.iloc[order[:SHOWN_FEATURE_COUNT]]
        adjustment = " beyond the clinical columns" if "Clinical" in self.facts else ""
        conclusion = (
            f"The features carry prognostic information{adjustment}, at the {level} level."
            if self.global_p_value <= self.alpha
            else f"The global test finds no evidence, at the {level} level, that the features "
            f"carry prognostic information{adjustment}."
        )
        return Summary(
            "Permutation test", facts, {"Strongest features": strongest}, [conclusion, *self.notes]
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def permutation_test(
    X: Any,
    y: SurvArray,
    *,
    clinical: Sequence[Name] | None = None,
    centre: Name | None = None,
    n_permutations: int = 9999,
    alpha: float = 0.05,
    keep: Collection[Name] = (),
    random_state: Seed = None,
    n_jobs: int | None = -1,
) -> PermutationTestResult:
    """Test whether features are prognostic beyond the clinical columns, and which ones are.

    The martingale residuals of the Cox model on the clinical columns are permuted among patients
    of the same centre and of similar clinical risk. As in `BaggedSSSuperPCA`, missing values are
    imputed, and features are clipped at their 2nd and 98th percentiles.

    Parameters
    ----------
    X : DataFrame or array of shape (n_patients, n_columns)
        Features, clinical columns and the centre.
    y : survival outcome
        One time and event for each row, as from `Surv`.
    clinical : list of columns, optional
        Numeric or categorical columns to adjust for.
    centre : column, optional
        The column of centre labels. Each centre has its own baseline hazard, and patients are
        compared within centres only. Missing labels form one further centre.
    n_permutations : int, default 9999
        The smallest possible p-value is 1 / (n_permutations + 1).
    alpha : float, default 0.05
        The family-wise level of each step of `selected_features`.
    keep : collection of columns
        Columns that were known at the start of follow-up, although the data leakage check
        reports them.
    random_state : int, Generator or None
        The seed of the permutations.
    n_jobs : int or None, default -1
        The number of workers; -1 for all cores. It does not affect the result.

    Returns
    -------
    PermutationTestResult
        With `global_p_value`, `table` and `selected_features`.

    References
    ----------
    Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.

    Benjamini and Hochberg (1995). Controlling the false discovery rate. Journal of the Royal
    Statistical Society B 57:289.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv, permutation_test
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 50))
    >>> time = rng.exponential(np.exp(-X[:, 3]))
    >>> y = Surv(np.minimum(time, 2), time < 2)
    >>> result = permutation_test(X, y, n_permutations=999, random_state=0)
    >>> result.global_p_value < 0.01, result.selected_features
    (True, [3])
    """
    data = prepare_test_data(X, y, clinical, centre)
    check_cohort(data.X, data.training.outcome, [] if clinical is None else clinical, keep)
    return run_prepared_test(
        data, n_permutations=n_permutations, alpha=alpha, random_state=random_state, n_jobs=n_jobs
    )


@dataclass(frozen=True, eq=False)
class PermutationData:
    """X without its centre column, its variables, centre codes, and the standardised features."""

    X: Any
    training: TrainingData
    centres: Indices
    features: Floats


@limit_blas_threads()
def prepare_test_data(
    X: Any, y: Any, clinical: Sequence[Name] | None = None, centre: Name | None = None
) -> PermutationData:
    """Impute, clip and standardise a raw table. No leakage or duplicate check is made."""
    centres = None
    if centre is not None:
        X, centres = _split_centre(X, centre)
        if isinstance(clinical, list | tuple) and centre in clinical:
            raise ValueError(
                f"Column {centre!r} is in both centre and clinical. Remove it from clinical."
            )
    if hasattr(X, "columns") and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    outcome = align_outcome(y, X)
    # No model exists without a comparable pair, but a test does. Preprocessing ignores the outcome.
    placeholder = SurvivalTarget(np.arange(float(len(outcome))), np.ones_like(outcome.event))
    training = prepare_training_data(
        X, placeholder, impute=True, clip=CLIP_QUANTILE, clinical=clinical
    )
    training = replace(training, outcome=outcome)
    if centres is None:
        centres = np.zeros(len(outcome), dtype=np.intp)
    features = training.standardize_features().values
    if training.has_clinical:
        # Clipping alone would make a copy of a clinical column differ from it.
        unclipped = replace(training.inputs, low=None, high=None).transform(X)
        scaled = standardize_columns(unclipped, column_indices=training.feature_index).values
        features[:, ~find_undetermined_columns(scaled, training.clinical, centres)] = 0
    return PermutationData(X, training, centres, features[:, :0] if training.is_empty else features)


@limit_blas_threads()
def run_prepared_test(
    data: PermutationData,
    *,
    n_permutations: int = 9999,
    alpha: float = 0.05,
    select: bool = True,
    random_state: Seed = None,
    n_jobs: int | None = -1,
) -> PermutationTestResult:
    """As `permutation_test`, on prepared data. Without `select`, `selected_features` is empty."""
    n_permutations = check_integer("n_permutations", n_permutations, 1)
    alpha = check_number("alpha", alpha, 0, 1, above=True, below=True)
    count_workers(n_jobs)
    rng = make_rng(random_state)
    training = data.training
    problem = (data.features, training.outcome, training.clinical, data.centres)
    inference = run_permutation_test(compute_scores(*problem), n_permutations, rng, n_jobs)
    selected = []
    if select:
        selected = select_forward(
            *problem,
            inference,
            alpha=alpha,
            permutation_count=n_permutations,
            rng=rng,
            n_jobs=n_jobs,
        )
    names = [] if training.is_empty else training.feature_names
    untested = select_names(names, ~inference.is_tested)
    facts = describe_training_data(training)
    if data.centres.any():
        facts["Centres"] = f"{data.centres.max() + 1:,}"
    return PermutationTestResult(
        inference.global_p_value,
        _tabulate_features(names, inference),
        [names[index] for index in selected],
        untested,
        n_permutations,
        alpha,
        facts,
        _describe_limits(data, inference, untested, n_permutations, alpha),
    )


def _split_centre(X: Any, centre: Name) -> tuple[pd.DataFrame, Indices]:
    """Return X without the column `centre`, and each row's centre code."""
    if not isinstance(centre, str | int | np.integer):
        raise ValueError(f"centre must name one column of X; got a {type(centre).__name__}.")
    table = Table(X, has_text=True)
    [position] = table.locate_columns([centre], "the centre column")
    codes = np.unique(table.read_categories(position).codes, return_inverse=True)[1]
    frame = X.to_pandas() if hasattr(X, "to_pandas") else X
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame(frame).infer_objects()
    return frame.drop(columns=frame.columns[position]), codes


def _tabulate_features(names: Sequence[Name], inference: PermutationInference) -> pd.DataFrame:
    columns = {
        "z": inference.z,
        "p_value": inference.p_values,
        "p_adjusted": inference.p_adjusted,
        "q_value": inference.q_values,
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="feature"))


def _describe_limits(
    data: PermutationData,
    inference: PermutationInference,
    untested: list[Name],
    n_permutations: int,
    alpha: float,
) -> list[str]:
    notes = []
    outcome = data.training.outcome
    if not data.features.shape[1]:
        notes.append("X has no feature to test.")
    if not outcome.has_comparable_pair():
        notes.append("No patient is known to have outlived another, so every p-value is 1.")
    elif outcome.n_events < MIN_EVENT_COUNT:
        notes.append(
            f"With fewer than {MIN_EVENT_COUNT} events the test has little power: a large p-value "
            "does not show that the features are uninformative."
        )
    if inference.has_dependent_censoring:
        notes.append(
            "The length of follow-up is associated with the features. To allow for this, the "
            "variance of z is re-estimated in every permutation."
        )
    if untested:
        notes.append(
            "Not tested, because constant or determined by the clinical columns or the centre: "
            f"{format_items(untested)}."
        )
    if single_count := np.count_nonzero(np.bincount(data.centres) == 1):
        notes.append(f"Centres with one patient contribute nothing to the test: {single_count:,}.")
    if 1 / (n_permutations + 1) > alpha:
        notes.append(
            f"With n_permutations={n_permutations}, no p-value can be as small as alpha={alpha:g}."
        )
    return notes
