"""Parse a cell as a name, a category, a missing value or a number."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sssuperpca._utils.types import Floats, Mask
from sssuperpca.io.writing import unescape_csv_formula

SEPARATOR = "\x1f"
"""Between the cells of a record, whatever the file had."""
MISSING_CODES = {
    *("", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#null!", "<na>"),
    # GDC. `clean_cell` removes the apostrophe of its code '--.
    *("--", "not reported", "not available", "not allowed to collect"),
    # TCGA's biotab files, and the cBioPortal and Xena tables derived from them.
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]", "[unknown]"),
    *("[discrepancy]", "[pending]", "[completed]", "[redacted]"),
    # SAS and Stata.
    *(f".{suffix}" for suffix in ("", "_", *ascii_lowercase)),
}
"""Lower-case strings that are missing values in a column of any type."""
# The additional codes can be categories, as a receptor status "-" or a treatment "none" is.
NUMERIC_MISSING_CODES = MISSING_CODES | {"none", "-", "?"}
IMAGINARY_TOLERANCE = 1e-6
"""The largest imaginary part that is ignored, relative to the real part or to 1."""
DECIMAL_DETECTION_SAMPLE_SIZE = 50_000
"""How many characters are searched for the decimal mark."""
DECISIVE_MARK_COUNT = 100
"""Once decimal points lead by this many numbers, only rows with a comma are searched."""

INVISIBLE_PATTERN = re.compile(
    "\x1b\\[[\\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u2060\ufeff]"
)
PUNCTUATION_PATTERN = re.compile(r"[\W_]+")
PLAIN_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED_NUMBER_PATTERN = re.compile(
    r"[-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?"
)
DECIMAL_NUMBER_PATTERN = re.compile(r"[-+]?\d*([.,])\d+(?:[eE][-+]?\d+)?")
ID_NAME = re.compile(
    r"(?:info_)?(?:(?:patient|pat|pt|subject|case|sample|participant|record|study)[\W_]?)?id"
    r"|(?:patient|subject|case|sample|participant)(?:[\W_]?(?:no|nr|number|code))?",
    re.IGNORECASE,
)
INTEGRAL_FLOAT_PATTERN = re.compile(r"-?\d+[.,]0")
NUMPY_SCALAR_PATTERN = re.compile(r"(?:np\.\w+|array)\(([^(),]+)\)")


def clean_cell(text: str) -> str:
    """Remove padding, invisible characters and a formula escape, and compose accents."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", INVISIBLE_PATTERN.sub("", text))
    return unescape_csv_formula(text.strip()).strip()


def normalize_text(text: str) -> str:
    """Return a key that ignores case, spacing, letter width and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def normalize_column_name(name: str) -> str:
    """Return a key that ignores case and punctuation, so that R's "a.b" matches "a-b"."""
    text = name.lower() if name.isascii() else normalize_text(name)
    return PUNCTUATION_PATTERN.sub("_", text).strip("_") or name


def convert_to_label(text: str) -> str:
    """Return a cleaned cell as an id or a category: "" if missing, and 2.0 as 2."""
    if text.lower() in MISSING_CODES:
        return ""
    return text[:-2] if INTEGRAL_FLOAT_PATTERN.fullmatch(text) else text


