"""The columns that fitted models need from new files, and the reading options they remember."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import normalize_column_name
from sssuperpca.io.options import ReadError
from sssuperpca.io.status import AMBIGUOUS_NAME, Status
from sssuperpca.io.tables import Tables

# The other options of a group apply only with its first.
REMEMBERED_GROUPS = [
    ("time",),
    ("start", "end"),
    ("event", "event_value"),
    ("combine", "combine_by"),
    ("missing",),
]


@dataclass(frozen=True)
class InputSchema:
    """What fitted models need.

    `columns` maps each column that they use to its categories, and `reference_columns` each further
    column of their reference models. `clinical` are the clinical columns among both.
    """

    columns: dict[str, Sequence[str]] = field(default_factory=dict)
    reference_columns: dict[str, Sequence[str]] = field(default_factory=dict)
    clinical: list[str] = field(default_factory=list)
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_models(cls, models: Any, *, with_references: bool) -> InputSchema:
        models = models if isinstance(models, list) else [models]
        columns: dict[str, Sequence[str]] = {}
        reference_columns: dict[str, Sequence[str]] = {}
        clinical: list[str] = []
        for model in models:
            inputs = getattr(getattr(model, "risk_model_", None), "inputs", None)
            if inputs is None or not inputs.named or {*map(type, inputs.columns)} - {str}:
                raise ReadError("The model must be a linear one, fitted on named columns.")
            columns |= {name: inputs.levels.get(name, ()) for name in inputs.columns}
            clinical += [] if getattr(model, "clinical", None) is None else list(model.clinical)
            clinical += list(inputs.levels)
            if with_references and (references := getattr(model, "references_", None)):
                clinical += references.clinical
                for key in references.models:
                    reference_columns |= references.get_required_columns(key)
        reference_columns = {k: v for k, v in reference_columns.items() if k not in columns}
        used = [name for name in dict.fromkeys(clinical) if name in columns | reference_columns]
        return cls(columns, reference_columns, used, getattr(models[0], "reading_", {}))

    def get_categories(self, name: str) -> Sequence[str] | None:
        """Return a column's categories: none if it is numeric, and None if no model uses it."""
        return self.columns.get(name, self.reference_columns.get(name))

    def apply_defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the user's options, and each remembered group that they do not replace."""
        explicit = {name: value for name, value in options.items() if value is not None}
        defaults: dict[str, Any] = {}
        for group in REMEMBERED_GROUPS:
            first = group[0]
            remembered = self.options.get(first)
            alternative = {"time": "start", "start": "time"}.get(first)
            is_same = normalize_column_name(
                str(explicit.get(first, remembered))
            ) == normalize_column_name(str(remembered))
            if remembered and is_same and alternative not in explicit:
                defaults |= {name: self.options[name] for name in group if name in self.options}
        # Without the training filter, the remembered `combine` could pick another region.
        is_filtered = self.options.get("filtered") or self.options.get("where")
        if is_filtered and not (explicit.get("where") or explicit.get("combine")):
            defaults = {k: v for k, v in defaults.items() if not k.startswith("combine")}
        return defaults | explicit

    def apply_outcome_defaults(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """As `apply_defaults`. Words keep their meaning in another cohort, and numbers do not."""
        merged = self.apply_defaults(options)
        if options.get("event_value") is not None or "event_value" not in merged:
            return merged
        codes = merged["event_value"]
        is_ambiguous = AMBIGUOUS_NAME.search(merged["event"])
        if self.options.get("event_inferred") or (codes == ["1"] and not is_ambiguous):
            del merged["event_value"]
        elif any(map(str.isdigit, codes)) and not is_ambiguous:
            raise ReadError(
                f"In training, events were coded {format_items(codes)}. Say how this cohort "
                "codes them with `event_value`."
            )
        return merged


def collect_remembered_options(tables: Tables, status: Status) -> dict[str, Any]:
    """Return `Cohort.reading`. It holds no condition of `where`, which can contain a patient id."""
    names = [name for group in REMEMBERED_GROUPS for name in group]
    options = {name: getattr(tables.options, name) for name in (*names, "id_pattern")}
    if len(options["time"]) == 1:
        options["time"] = options["time"][0]
    options["filtered"] = bool(tables.options.where)
    if not options["event_value"]:
        options |= {"event_value": sorted(status.event_values), "event_inferred": True}
    for name, patients in (("id", tables.features), ("outcome_id", tables.outcomes)):
        if patients and patients.id_column is not None:
            options[name] = patients.sheet.columns[patients.id_column]
    return {name: value for name, value in options.items() if value}
