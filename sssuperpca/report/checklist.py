"""Where a report holds material for the items of TRIPOD+AI and CLEAR."""

from collections.abc import Sequence

import pandas as pd

from sssuperpca.report.context import ReportContext
from sssuperpca.report.page import Section, Table

# The topic, its TRIPOD+AI items, its CLEAR items, and the table by which its section is found.
FIT_TOPICS = [
    (
        "How the patients were split, and how the model was built",
        "9a, 12a, 12b, 12c",
        "15, 32 to 35, 37, 38",
        "settings",
    ),
    ("Which features matter", "", "43, 46", "features"),
    ("Adjustment for clinical factors", "", "36", "permutation_tests"),
    ("Risk groups and their cut points", "15", "", "risk_groups"),
]
VALIDATION_TOPICS = [
    ("How predictions were made, with no updating", "12f, 12g", "38", "settings"),
    ("Differences from the training cohort", "16, 20c", "", "characteristics"),
]
SHARED_TOPICS = [
    ("Endpoint and horizon", "8a", "18", "settings"),
    ("Metrics, intervals and comparisons used", "12e", "39 to 41", "settings"),
    ("Missing values", "11", "29", "missing"),
    ("Numbers of patients, events and features", "20a, 21", "27, 45", "flow"),
    ("Patient characteristics", "20b", "44", "characteristics"),
    ("Performance, also against clinical models", "23a", "42, 47, 48", "performance"),
    ("Calibration and net benefit", "23a", "47", "at_times"),
    ("The formula for new patients", "22", "57", "formula"),
]


def build_checklist_section(context: ReportContext, sections: Sequence[Section]) -> Section:
    titles = {
        block.name: section.title
        for section in sections
        for block in section.blocks
        if isinstance(block, Table)
    }
    titles["formula"] = titles.get("signature_formula", titles["formula"])
    own_topics = FIT_TOPICS if context.assessment.is_cross_validated else VALIDATION_TOPICS
    rows = [
        (topic, titles[name], tripod, clear)
        for topic, tripod, clear, name in [*own_topics, *SHARED_TOPICS]
        if name in titles
    ]
    table = pd.DataFrame(rows, columns=["Topic", "Section", "TRIPOD+AI items", "CLEAR items"])
    sources = "TRIPOD+AI (Collins et al., BMJ 2024;385:e078378)"
    if context.data.expects_volume:
        sources += " and CLEAR (Kocak et al., Insights Imaging 2023;14:75)"
    else:
        table = table[table["TRIPOD+AI items"] != ""].drop(columns="CLEAR items")
    caption = (
        f"The sections that hold material for {sources}. The other items, such as study design, "
        "data acquisition and ethics, are for the authors."
    )
    table = table.reset_index(drop=True)
    blocks = [Table("checklist", table, caption, table, len(table), table.shape[1])]
    return Section("Reporting checklists", blocks, is_appendix=True)
