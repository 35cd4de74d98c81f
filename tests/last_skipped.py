"""Pytest hooks for `--last-skipped`, with which CI runs the tests that need an optional extra."""

CACHE_KEY = "sssuperpca/last_skipped"


def pytest_addoption(parser):
    parser.addoption(
        "--last-skipped", action="store_true", help="run only what the previous run skipped"
    )


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not config.getoption("--last-skipped"):
        reports = terminalreporter.stats.get("skipped", [])
        config.cache.set(CACHE_KEY, sorted({report.nodeid for report in reports}))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--last-skipped"):
        # A module that is skipped on import is recorded as a whole.
        skipped_ids = set(config.cache.get(CACHE_KEY, []))
        items[:] = [
            item for item in items if any(node.nodeid in skipped_ids for node in item.listchain())
        ]
