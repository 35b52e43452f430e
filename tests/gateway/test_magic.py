"""Which cells need a session. `test_examples.py` runs the magic in a real kernel."""

import pyarrow as pa
import pytest

import gateway
from gateway.notebook.magic import QueryMagic


@pytest.fixture
def gw():
    with gateway.connect({"trades": pa.table({"size": [1, 2, 3]})}, policy="research") as opened:
        yield opened


def test_a_plain_query_of_local_tables_opens_no_session(gw, monkeypatch):
    monkeypatch.delattr(gateway.Gateway, "session")
    cell = QueryMagic({"gw": gw, "least": 2})
    assert list(cell("", "SELECT sum(size) FROM trades WHERE size >= $least").rows()) == [(5,)]


def test_other_queries_and_all_after_a_change_go_to_the_session(gw):
    cell = QueryMagic({"gw": gw, "wanted": pa.table({"size": [3]})})
    assert list(cell("", "SELECT sum(size) FROM trades JOIN wanted USING (size)").rows()) == [(3,)]
    assert list(cell("", "SELECT max(size), current_schema() FROM trades").rows()) == [(3, "main")]
    assert list(cell("", "SELECT sum(size) FROM trades").rows()) == [(6,)]
    cell("", "CREATE TEMP TABLE trades AS SELECT 10 AS size")
    assert list(cell("", "SELECT sum(size) FROM trades").rows()) == [(10,)]
