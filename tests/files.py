"""A small cohort as two clean files, and the ways in which people save the same cohort."""

import bz2
import csv
import gzip
import io
import lzma
import tempfile
import unicodedata
import zipfile
from datetime import date, datetime, timedelta
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyreadstat
import rdata
import xlwt
from openpyxl import Workbook
from openpyxl.utils import get_column_letter

from sssuperpca.io import read_cohort

FEATURES = ["volume", "shape_Flatness", "wavelet-LLL_Énergie", "glcm_Idm"]
CLINICAL = ["age", "site"]


def make_tables(row_count=24, seed=0):
    """The feature table and the outcome table, with ids such as 007."""
    rng = np.random.default_rng(seed)
    values = np.column_stack(
        [
            rng.lognormal(8, 1, row_count).round(2),
            rng.random(row_count),
            rng.normal(0, 3, row_count),
            rng.random(row_count) * 1e-6,
        ]
    )
    features = pd.DataFrame(values, columns=FEATURES)
    features.insert(0, "id", [f"{k + 1:03}" for k in range(row_count)])
    features.loc[3, "shape_Flatness"] = np.nan
    outcomes = {
        "id": features["id"],
        "time": rng.permutation(row_count) * 97 + 30,
        "event": np.arange(row_count) % 3 // 2 ^ 1,
        "age": rng.normal(65, 8, row_count).round(1),
        "site": rng.choice(["Zürich", "Montréal, QC"], row_count),
    }
    return features, pd.DataFrame(outcomes)


def format_rows(table, format_number=repr, missing_code=""):
    def format_cell(value):
        if isinstance(value, str):
            return value
        return missing_code if value != value else format_number(value)

    return [list(table.columns), *([format_cell(v) for v in row] for row in table.to_numpy(object))]


def format_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def make_multisheet_xlsx(**sheets):
    book = Workbook(write_only=True)
    buffer = io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def make_xlsx(rows, merged=(), hidden_rows=(), hidden_columns=(), hidden_sheet=None):
    """`merged` holds (top, bottom, left, right), inclusive. All indices count from 0."""
    book = Workbook()
    sheet = book.active
    sheet.title = "data"
    for row in rows:
        sheet.append(row)
    for top, bottom, left, right in merged:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for index in hidden_rows:
        sheet.row_dimensions[index + 1].hidden = True
    if hidden_columns:
        letters = [get_column_letter(index + 1) for index in hidden_columns]
        sheet.column_dimensions.group(letters[0], letters[-1], hidden=True)
    if hidden_sheet:
        sheet = book.create_sheet("old")
        sheet.sheet_state = "hidden"
        for row in hidden_sheet:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_xls(rows, merged=(), hidden_rows=(), hidden_columns=(), hidden_sheet=None):
    book = xlwt.Workbook()
    date_style = xlwt.easyxf(num_format_str="DD/MM/YYYY")

    def add_sheet(title, rows):
        sheet = book.add_sheet(title)
        for row_index, row in enumerate(rows):
            for column_index, value in enumerate(row):
                style = [date_style] if isinstance(value, datetime) else []
                if value is not None:
                    sheet.write(row_index, column_index, value, *style)
        return sheet

    sheet = add_sheet("data", rows)
    sheet.merged_ranges.extend(merged)
    for index in hidden_rows:
        sheet.row(index).hidden = True
    for index in hidden_columns:
        sheet.col(index).hidden = True
    if hidden_sheet:
        add_sheet("old", hidden_sheet).visibility = 1
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_ods(rows, merged=(), hidden_rows=(), hidden_columns=(), hidden_sheet=None):
    spans = {
        (top, left): f' table:number-rows-spanned="{bottom - top + 1}"'
        f' table:number-columns-spanned="{right - left + 1}"'
        for top, bottom, left, right in merged
    }
    collapse = ' table:visibility="collapse"'

    def format_cell(value, span):
        if value is None:
            return "<table:table-cell/>"
        if isinstance(value, str):
            attributes = 'office:value-type="string"'
        elif isinstance(value, datetime):
            attributes = f'office:value-type="date" office:date-value="{value.isoformat()}"'
        else:
            attributes = f'office:value-type="float" office:value="{value!r}"'
        text = f"<text:p>{escape(str(value))}</text:p>"
        return f"<table:table-cell {attributes}{span}>{text}</table:table-cell>"

    def format_xml_rows(rows, spans, hidden_rows):
        for index, row in enumerate(rows):
            yield f"<table:table-row{collapse if index in hidden_rows else ''}>"
            yield from (format_cell(v, spans.get((index, k), "")) for k, v in enumerate(row))
            yield "</table:table-row>"

    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    parts = [
        f"<office:document-content {namespaces}><office:automatic-styles>",
        '<style:style style:name="hidden" style:family="table">',
        '<style:table-properties table:display="false"/></style:style></office:automatic-styles>',
        '<office:body><office:spreadsheet><table:table table:name="data">',
    ]
    if hidden_columns:
        for count, visibility in ((hidden_columns[0], ""), (len(hidden_columns), collapse)):
            repeat = f'table:number-columns-repeated="{count}"'
            parts.append(f"<table:table-column {repeat}{visibility}/>")
    parts += [*format_xml_rows(rows, spans, hidden_rows), "</table:table>"]
    if hidden_sheet:
        parts.append('<table:table table:name="old" table:style-name="hidden">')
        parts += [*format_xml_rows(hidden_sheet, {}, ()), "</table:table>"]
    parts.append("</office:spreadsheet></office:body></office:document-content>")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", "".join(parts))
    return buffer.getvalue()


