"""Distinguish a gene such as EFS or TTR from the endpoint with the same abbreviation."""

import re

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats

NEIGHBOR_COUNT = 50
GENE_SYMBOL = re.compile(
    r"(?!(?:AGE|SEX|GENDER|RACE|STAGE|GRADE|SITE|BMI|ECOG|KPS|HPV|TNM)$)"
    r"(?:[A-Z][A-Z\d]{2,}|C\w\d?orf\d+|[A-Z][a-z]{1,5}\d\w{0,3})(?:[-.][A-Z\d]+)*(?:[\W_]+\d+\)?)?"
)
APPROVED_SYMBOL = re.compile(r"(?:EFS|NRM|TTR|Efs|Nrm|Ttr)(?:[\W_]+\d+\)?)?")
MIN_LOWERCASE_TABLE_WIDTH = 200
MAX_LOG_EXPRESSION = 30.0
"""Logarithms and z-scores of expression are below this; times in days or months exceed it."""


def is_gene_column(names: pd.Index, values: Floats, index: int) -> bool:
    """Return whether column `index` resembles the adjacent columns of an expression table."""
    start = max(0, min(index - NEIGHBOR_COUNT // 2, len(names) - NEIGHBOR_COUNT - 1))
    neighbors = [k for k in range(start, min(len(names), start + NEIGHBOR_COUNT + 1)) if k != index]
    if len(neighbors) < 2:
        return False
    column = np.nan_to_num(values[:, index])
    others = np.nan_to_num(values[:, neighbors])
    magnitudes = np.abs(others).max(axis=0)
    is_log_scale = np.quantile(magnitudes, 0.9) < MAX_LOG_EXPRESSION
    is_indicator = np.isin(column, (0, 1)).all()
    symbol_count = sum(bool(GENE_SYMBOL.fullmatch(str(names[k]))) for k in neighbors)
    if symbol_count >= max(2, len(neighbors) / 3) or _is_lowercase_symbol(names, index):
        if is_indicator:
            is_count_table = (others == np.round(others)).all(axis=0).mean() > 0.5
            return bool(is_count_table or column.mean() < 0.1)
        return not (is_log_scale and column.max() > 2 * MAX_LOG_EXPRESSION and column.min() >= 0)
    if not APPROVED_SYMBOL.fullmatch(str(names[index])) or is_indicator:
        return False
    has_same_scale = is_log_scale and others.min() >= 0 and column.max() <= 1.5 * magnitudes.max()
    return bool((column < 0).mean() > 0.1 or has_same_scale)


def _is_lowercase_symbol(names: pd.Index, index: int) -> bool:
    """Whether it is an approved symbol in a wide table of varied, lower-case symbols."""
    if len(names) < MIN_LOWERCASE_TABLE_WIDTH or not APPROVED_SYMBOL.fullmatch(
        str(names[index]).upper()
    ):
        return False
    sample = [str(name).upper() for name in names[:: len(names) // NEIGHBOR_COUNT]]
    stems = {re.split(r"\d", name)[0] for name in sample if GENE_SYMBOL.fullmatch(name)}
    return len(stems) >= len(sample) / 2
