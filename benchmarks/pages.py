"""Insert the recorded tables into the docs, between <!-- table NAME --> and <!-- end -->."""

import json
import re
from pathlib import Path

from benchmarks.chart import draw_chart
from benchmarks.harness import RESULTS_DIRECTORY, format_markdown_table

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
TABLE_BLOCK_PATTERN = re.compile(r"<!-- table (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def render_table_block(block: re.Match[str]) -> str:
    result_path = RESULTS_DIRECTORY / f"{block[1]}.json"
    if not result_path.exists():
        return block[0]
    table = json.loads(result_path.read_text("utf-8"))
    markdown = format_markdown_table(table["columns"], table["data"])
    return f"<!-- table {block[1]} -->\n{markdown}\n<!-- end -->"


def refresh_pages() -> None:
    for page in DOCS_DIRECTORY.rglob("*.md"):
        page.write_text(
            TABLE_BLOCK_PATTERN.sub(render_table_block, page.read_text("utf-8")), "utf-8"
        )
    draw_chart(DOCS_DIRECTORY / "speed.svg")


if __name__ == "__main__":
    refresh_pages()
