"""A Sphinx extension that writes one API reference page per public module."""

import inspect
from pathlib import Path

from public_api import (
    PUBLIC_MODULES,
    list_attributes,
    list_exports,
    list_methods,
    list_result_types,
)


def format_table(heading, qualified_names, module_name):
    entries = "".join(f"   ~{name.removeprefix(f'{module_name}.')}\n" for name in qualified_names)
    directive = ".. autosummary::\n   :toctree: members\n   :signatures: none\n"
    return f"{heading}\n{'-' * len(heading)}\n\n{directive}\n{entries}"


def format_module_page(module_name):
    exports = list_exports(module_name)
    tables = {
        "Classes": [name for name, member in exports.items() if inspect.isclass(member)],
        "Functions": [name for name, member in exports.items() if not inspect.isclass(member)],
        "Result types": sorted(list_result_types(module_name)),
    }
    parts = [
        f"{module_name}\n{'=' * len(module_name)}\n",
        f".. automodule:: {module_name}\n",
        *(format_table(heading, names, module_name) for heading, names in tables.items() if names),
    ]
    return "\n".join(parts)


def write_module_pages(app, config):
    output_directory = Path(app.srcdir, "reference", "generated")
    output_directory.mkdir(exist_ok=True)
    for module_name in PUBLIC_MODULES:
        page = output_directory / f"{module_name}.rst"
        page.write_text(format_module_page(module_name), "utf-8")


def configure_class_pages(app, config):
    """Give the class template its members, without those inherited from other libraries."""
    member_names = config.autosummary_context["member_names"] = {}
    for module_name in PUBLIC_MODULES:
        for name, member in (list_exports(module_name) | list_result_types(module_name)).items():
            if inspect.isclass(member):
                member_names[name] = sorted({*list_methods(member), *list_attributes(member)})
                # `LogRank` and `logrank` would be one file on a case-insensitive file system.
                config.autosummary_filename_map[name] = f"{name}-class"


def setup(app):
    app.connect("config-inited", write_module_pages)
    app.connect("config-inited", configure_class_pages)
    return {"parallel_read_safe": True}
