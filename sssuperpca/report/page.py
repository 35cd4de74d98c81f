"""A report as data: sections of text, tables and figures, rendered as one page or many files."""

import os
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from textwrap import fill
from typing import Any, Literal

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape
from matplotlib import rc_context
from matplotlib.figure import Figure

import sssuperpca
from sssuperpca._utils.files import write_atomically
from sssuperpca._utils.validation import format_items
from sssuperpca.io.writing import write_csv
from sssuperpca.report.formatting import insert_break_points

MAX_SHOWN_ROWS = 20
LIMIT_COLUMNS = ["estimate", "lower", "upper"]
WIDTH = 4.7
"""Of a figure, in inches. Two stand side by side, and one is legible on a phone."""
PLOT_SIZE = (WIDTH, 3.7)
PAGE_FILE_NAME = "report.html"
TABLE_DIRECTORY = "tables"
FIGURE_DIRECTORY = "figures"
CLINICAL_MODEL_FILE_NAME = "clinical_model.json"
SIGNATURE_FILE_NAME = "signature.json"
PNG_DPI = 600
# Without a date, the same report gives the same bytes.
METADATA_BY_FORMAT: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None},
    "png": {"Software": None},
}
TRUETYPE_FONTS = 42
"""The value of `pdf.fonttype` that keeps text editable; journals reject the default, Type 3."""


@dataclass(frozen=True, eq=False)
class Table:
    """`data` goes to NAME.csv in full. The page has the first `max_rows` of `shown`, if given."""

    name: str
    data: pd.DataFrame
    caption: str = ""
    shown: pd.DataFrame | None = None
    max_rows: int = MAX_SHOWN_ROWS
    text_column_count: int = 1


@dataclass(frozen=True, eq=False)
class Plot:
    """`draw(ax=...)` fills a figure of `size` inches, the first time that it is needed."""

    name: str
    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = PLOT_SIZE
    title: str | None = None

    @cached_property
    def figure(self) -> Figure:
        figure = Figure(self.size, layout="constrained")
        self.draw(ax=figure.subplots())
        if self.title:
            title = fill(self.title, int(10 * self.size[0]))
            figure.suptitle(title, fontsize=10, fontweight="bold", parse_math=False)
        return figure

    @property
    def is_wide(self) -> bool:
        return self.size[0] > 1.45 * WIDTH

    def render(self, file_format: str) -> bytes:
        buffer = BytesIO()
        with rc_context({"pdf.fonttype": TRUETYPE_FONTS}):
            metadata = METADATA_BY_FORMAT[file_format]
            self.figure.savefig(buffer, format=file_format, dpi=PNG_DPI, metadata=metadata)
        return buffer.getvalue()


@dataclass(frozen=True)
class Formula:
    text: str


# Text is a paragraph, a dict is labelled facts, and a list is numbered.
Block = str | dict[str, str] | list[str] | Table | Plot | Formula


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: Sequence[Block]
    is_appendix: bool = False


