"""The row filter: the conditions of `where`."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Mask
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import convert_to_label, normalize_text
from sssuperpca.io.options import ReadError, compile_pattern
from sssuperpca.io.sheet import Sheet

CONDITION = re.compile(r"(.+?)(!=|!~|<=|>=|==|=|~|<|>)(.*)", re.DOTALL)
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
UNNAMED_ID_NAMES = ("sample", "id")
"""The names by which a condition refers to ids that have no column name, such as a header's."""


@dataclass(frozen=True)
class Condition:
    """One parsed condition, such as `age>=18`."""

    text: str
    name: str
    relation: str
    value: str

    @property
    def is_negated(self) -> bool:
        return self.relation.startswith("!")

    @property
    def excludes_missing(self) -> bool:
        return self.relation == "!=" and not self.value

    def targets_id(self, sheet: Sheet, id_column: int | None) -> bool:
        if sheet.has_column(self.name):
            return sheet.find_column(self.name) == id_column
        is_unnamed = id_column is None or not sheet.columns[id_column]
        return is_unnamed and normalize_text(self.name) in UNNAMED_ID_NAMES

    def match_labels(self, labels: Sequence[str]) -> Mask:
        """Return which labels match the value, before any negation."""
        if "~" in self.relation:
            pattern = compile_pattern("where", self.value)
            return np.array([bool(pattern.search(label)) for label in labels])
        allowed = {
            normalize_text(convert_to_label(choice.strip())) for choice in self.value.split("|")
        }
        return np.array([normalize_text(label) in allowed for label in labels])


def parse_condition(text: str) -> Condition:
    match = CONDITION.fullmatch(text)
    if match is None:
        raise ReadError(f"`where` must be like 'ROI=GTV-1' or 'age>=18'; got {text!r}.")
    return Condition(text, match[1].strip(), match[2], match[3].strip())


def read_id_labels(sheet: Sheet, id_column: int | None) -> list[str]:
    """Return each row's id, which is its number from 1 if `id_column` is None."""
    if id_column is None:
        return [str(number) for number in range(1, len(sheet) + 1)]
    return [convert_to_label(cell) for cell in sheet.get_cells(id_column)]


def evaluate_conditions(
    tables: Sequence[tuple[Sheet, int | None]], where: Sequence[str]
) -> list[dict[Condition, Mask]]:
    """For each sheet and its id column, return the rows that meet each condition that applies."""
    masks: list[dict[Condition, Mask]] = [{} for _ in tables]
    for condition in map(parse_condition, where):
        unmatched: list[tuple[Sheet, list[str], bool]] = []
        for (sheet, id_column), table_masks in zip(tables, masks, strict=True):
            is_id = condition.targets_id(sheet, id_column)
            column = sheet.find_column(condition.name)
            if condition.relation in ORDERINGS:
                if column is not None:
                    table_masks[condition] = _compare_numbers(sheet, column, condition)
            elif is_id or column is not None:
                labels = read_id_labels(sheet, id_column if is_id else column)
                matches = condition.match_labels(labels)
                if matches.any() or not condition.value:
                    table_masks[condition] = ~matches if condition.is_negated else matches
                else:
                    unmatched.append((sheet, labels, is_id))
        is_applied = any(condition in table_masks for table_masks in masks)
        for sheet, labels, is_id in unmatched:
            # The join extends a condition on one table's ids to the other table.
            if not (is_id and is_applied):
                raise ReadError(
                    f"`where` {condition.text!r} matches no value of {condition.name!r} in "
                    f"{sheet.name}, which holds {format_items(dict.fromkeys(labels))}."
                )
        if not is_applied:
            hint = tables[0][0].suggest_columns(condition.name)
            raise ReadError(f"There is no column {condition.name!r}, for `where`. {hint}")
    return masks


def _compare_numbers(sheet: Sheet, column: int, condition: Condition) -> Mask:
    try:
        limit = float(condition.value)
    except ValueError:
        raise ReadError(
            f"In `where`, {condition.relation} needs a number; got {condition.value!r}."
        ) from None
    values, invalid = sheet.parse_numbers(np.arange(len(sheet)), np.array([column]))
    if invalid.any():
        raise sheet.build_invalid_number_error(
            int(invalid.argmax()), column, "`where` cannot compare it."
        )
    return ORDERINGS[condition.relation](values[:, 0], limit)
