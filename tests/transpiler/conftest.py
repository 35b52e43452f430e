from functools import cache

import pytest

import gateway
import parity_fixtures
from gateway.engines.reference import dialect
from transpiler import Transpiler


@pytest.fixture(autouse=True)
def _odd_default_zone(monkeypatch):
    """A BigQuery project can set any default_time_zone, and no answer may follow it."""
    monkeypatch.setattr(dialect, "DEFAULT_TIME_ZONE", "Australia/Lord_Howe")


@pytest.fixture(scope="session")
def fixtures():
    """Connects to the parity fixtures, once for each session time zone."""
    return cache(lambda zone="UTC": gateway.connect(parity_fixtures.tables(), policy="research", time_zone=zone))


@pytest.fixture(scope="session")
def strict():
    return Transpiler(parity_fixtures.schemas())


@pytest.fixture(scope="session")
def research():
    return Transpiler(parity_fixtures.schemas(), policy="research")
