import pytest
from hypothesis import HealthCheck, settings

from sssuperpca._kernels import list_instruction_sets

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=list_instruction_sets())
def isa(request, monkeypatch):
    """Run the test under each instruction set that this machine has."""
    monkeypatch.setenv("SSSUPERPCA_ISA", request.param)
    return request.param


pytest_plugins = ["tests.last_skipped"]
