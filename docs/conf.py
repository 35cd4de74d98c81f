"""Sphinx configuration. `.ci/docs` builds the site, with warnings as errors."""

import sys
from pathlib import Path

import sssuperpca

sys.path.insert(0, str(Path(__file__).parent))

project = "sssuperpca"
author = "the sssuperpca developers"
copyright = f"2027, {author}"
release = sssuperpca.__version__

extensions = [
    "api_pages",
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates", "examples"]
templates_path = ["_templates"]
default_role = "code"
nitpicky = True
smartquotes = False  # It would turn the `--` of an option into a dash.

myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_show_sourcelink = False
html_sidebars = {"index": []}
html_theme_options = {"header_links_before_dropdown": 6, "navbar_align": "left"}