@dataclass(frozen=True, eq=False)
class Lead:
    """What the report leads with. A tile is a label, an estimate and its interval."""

    headline: str
    tone: Literal["good", "mixed", "none"]
    sentences: Sequence[str]
    tiles: Sequence[tuple[str, str, str]] = ()
    tile_caption: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A finished report. It prints as its verdict, and renders whole in a notebook.

    Attributes
    ----------
    model : estimator or None
        The fitted model that the report describes.
    signature : SparseSignature or None
        The short model that a fit derived from it.
    clinical_model : estimator or None
        The Cox model on the clinical columns alone.
    result : study.Assessment or study.Comparison
        The numbers that the page shows.
    """

    title: str
    subtitle: str
    lead: Lead
    sections: Sequence[Section] = field(default_factory=list)
    model: Any = None
    clinical_model: Any = None
    result: Any = None
    signature: Any = None

    @property
    def verdict(self) -> str:
        """The headline and the sentences with which the page begins."""
        paragraphs = [f"{self.lead.headline}.", *self.lead.sentences]
        return "\n".join(fill(text, 100, break_on_hyphens=False) for text in paragraphs)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, by the name of the file that `write` makes."""
        return {table.name: table.data for table in self._list_blocks(Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        """Each matplotlib figure, by the name of the file that `write` makes."""
        return {plot.name: plot.figure for plot in self._list_blocks(Plot)}

    def to_html(self) -> str:
        """Render the page.

        Returns
        -------
        str
            An HTML document that needs no other file, no script and no network.
        """
        return self._render_page(self._render_figures("svg"))

    def write(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        figure_formats: Collection[str] = (),
    ) -> Path:
        """Write report.html, a CSV file for each table, and an SVG file for each figure.

        The report of a fit also writes signature.json and clinical_model.json, if it has them.

        Parameters
        ----------
        folder : path
            The output directory, which is created if necessary.
        overwrite : bool, default False
            Whether files of an earlier report may be replaced. No other file is touched.
        figure_formats : list of "pdf" and "png"
            Formats in which each figure is written besides SVG. A PNG file has 600 dpi.

        Returns
        -------
        Path
            The path of report.html.
        """
        formats = check_figure_formats(figure_formats)
        root = Path(folder)
        models = {
            CLINICAL_MODEL_FILE_NAME: self.clinical_model,
            SIGNATURE_FILE_NAME: self.signature,
        }
        models = {name: model for name, model in models.items() if model is not None}
        for name in [PAGE_FILE_NAME, TABLE_DIRECTORY, FIGURE_DIRECTORY, *models]:
            if (root / name).exists() and not overwrite:
                raise FileExistsError(
                    f"{root / name} exists. Choose another directory, or pass overwrite=True."
                )
        images = {file_format: self._render_figures(file_format) for file_format in formats}
        files = {
            root / FIGURE_DIRECTORY / f"{name}.{file_format}": image
            for file_format in formats
            for name, image in images[file_format].items()
        }
        files[root / PAGE_FILE_NAME] = self._render_page(images["svg"]).encode()
        for directory in (TABLE_DIRECTORY, FIGURE_DIRECTORY):
            (root / directory).mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            write_csv(table, root / TABLE_DIRECTORY / f"{name}.csv")
        for name, model in models.items():
            model.save(root / name)
        for path, content in files.items():
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)
        return root / PAGE_FILE_NAME

    def __repr__(self) -> str:
        return f"{self.title}\n{self.subtitle}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        # The frame isolates the page's style from the notebook, and the page from its MathJax.
        return (
            f'<iframe title="{escape(self.title)}" srcdoc="{escape(self.to_html())}" '
            'style="width:100%;height:80vh;border:1px solid #ccc"></iframe>'
        )

    def _list_blocks(self, block_type: type) -> list[Any]:
        blocks = (block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, block_type)]

    def _render_figures(self, file_format: str) -> dict[str, bytes]:
        return {plot.name: plot.render(file_format) for plot in self._list_blocks(Plot)}

    def _render_page(self, images: Mapping[str, bytes]) -> str:
        environment = Environment(
            loader=PackageLoader("sssuperpca.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(
            breakable=insert_break_points, kind=lambda block: type(block).__name__
        )
        return environment.get_template(PAGE_FILE_NAME).render(
            report=self,
            images={name: b64encode(image).decode() for name, image in images.items()},
            version=sssuperpca.__version__,
        )


def check_figure_formats(figure_formats: Collection[str]) -> list[str]:
    """Return "svg" and the other formats, without duplicates."""
    formats = [figure_formats] if isinstance(figure_formats, str) else list(figure_formats)
    if not all(name in METADATA_BY_FORMAT for name in formats):
        raise ValueError(
            f"`figure_formats` must be among {format_items(list(METADATA_BY_FORMAT))}; got "
            f"{format_items(formats)}."
        )
    return list(dict.fromkeys(["svg", *formats]))
