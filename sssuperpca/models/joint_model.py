"""The summary of a model that adds a feature score to clinical terms.

It has no confidence intervals or p-values: the same patients selected and weighted the features.
"""

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.regression import CoxFit
from sssuperpca.models.coxph import warn_if_diverging
from sssuperpca.models.summary import tabulate_coefficients
from sssuperpca.preprocessing.inputs import TrainingData


def summarize_clinical_terms(
    training: TrainingData, coef: Floats, clinical_fit: CoxFit
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the table of the clinical entries of `coef`, and notes on those that diverge."""
    names = training.clinical_names
    if not names:
        return {}, []
    scale = np.std(training.clinical, axis=0, ddof=1)
    table = tabulate_coefficients(names, coef[training.clinical_index], scale)
    return {"Clinical coefficients": table}, warn_if_diverging(clinical_fit, names)
