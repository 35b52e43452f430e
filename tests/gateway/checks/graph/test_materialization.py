import datetime as dt
from decimal import Decimal

import duckdb
import pytest

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import (
    documents,
    edge,
    example_yaml,
    graph,
    instrument,
    node,
    spec_of,
    trade,
    trade_of,
)

TRADES = graph(
    instrument("A", lot_size=100, listed_on="2019-03-01"),
    trade(1, price=Decimal("9.50"), traded_at="2026-05-05T14:30:00+0530"),
    trade(2, px=3),
    trade_of(1, "A", quantity=5),
    trade_of(1, "A", quantity=5),
    trade_of(2, "A"),
)


@pytest.fixture
def database(tmp_path):
    with gateway.connect(tmp_path / "graph.duckdb", create=True, policy="research") as connection:
        yield connection


def rows(connection, table, columns="* EXCLUDE (extracted_at)"):
    return list(connection.query(f"SELECT {columns} FROM {table} ORDER BY ALL").rows())


def prepared(tmp_path, statements):
    with duckdb.connect(tmp_path / "prepared.duckdb") as connection:
        connection.execute(statements)
    return gateway.connect(tmp_path / "prepared.duckdb", policy="research")


def test_rows_are_written_once_however_often_it_runs(spec, database):
    for _ in range(2):
        assert checks.materialize(spec, TRADES, on=database).row_counts == {"Instrument": 1, "Trade": 2, "TradeOf": 3}
        assert rows(database, "md.instruments") == [("A", None, 100, dt.date(2019, 3, 1), "s1")]
        assert rows(database, "md.trades") == [
            ("XNAS", 1, 9.5, dt.datetime(2026, 5, 5, 9, tzinfo=dt.UTC), "s1"),
            ("XNAS", 2, 3.0, None, "s1"),
        ]
        assert rows(database, "md.trade_of") == [("XNAS", 1, "A", 5, "s1")] * 2 + [("XNAS", 2, "A", None, "s1")]
    ((written,),) = rows(database, "md.instruments", "extracted_at")
    assert dt.datetime.now(dt.UTC) - written < dt.timedelta(minutes=5)
    ontology, binding = documents(*example_yaml())
    assert checks.validate_binding(ontology=ontology, binding=binding, on=database).ok
    assert checks.validate_tables(spec, on=database).ok


def test_an_invalid_graph_writes_nothing(spec, database):
    with pytest.raises(checks.InvalidGraphError, match=r"unresolved_endpoint at edges\[0\]") as refused:
        checks.materialize(spec, graph(trade(1), trade_of(1, "GONE")), on=database)
    assert len(refused.value.report.failures) == 1
    assert database.tables() == []


def test_a_table_that_refuses_its_rows_leaves_the_others_unwritten(spec, tmp_path):
    columns = "venue TEXT, seq BIGINT, instrument_ticker TEXT, qty BIGINT CHECK (qty > 9)"
    with prepared(tmp_path, f"CREATE TABLE trade_of ({columns}, session_id TEXT, extracted_at TIMESTAMPTZ)") as on:
        with pytest.raises(gateway.QueryFailedError, match="CHECK"):
            checks.materialize(spec, TRADES, on=on)
        assert on.tables() == ["trade_of"]


def test_a_later_partial_graph_erases_nothing(spec, database):
    checks.materialize(spec, TRADES, on=database)
    later = graph(instrument("A", "s2", lot_size=1), instrument("A", "s3", isin="X"), trade_of(2, "B"))
    checks.materialize(spec, later, on=database, session_id="it's", allow_external_endpoints=True)
    assert rows(database, "md.instruments") == [("A", "X", 1, dt.date(2019, 3, 1), "it's")]
    assert len(rows(database, "md.trade_of")) == 4


