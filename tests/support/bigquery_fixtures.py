"""A pytest plugin: the local BigQuery server, started once per test process, and a fault proxy for each test."""

import pytest


def pytest_configure(config):
    """One of Google's clients warns of the other's call, for each batch."""
    config.addinivalue_line("filterwarnings", "ignore:Retrieving Arrow record batches:PendingDeprecationWarning")


@pytest.fixture(scope="session")
def bigquery_server():
    from tests.support.bigquery_server import local_bigquery

    with local_bigquery() as server:
        yield server


@pytest.fixture
def bigquery_proxy(bigquery_server):
    from tests.support.bigquery_proxy import Proxy

    with Proxy(bigquery_server) as proxy:
        yield proxy
