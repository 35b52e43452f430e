import pyarrow as pa
import pytest

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import documents, example_yaml, spec_of

TABLES = {
    "instruments": pa.table(
        {
            "ticker": ["A", "A", "B", None, None],
            "isin": ["1", None, "1", None, None],
            "session_id": ["s1", "s2", "s1", "s1", "s1"],
        }
    ),
    "trades": pa.table({"venue": ["X", "X", "Y"], "seq": [1, 2, 1], "session_id": ["s1"] * 3}),
    "trade_of": pa.table(
        {
            "venue": ["X", "X", "X", "X", "Y", "Y"],
            "seq": [1, 1, 2, 2, 2, None],
            "instrument_ticker": ["A", "B", "A", "A", "GONE", "A"],
            "session_id": ["s1"] * 6,
        }
    ),
}


def summary(report):
    return [(each.element, each.code, each.columns, each.count, each.rows, each.examples) for each in report.failures]


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_each_kind_of_fault(spec, engine):
    with gateway.connect(TABLES, engine=engine) as on:
        assert summary(checks.validate_tables(spec, on=on)) == [
            ("Instrument", "null_key", ("ticker",), 1, 2, ((None,),)),
            ("Instrument", "duplicate_key", ("ticker",), 1, 2, (("A",),)),
            ("Instrument", "duplicate_alternate_key", ("isin",), 1, 2, (("1",),)),
            ("TradeOf", "null_key", ("venue", "seq", "instrument_ticker"), 1, 1, (("Y", None, "A"),)),
            ("TradeOf", "orphan_edge", ("venue", "seq"), 1, 1, (("Y", 2),)),
            ("TradeOf", "orphan_edge", ("instrument_ticker",), 1, 1, (("GONE",),)),
            ("TradeOf", "cardinality_violation", ("venue", "seq"), 1, 2, (("X", 1),)),
        ]


def test_per_session_allows_a_key_once_in_each(spec):
    codes = [each.code for each in checks.validate_tables(spec, on=gateway.connect(TABLES), per_session=True).failures]
    assert "duplicate_key" not in codes and "duplicate_alternate_key" in codes


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ({"cardinality": "many_to_many"}, []),
        ({"cardinality": "many_to_one"}, [("src",)]),
        ({"cardinality": "one_to_many"}, [("dst",)]),
        ({"cardinality": "one_to_one"}, [("src",), ("dst",)]),
        ({"keys": {"primary": ["tag"]}}, [("tag",)]),
        ({"keys": {"additional": ["tag"]}}, []),
    ],
)
def test_what_a_relationship_declares(link, expected):
    tables = {"things": {"id": ["a", "b"]}, "links": {"src": list("aab"), "dst": list("abb"), "tag": list("xxy")}}
    report = checks.validate_tables(spec_of(link=link), on=gateway.connect(tables))
    assert [failure.columns for failure in report.failures] == expected


def test_counts_cover_more_than_the_examples():
    tables = {"things": {"id": list("ccbbaaa")}, "links": {"src": ["a"], "dst": ["a"]}}
    report = checks.validate_tables(spec_of(), on=gateway.connect(tables), examples=2)
    assert summary(report) == [("Thing", "duplicate_key", ("id",), 3, 7, (("a",), ("b",)))]


def test_a_foreign_key_in_the_nodes_table_may_be_null_or_point_to_a_descendant():
    ontology, binding = example_yaml()
    ontology["entities"].append({"name": "Future", "extends": "Instrument"})
    columns = [prop | {"column": f"f_{prop['name']}"} for prop in binding["entities"][0]["properties"]]
    binding["entities"].append({"name": "Future", "source": "futures", "properties": columns})
    binding["relationships"][0]["source"] = "trades"
    tables = {
        "instruments": {"ticker": ["A"], "isin": ["1"]},
        "futures": {"f_symbol": ["F"], "f_isin": ["2"]},
        "trades": {"venue": ["X"] * 4, "seq": [1, 2, 3, 4], "instrument_ticker": ["A", "F", None, "GONE"]},
    }
    report = checks.validate_tables(checks.resolve(*documents(ontology, binding)), on=gateway.connect(tables))
    assert summary(report) == [("TradeOf", "orphan_edge", ("instrument_ticker",), 1, 1, (("GONE",),))]


def test_a_missing_column_is_named(spec):
    with pytest.raises(checks.GraphInputError, match="trades has no column seq"):
        checks.validate_tables(spec, on=gateway.connect(TABLES | {"trades": {"venue": ["X"]}}))
