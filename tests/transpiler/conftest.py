from functools import cache

import pytest

import gateway
import parity_fixtures
from transpiler import Transpiler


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