def test_ids_that_share_a_key_must_agree_unless_rows_are_per_session(spec, database):
    both = graph(instrument("A", "s1", lot_size=1), instrument("A", "s2", lot_size=2))
    with pytest.raises(checks.GraphInputError, match=r"nodes\[0\] and nodes\[1\] share a key.*lot_size"):
        checks.materialize(spec, both, on=database)
    checks.materialize(spec, both, on=database, per_session=True)
    assert rows(database, "md.instruments", "lot_size, session_id") == [(1, "s1"), (2, "s2")]


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("bytes", b"\xff'\""),
        ("boolean", False),
        ("double", 1e16),
        ("integer", -(2**63)),
        ("date", dt.date.min),
        ("timestamp", dt.datetime(1880, 5, 5, 0, 0, 0, 5, dt.timezone(dt.timedelta(seconds=-17762)))),
        ("string", "a:b=c'\n"),
    ],
)
def test_a_key_of_any_type_is_the_same_in_node_and_edge(database, type_, value):
    node_id = f"s:Thing:id={value}"
    checks.materialize(
        spec_of(type_), graph(node(node_id, "Thing", id=value), edge("Link", node_id, node_id)), on=database
    )
    assert rows(database, "d.things", "id") == [(value,)]
    assert rows(database, "d.links", "src, dst") == [(value, value)]


def test_a_decimal_is_written_exactly_or_not_at_all(database, tmp_path):
    spec, exact = spec_of(x="numeric"), Decimal("12345678901234567.891")
    with pytest.raises(checks.GraphInputError, match=r"nodes\[0\], column x.*FLOAT64 would round it"):
        checks.materialize(spec, graph(node("n", "Thing", id="a", x=exact)), on=database)
    with prepared(
        tmp_path, "CREATE TABLE things (ID TEXT, x DECIMAL(30, 3), session_id TEXT, extracted_at TIMESTAMPTZ)"
    ) as on:
        checks.materialize(spec, graph(node("n", "Thing", id="a", x=exact)), on=on)
        for unwritable in (Decimal("0.0001"), float("nan"), 10**28):
            with pytest.raises(checks.GraphInputError, match="cannot be written"):
                checks.materialize(spec, graph(node("n", "Thing", id="a", x=unwritable)), on=on)
        assert rows(on, "things") == [("a", exact, None)]


def test_a_column_of_another_type_is_refused(tmp_path):
    with (
        prepared(tmp_path, "CREATE TABLE things (id TEXT, x INT, session_id TEXT, extracted_at TIMESTAMPTZ)") as on,
        pytest.raises(checks.GraphInputError, match="things needs a column x of type FLOAT64"),
    ):
        checks.materialize(spec_of(x="double"), graph(node("n", "Thing", id="a", x=1.5)), on=on)


def test_edges_with_a_key(database):
    spec = spec_of(link={"keys": {"additional": ["tag"]}})
    links = [edge("Link", "s:Thing:id=a", "s:Thing:id=b", tag=tag) for tag in "xyx"]
    checks.materialize(spec, graph(*links), on=database, allow_external_endpoints=True)
    assert rows(database, "d.links", "tag") == [("x",), ("y",)]
    untagged = graph(edge("Link", "s:Thing:id=a", "s:Thing:id=b"))
    with pytest.raises(checks.GraphInputError, match=r"edges\[0\] lacks its key tag"):
        checks.materialize(spec, untagged, on=database, allow_external_endpoints=True)


def test_a_column_that_two_keys_share_must_get_one_value(database):
    ontology, binding = example_yaml()
    binding["relationships"][0]["to_columns"] = ["venue"]
    spec = checks.resolve(*documents(ontology, binding))
    with pytest.raises(checks.GraphInputError, match="both 'XNAS' and 'A'"):
        checks.materialize(spec, TRADES, on=database)


def test_a_table_shared_by_two_elements_is_refused(database):
    ontology, binding = example_yaml()
    binding["relationships"][0]["source"] = "trades"
    with pytest.raises(checks.GraphInputError, match="bound to more than one element"):
        checks.materialize(checks.resolve(*documents(ontology, binding)), TRADES, on=database)
