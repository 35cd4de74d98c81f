"""The page and the files of a report."""

import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import pytest

from sssuperpca import load
from tests.report.data import CLINICAL, SPECIAL_NAMES


def test_page_is_self_contained_and_escapes_names(output_directory):
    page = (output_directory / "report.html").read_text("utf-8")
    assert not re.search(r"<(b|i|script|iframe)\b|@import|url\(|secret-id|patient-\d", page)
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert all(name in unescape(page.replace("<wbr>", "")) for name in SPECIAL_NAMES)
    images = {b64decode(image) for image in re.findall(r'base64,([^"]*)', page)}
    assert images == {path.read_bytes() for path in (output_directory / "figures").iterdir()}
    assert all(ElementTree.fromstring(image).tag.endswith("svg") for image in images)
    assert "'=1+1" in (output_directory / "tables/stable_features.csv").read_text("utf-8")
    assert all(
        (output_directory / name).exists()
        for name in re.findall(r"(?:tables|figures)/[\w.]*\w", page)
    )


def test_references_are_cited_in_order(fit):
    text, *_, references = fit.sections[-1].blocks
    cited = [int(n) for group in re.findall(r"\[([\d, ]+)\]", text) for n in group.split(",")]
    assert list(dict.fromkeys(cited)) == list(range(1, len(references) + 1))
    assert "@" not in text


def test_existing_report_needs_overwrite(fit, output_directory):
    assert {path.stem for path in (output_directory / "tables").iterdir()} == set(fit.tables)
    assert {path.stem for path in (output_directory / "figures").iterdir()} == set(fit.figures)
    assert load(output_directory / "clinical_model.json").clinical == CLINICAL
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit.write(output_directory)
