"""The pages' examples run, their links resolve, and their recorded tables are filled in."""

import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def format_page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=format_page_id
)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), namespace)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=format_page_id)
def test_relative_links_resolve(page):
    for target in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_each_recorded_table_appears_once_and_is_not_empty():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    tables = re.findall(r"<!-- table (\S+) -->\n(.*?)<!-- end -->", text, re.DOTALL)
    assert [name for name, rows in tables if not rows] == []
    assert len(tables) == len(dict(tables))