def capture_file(write):
    """Return the content that `write` saves at the path it is given."""
    with tempfile.TemporaryDirectory() as directory:
        write(path := Path(directory, "table"))
        return path.read_bytes()


def make_sav(table, **options):
    return capture_file(lambda path: pyreadstat.write_sav(table, path, **options))


def make_dta(table, **options):
    return capture_file(lambda path: pyreadstat.write_dta(table, path, **options))


def _convert_for_rdata(table):
    """rdata writes only strings that Arrow does not store."""
    if not isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table.index, pd.RangeIndex):
        table = table.set_axis(table.index.astype(object))
    return table.astype(
        dict.fromkeys(table.select_dtypes(exclude=["number", "category"]), "string[python]")
    )


def make_rds(table):
    return capture_file(lambda path: rdata.write_rds(path, _convert_for_rdata(table)))


def make_rdata(**objects):
    objects = {name: _convert_for_rdata(value) for name, value in objects.items()}
    return capture_file(lambda path: rdata.write_rda(path, objects))


def write_file(directory, name, content):
    if isinstance(content, pd.DataFrame):
        content = format_csv(format_rows(content))
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


def _make_number_variation(number, delimiter=","):
    return lambda table: format_csv(format_rows(table, number), delimiter=delimiter)


def _make_row_variation(transform, **dialect):
    return lambda table: format_csv(transform(format_rows(table)), **dialect)


def _make_text_variation(transform):
    return lambda table: transform(format_csv(format_rows(table)))


def _make_column_variation(name, transform):
    return lambda table: (
        table.assign(**{name: table[name].map(transform)}) if name in table else table
    )


def _make_status_variation(event, censored):
    return _make_column_variation("event", lambda value: event if value else censored)


def _format_decimal_comma(value):
    return repr(value).replace(".", ",")


def _make_grouping_formatter(thousands, mark):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): mark})


def _convert_to_typed_rows(table):
    # A workbook keeps 16 digits of a number, and all digits of a string.
    def format_cell(value):
        is_lossy = isinstance(value, float) and float(f"{value:.16g}") != value
        return None if value != value else repr(value) if is_lossy else value

    return [list(table.columns), *([format_cell(v) for v in row] for row in table.to_numpy(object))]


def _transpose_features(table):
    return format_csv(zip(*format_rows(table), strict=True)) if "volume" in table else table


def _format_r_csv(table, header):
    lines = [",".join(f'"{name}"' for name in [*header, *table.columns])]
    for k, row in enumerate(table.to_numpy(object), start=1):
        cells = (f'"{v}"' if isinstance(v, str) else "NA" if v != v else repr(v) for v in row)
        lines.append(",".join([f'"{k}"', *cells]))
    return "\n".join(lines) + "\n"


def _reorder_second_part(rows):
    return [*rows[:9], *(row[::-1] for row in [rows[0], *rows[9:]])]


def _add_cbioportal_header(rows):
    types = ["STRING", *["NUMBER"] * 4]
    descriptions = ['The id, as given; "unique"', *['"Raw" value, in days, if known'] * 4]
    comments = (["#" + row[0], *row[1:]] for row in (rows[0], descriptions, types, ["1"] * 5))
    return "".join("\t".join(row) + "\n" for row in [*comments, *rows])


def _add_biotab_header(rows):
    other_names = [rows[0][0], *(f"other_{name}" for name in rows[0][1:])]
    return [rows[0], other_names, ["CDE_ID:", *["CDE_ID:1234"] * 4], *rows[1:]]


