"""The table of patient characteristics, and the counts of missing values."""

import numpy as np
import pandas as pd

from sssuperpca.core.survival.curves import estimate_censoring_curve
from sssuperpca.models.development import Characteristic
from sssuperpca.preprocessing.tables import Table
from sssuperpca.study.assessment.data import AssessmentData


def describe_patients(data: AssessmentData) -> list[Characteristic]:
    """Summarise the outcome, the clinical columns and the volume."""
    patient_count = len(data.outcome)
    censoring = estimate_censoring_curve(data.outcome)
    # The margin keeps a probability of exactly one half from being lost to rounding.
    median_follow_up = censoring.times[censoring.values <= 0.5 + 1e-12][:1]

    def describe_count(count: int) -> list[float]:
        return [float(count), count / patient_count]

    rows = [
        Characteristic("patients", [float(patient_count)]),
        Characteristic("events", describe_count(data.outcome.n_events)),
        Characteristic("follow_up", median_follow_up.tolist()),
    ]
    table = Table(data.X)
    names = data.covariates.columns.tolist()
    for name, position in zip(names, table.locate_columns(names, "columns"), strict=True):
        if table.is_categorical(position):
            values = pd.Series(table.read_categories(position))
            rows += [
                Characteristic("level", describe_count(count), str(name), level)
                for level, count in values.value_counts(sort=False).items()
            ]
        else:
            values = pd.Series(data.read_numbers([name])[:, 0])
            if values.count():
                quartiles = values.quantile([0.25, 0.5, 0.75]).tolist()
                rows.append(Characteristic("quartiles", quartiles, str(name)))
        if missing_count := int(values.isna().sum()):
            rows.append(Characteristic("missing", describe_count(missing_count), str(name)))
    return rows


def find_missing_values(data: AssessmentData) -> pd.DataFrame:
    """Return patients x columns: whether each value is missing or infinite."""
    is_missing = data.X.isna().to_numpy(copy=True)
    is_float = np.array([dtype.kind == "f" for dtype in data.X.dtypes])
    if is_float.any():
        is_missing[:, is_float] |= np.isnan(data.read_numbers(data.X.columns[is_float].tolist()))
    return pd.DataFrame(is_missing, columns=data.X.columns)
