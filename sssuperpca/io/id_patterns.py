"""Ids that contain a patient's id: prefixes, suffixes, and patterns that remove them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from sssuperpca._utils.types import SurvArray
from sssuperpca._utils.validation import format_items
from sssuperpca.io.options import ReadError, compile_pattern

WORD = re.compile(r"\d+|[^\W\d_]+")
PUNCTUATION = re.compile(r"[\W_]")
MAX_ID_LENGTH = 200
TCGA_PATIENT_PATTERN = r"^TCGA.\w\w.\w{4}"
NUMBER_PATTERN = r"0*(\d+)$"


def extract_patient_id(label: str, pattern: str) -> str:
    """Return the group of `pattern` in `label`, or else its whole match; "" without a match."""
    match = compile_pattern("id_pattern", pattern).search(label)
    return (match[match.re.groups] or "") if match else ""


def normalize_punctuation(label: str) -> str:
    """Replace punctuation by dots, as R's `make.names` does to a header."""
    return PUNCTUATION.sub(".", label)


def list_prefixes(label: str) -> list[str]:
    """Return `label` up to the end of each run of letters or digits but the last."""
    return [label[: word.end()] for word in WORD.finditer(label[:MAX_ID_LENGTH])][:-1]


def list_suffixes(label: str) -> list[str]:
    """Return `label` from the start of each run of letters or digits but the first."""
    return [prefix[::-1] for prefix in list_prefixes(label[::-1])]


def match_affixes(
    labels: Collection[str], known: Collection[str], *, suffixes: bool = False
) -> dict[str, str]:
    """Map each label to its longest prefix, or suffix, that is in `known` up to punctuation."""
    keys = set(map(normalize_punctuation, known))
    list_affixes = list_suffixes if suffixes else list_prefixes
    return {
        label: affix
        for label in labels
        for affix in list_affixes(label)
        if normalize_punctuation(affix) in keys
    }


def count_matches(labels: Collection[str], known: Collection[str]) -> tuple[int, int]:
    """Count the labels in `known`, up to punctuation; and the others with a prefix in it."""
    keys = set(map(normalize_punctuation, known)) - {""}
    others = [label for label in labels if normalize_punctuation(label) not in keys]
    return len(labels) - len(others), len(match_affixes(others, known))


def iterate_valid_patterns(labels: Collection[str], expected: Mapping[str, str]) -> Iterator[str]:
    """Yield patterns that match every label and extract the `expected` patient ids."""
    label, patient = max(expected.items(), key=lambda pair: pair[0] != pair[1])
    for pattern in _generate_patterns(label, patient):
        extracted = {label: extract_patient_id(label, pattern) for label in labels}
        if all(extracted.values()) and all(extracted[k] == v for k, v in expected.items()):
            yield pattern


def _generate_patterns(label: str, patient: str) -> list[str]:
    """Generalise one example, from the most specific pattern to the least."""
    parts = re.split(r"([\W_]+)", patient)
    fields = [_escape(part) if k % 2 else "[A-Za-z0-9]+" for k, part in enumerate(parts)]
    shapes = [re.sub(r"\d+", r"\\d+", _escape(patient)), "".join(fields)]
    if label.startswith(patient):
        separator = _escape(label[len(patient) :][:1])
        ends = [f"^(.+?){separator}", f"^(.+){separator}", f"^.{{{len(patient)}}}"]
        return [TCGA_PATIENT_PATTERN, *(f"^{shape}" for shape in shapes), *ends]
    separator = _escape(label[: -len(patient)][-1:])
    starts = [f"{separator}(.+)$", f".{{{len(patient)}}}$"]
    return [*(f"{shape}$" for shape in shapes), *starts]


def _escape(text: str) -> str:
    """As `re.escape`, but hyphens and spaces stay readable."""
    return re.sub(r"([][.^$*+?{}|()\\])", r"\\\1", text)


def find_join_pattern(
    labels: Collection[str], known: Collection[str], expected: Mapping[str, str]
) -> str | None:
    """Return a pattern that extracts the `expected` ids, and changes no id in `known`."""
    for pattern in iterate_valid_patterns(labels, expected) if expected else ():
        if all(extract_patient_id(label, pattern) in ("", label) for label in known):
            return pattern
    return None


def find_common_pattern(first: Collection[str], second: Collection[str]) -> str | None:
    """Return a pattern under which two disjoint sets of ids mostly overlap."""
    required_count = min(len(first), len(second)) / 2
    for labels, known in ((first, second), (second, first)):
        for suffixes in (False, True):
            expected = match_affixes(labels, known, suffixes=suffixes)
            pattern = find_join_pattern(labels, known, expected)
            if pattern and len(set(expected.values())) > required_count:
                return pattern
    numbers = [{extract_patient_id(k, NUMBER_PATTERN) for k in ids} for ids in (first, second)]
    is_one_to_one = [len(values - {""}) for values in numbers] == [len(first), len(second)]
    overlaps = len(numbers[0] & numbers[1]) > required_count
    return NUMBER_PATTERN if is_one_to_one and overlaps else None


def check_shared_affixes(ids: Sequence[str], y: SurvArray) -> None:
    """Raise for ids such as P1_a and P1_b, or CT_P1 and PET_P1, if most share their outcome."""
    groups: dict[int, dict[str, list[str]]] = {}
    for label in ids:
        prefixes = enumerate([*list_prefixes(label), label])
        for depth, affix in [*prefixes, *zip(count(-1, -1), list_suffixes(label))]:
            groups.setdefault(depth, {}).setdefault(affix, []).append(label)
    outcomes = dict(zip(ids, y.tolist(), strict=True))
    for depth, by_affix in groups.items():
        shared = {affix: labels for affix, labels in by_affix.items() if len(labels) > 1}
        same_outcome = {
            a: labels for a, labels in shared.items() if len({*map(outcomes.get, labels)}) == 1
        }
        if len(by_affix) > 1 and len(same_outcome) > len(shared) / 2:
            expected = {label: affix for affix, labels in same_outcome.items() for label in labels}
            pattern = _find_grouping_pattern(outcomes, expected)
            raise ReadError(
                f"The ids {format_items(expected)} {'begin' if depth >= 0 else 'end'} alike and "
                "have "
                "the same outcome, so they look like rows of one patient, who must not be both "
                "trained and tested on. Extract the patient with `id_pattern` or, if they are "
                "different patients, set that option to '.+'.",
                {"id_pattern": pattern} if pattern else None,
            )


def _find_grouping_pattern(
    outcomes: Mapping[str, object], expected: Mapping[str, str]
) -> str | None:
    """Return a valid pattern that never gives one patient two outcomes."""
    for pattern in iterate_valid_patterns(outcomes, expected):
        pairs = {(extract_patient_id(label, pattern), value) for label, value in outcomes.items()}
        if len(pairs) == len(dict(pairs)):
            return pattern
    return None