TITLE_ROWS = [["Lung cohort, export of 3 May"], []]
# Each takes either table, and gives the content of its file.
VARIATIONS = {
    "separators": {
        "semicolons": _make_number_variation(repr, ";"),
        "tabs": _make_number_variation(repr, "\t"),
        "bars": _make_number_variation(repr, "|"),
        "a space after each": _make_text_variation(
            lambda s: s.replace(",", ", ").replace(",  QC", ", QC")
        ),
        "one at the end of each row": _make_row_variation(
            lambda rows: [[*row, ""] for row in rows]
        ),
        "one at the end of data rows": _make_row_variation(
            lambda r: [r[0], *([*row, ""] for row in r[1:])]
        ),
        "sep= line": lambda table: "sep=;\n" + _make_number_variation(repr, ";")(table),
        "all in quotes": _make_row_variation(list, quoting=csv.QUOTE_ALL),
        "R's write.csv": lambda table: _format_r_csv(table, [""]),
        "R's write.table": lambda table: _format_r_csv(table, []),
        "R's write.table, with one at the end": lambda table: _format_r_csv(table, []).replace(
            "\n", ",\n"
        ),
        "pandas' index": lambda table: table.to_csv(),
        "CRLF": _make_row_variation(list, lineterminator="\r\n"),
        "CR": _make_row_variation(list, lineterminator="\r"),
        "CR CR LF": _make_row_variation(list, lineterminator="\r\r\n"),
        "no last line end": _make_text_variation(str.rstrip),
    },
    "encodings": {
        **{
            name: _make_text_variation(lambda s, name=name: s.encode(name))
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
        },
        "Excel's Unicode text": lambda table: _make_number_variation(repr, "\t")(table).encode(
            "utf-16"
        ),
        "decomposed accents": _make_text_variation(lambda s: unicodedata.normalize("NFD", s)),
    },
    "containers": {
        "gzip": _make_text_variation(lambda s: gzip.compress(s.encode())),
        "bzip2": _make_text_variation(lambda s: bz2.compress(s.encode())),
        "bzip2 at level 1": _make_text_variation(lambda s: bz2.compress(s.encode(), 1)),
        "xz": _make_text_variation(lambda s: lzma.compress(s.encode())),
        "xlsx": lambda table: make_multisheet_xlsx(data=_convert_to_typed_rows(table)),
        "xlsx with a title": lambda table: make_multisheet_xlsx(
            data=TITLE_ROWS + _convert_to_typed_rows(table)
        ),
        "xlsx with empty sheets": lambda table: make_multisheet_xlsx(
            first=[], data=_convert_to_typed_rows(table), last=[[None]]
        ),
        "xlsx from cell C3": lambda table: make_multisheet_xlsx(
            d=[[], [], *([None, None, *r] for r in _convert_to_typed_rows(table))]
        ),
        "xlsx of text": lambda table: make_multisheet_xlsx(data=format_rows(table)),
        "xlsx with a merged title": lambda table: make_xlsx(
            TITLE_ROWS + _convert_to_typed_rows(table), [(0, 0, 0, 4)]
        ),
        "xls": lambda table: make_xls(_convert_to_typed_rows(table)),
        "ods": lambda table: make_ods(_convert_to_typed_rows(table)),
        "SPSS": lambda table: table if "volume" in table else make_sav(table),
        "Stata": lambda table: table if "volume" in table else make_dta(table),
        "rds": make_rds,
        "RData": lambda table: make_rdata(cohort=table, seed=1),
        "Parquet": lambda table: table.to_parquet(),
        "Parquet indexed by id": lambda table: table.set_index("id").to_parquet(),
    },
    "layout": {
        "title rows": _make_row_variation(lambda rows: TITLE_ROWS + rows),
        "padded title rows": _make_row_variation(
            lambda rows: [["Cohort", "", "", "", ""], [""] * 5, *rows]
        ),
        "export details": _make_row_variation(
            lambda rows: [["Exported", "2024-05-03"], ["Rows", "24"], *rows]
        ),
        "comment lines": _make_text_variation(lambda s: "# version 3.1\n# bins: 25, 32\n" + s),
        "a row of group names": _make_row_variation(
            lambda rows: [["Patient", "Data", "", "", "More"], *rows]
        ),
        "empty rows": _make_row_variation(lambda rows: [*rows[:3], [], ["  "], *rows[3:], [], []]),
        "rows of separators": _make_row_variation(lambda rows: rows + [[""] * 5] * 3),
        "a repeated header": _make_row_variation(lambda rows: [*rows[:9], rows[0], *rows[9:]]),
        "a repeated header in another order": _make_row_variation(_reorder_second_part),
        "cBioPortal's header": lambda table: _add_cbioportal_header(format_rows(table)),
        "a biotab header": _make_row_variation(_add_biotab_header, delimiter="\t"),
        "a totals row": _make_row_variation(lambda rows: [*rows, ["Total", "12", "7", "3", "1"]]),
        "the id last": lambda table: table[[*table.columns[1:], "id"]],
        "outcomes in another order": lambda table: table if "volume" in table else table[::-1],
        "padded cells": _make_row_variation(
            lambda rows: [[f" {format_cell}\xa0" for format_cell in row] for row in rows]
        ),
        "capitals in names": lambda table: table.rename(
            columns={"id": "ID", "time": "Time", "age": "AGE"}
        ),
        "a text column": lambda table: table.assign(comment='said "fine";\nsee notes, p. 2'),
        "features in rows": _transpose_features,
    },
    "numbers": {
        "decimal commas, semicolons": _make_number_variation(_format_decimal_comma, ";"),
        "decimal commas, tabs": _make_number_variation(_format_decimal_comma, "\t"),
        "decimal commas, quoted": _make_number_variation(_format_decimal_comma),
        "exponents": _make_number_variation(lambda value: f"{value:.17E}"),
        "exponents, decimal commas": _make_number_variation(
            lambda v: f"{v:.17E}".replace(".", ","), ";"
        ),
        "integers with a point": _make_number_variation(lambda value: repr(float(value))),
        "plus signs": _make_number_variation(lambda value: f"{value:+}"),
        "typographic minus": _make_number_variation(
            lambda value: repr(value).replace("-", "\u2212")
        ),
        "1,234.5": _make_number_variation(_make_grouping_formatter(",", ".")),
        "1.234,5": _make_number_variation(_make_grouping_formatter(".", ","), ";"),
        "1 234,5": _make_number_variation(_make_grouping_formatter("\u202f", ","), ";"),
        "1'234.5": _make_number_variation(_make_grouping_formatter("'", "."), ";"),
        "complex": _make_number_variation(
            lambda v: f"({v}+0j)" if isinstance(v, float) else repr(v)
        ),
        "NumPy scalars": _make_number_variation(lambda value: f"np.float64({value})"),
        **{
            f"{missing_code} for missing": lambda table, missing_code=missing_code: format_csv(
                format_rows(table, missing_code=missing_code)
            )
            for missing_code in (
                "NA",
                "NaN",
                "#N/A",
                "None",
                "NULL",
                "inf",
                "-Inf",
                ".",
                "'--",
                ".a",
            )
        },
    },
    "codings": {
        "TRUE/FALSE": _make_status_variation("TRUE", "FALSE"),
        "Yes/no": _make_status_variation("Yes", "no"),
        "Y/N": _make_status_variation("Y", "N"),
        "Dead/ALIVE": _make_status_variation("Dead", "ALIVE"),
        "event/censored": _make_status_variation("event", "censored"),
        "cBioPortal": _make_status_variation("1:DECEASED", "0:LIVING"),
        "a category in capitals": _make_text_variation(lambda s: s.replace("Zürich", "ZÜRICH", 1)),
    },
}


def replace_time_with_dates(outcomes, format_date, first=date(2011, 1, 2)):
    """The outcome table with `start` and `end` dates in place of `time`."""
    starts = [first + timedelta(11 * k) for k in range(len(outcomes))]
    ends = [day + timedelta(int(time)) for day, time in zip(starts, outcomes["time"], strict=True)]
    return outcomes.drop(columns="time").assign(
        start=[*map(format_date, starts)], end=[*map(format_date, ends)]
    )


def read_variation(directory, transform):
    paths = (
        write_file(directory, f"{k}.csv", transform(table)) for k, table in enumerate(make_tables())
    )
    return read_cohort(*paths, clinical=CLINICAL)


def matches_reference_cohort(cohort):
    """Whether it equals the tables in memory, to the last bit."""
    features, outcomes = make_tables()
    return (
        cohort.ids == features["id"].tolist()
        and cohort.X.columns.tolist() == FEATURES + CLINICAL
        and np.array_equal(cohort.X[FEATURES], features[FEATURES], equal_nan=True)
        and all(cohort.X[name].tolist() == outcomes[name].tolist() for name in CLINICAL)
        and all(np.array_equal(cohort.y[name], outcomes[name]) for name in ("time", "event"))
    )