@dataclass(frozen=True)
class NumberFormat:
    """How a file writes numbers. Unless `is_certain`, 1,234 with another mark is invalid."""

    decimal_mark: str | None = "."
    is_certain: bool = False
    missing: Sequence[str] = ()

    @classmethod
    def detect(
        cls,
        records: Iterable[str],
        default: str | None,
        requested: str | None,
        missing: Sequence[str],
    ) -> NumberFormat:
        """Use the decimal mark of most numbers; without any, `requested`, then `default`."""
        mark_counts = {".": 0, ",": 0}
        marks_with_grouping = set()
        searched_length = 0
        for record in records:
            if "." not in record and "," not in record:
                continue
            prefix = record[: DECIMAL_DETECTION_SAMPLE_SIZE // 10]
            cells = prefix.split(SEPARATOR)[: None if prefix == record else -1]
            if "," not in prefix and mark_counts["."] > mark_counts[","] + DECISIVE_MARK_COUNT:
                cells = []
            for cell in map(_normalize_signs, cells):
                if AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(cell):
                    continue
                if match := DECIMAL_NUMBER_PATTERN.fullmatch(cell):
                    mark_counts[match[1]] += 1
                elif (match := GROUPED_NUMBER_PATTERN.fullmatch(cell)) and match[2]:
                    mark_counts[match[2]] += 1
                    marks_with_grouping.add(match[2])
            if (searched_length := searched_length + len(prefix)) > DECIMAL_DETECTION_SAMPLE_SIZE:
                break
        mark = (
            max(mark_counts, key=mark_counts.__getitem__)
            if any(mark_counts.values())
            else requested or default
        )
        return cls(mark, mark is not None and mark in (requested, *marks_with_grouping), missing)

    def parse_numbers(self, cells: pa.Array) -> tuple[Floats, Mask]:
        """Return the values, NaN where missing, and which cells are neither missing nor numbers."""
        values = self._cast_plain_numbers(cells)
        invalid = np.zeros(len(cells), dtype=np.bool_)
        if values is None:
            is_plain = pc.match_substring_regex(
                self._swap_decimal_marks(cells), PLAIN_NUMBER_PATTERN
            )
            values = _cast_to_floats(pc.if_else(is_plain, self._swap_decimal_marks(cells), None))
            others = pc.filter(cells, pc.invert(is_plain)).dictionary_encode()
            parsed = [self.parse_number(text) for text in others.dictionary.to_pylist()]
            is_other = ~is_plain.to_numpy(zero_copy_only=False)
            codes = others.indices.to_numpy()
            values[is_other] = np.array(parsed, dtype=np.float64)[codes]
            invalid[is_other] = np.array([value is None for value in parsed], dtype=np.bool_)[codes]
        return self.mask_missing_codes(values), invalid

    def mask_missing_codes(self, values: Floats) -> Floats:
        """Put NaN, in place, for infinities and the user's numeric codes for "missing"."""
        values[np.isinf(values)] = np.nan
        for code in self.missing:
            with suppress(ValueError):
                values[values == float(code)] = np.nan
        return values

    def parse_number(self, cell: str) -> float | None:
        """Return one cell's value, NaN if missing, or None if it is invalid."""
        text = _normalize_signs(clean_cell(cell))
        if text.lower() in NUMERIC_MISSING_CODES or normalize_text(text) in map(
            normalize_text, self.missing
        ):
            return math.nan
        if text.lower() in ("true", "false"):
            return float(text.lower() == "true")
        if match := NUMPY_SCALAR_PATTERN.fullmatch(text):
            text = match[1]
        if (normalized := self._normalize_decimal_separator(text)) is None or "_" in text:
            return None
        with suppress(ValueError):
            value = complex(normalized) if re.search(r"\dj\)?$", normalized) else float(normalized)
            return (
                None
                if abs(value.imag) > IMAGINARY_TOLERANCE * max(abs(value.real), 1)
                else value.real
            )
        return None

    def _normalize_decimal_separator(self, text: str) -> str | None:
        """Convert to a decimal point without thousands separators; None if ambiguous."""
        if "e" in text.lower() and DECIMAL_NUMBER_PATTERN.fullmatch(text):
            return text.replace(",", ".")
        if (
            AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(text)
            and text[-4] != self.decimal_mark
            and not self.is_certain
        ):
            return None
        if (match := GROUPED_NUMBER_PATTERN.fullmatch(text)) and match[1] != self.decimal_mark:
            text = text.replace(match[1], "")
        if self.decimal_mark is None or ("," if self.decimal_mark == "." else ".") in text:
            return None if "." in text or "," in text else text
        return text.replace(",", ".")

    def _swap_decimal_marks(self, cells: pa.Array) -> pa.Array:
        """Exchange the marks, so that a number with the wrong one is no longer plain."""
        if self.decimal_mark == ".":
            return cells
        table = bytes.maketrans(b".,", b",." if self.decimal_mark else b",,")
        validity, offsets, data = cells.buffers()
        buffers = [validity, offsets, pa.py_buffer(bytes(data or b"").translate(table))]
        return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)

    def _cast_plain_numbers(self, cells: pa.Array) -> Floats | None:
        """Fast path: cast with Arrow, after removing padding, "" and "NA" if necessary."""
        cells = self._swap_decimal_marks(cells)
        with suppress(pa.ArrowInvalid):
            _cast_to_floats(cells[:64])
            return _cast_to_floats(cells)
        with suppress(pa.ArrowInvalid):
            cells = pc.ascii_trim_whitespace(cells)
            return _cast_to_floats(pc.if_else(pc.is_in(cells, pa.array(["", "NA"])), None, cells))
        return None


def _cast_to_floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _normalize_signs(text: str) -> str:
    # Only full-width forms and spaces: NFKC as a whole would turn 10² into 102.
    if not text.isascii():
        text = re.sub("[\uff01-\uff5e\\s]", lambda c: unicodedata.normalize("NFKC", c[0]), text)
    return text.replace("\u2212", "-").strip()
