"""No part of a graph is passed over, and none that breaks the ontology is written."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import (
    BINDING,
    ONTOLOGY,
    documents,
    example_yaml,
    graph,
    instrument,
    places,
    properties,
    trade,
    trade_of,
)

SPEC = checks.load_spec(ONTOLOGY, BINDING)
MANY = [trade(seq) for seq in range(50)]


def forms(document, folder):
    (folder / "g.json").write_text(json.dumps(document))
    (folder / "g.jsonl").write_text("\n".join(map(json.dumps, document["nodes"] + document["edges"])))
    return document, folder / "g.json", folder / "g.jsonl"


@pytest.mark.parametrize(
    ("key", "before", "value"),
    [
        ("props", None, properties(quantity="many")),
        ("Properties", [], properties(quantity="many")),
        ("propertys", "", '{"quantity": "many"}'),
        ("attributes", {}, {"quantity": "many"}),
        ("extra", "a note", properties(quantity="many")),
        ("children", [], [trade(99)]),
    ],
)
def test_properties_under_another_key_are_refused_however_late(tmp_path, key, before, value):
    edges = [trade_of(seq, "A") | {key: value if seq == 40 else before} for seq in range(50)]
    for form in forms(graph(instrument("A"), *MANY, *edges), tmp_path):
        with pytest.raises(checks.GraphInputError, match=f"(?s)(40|92).*`{key}`"):
            checks.validate_extracted_graph(SPEC, form)


@pytest.mark.parametrize(
    "more",
    [
        {"relationships": [trade_of(1, "A")]},
        {"links": [{"source": 1, "target": 2}]},
        {"later": {"part": graph(trade(1))}},
    ],
)
def test_elements_under_another_key_are_refused(tmp_path, more):
    for form in forms(graph(trade(1)) | more, tmp_path)[:2]:
        with pytest.raises(checks.GraphInputError, match=f"`{next(iter(more))}` looks like nodes or edges"):
            checks.validate_extracted_graph(SPEC, form)


def test_harmless_keys_are_let_through(tmp_path):
    nodes = [node | {"confidence": 0.9, "source": {"file": "a", "lines": [1]}, "seen at": None} for node in MANY]
    document = graph(*nodes, trade(50, price="high")) | {"tags": ["daily"], "links": ["https://example.com"]}
    for form in forms(document, tmp_path):
        assert places(checks.validate_extracted_graph(SPEC, form)) == [
            ("type_mismatch", "nodes[50].properties[2].value")
        ]


def test_parquet_columns_beside_properties_are_properties_too(tmp_path):
    nodes = [instrument(symbol) | {"lot_size": lots} for symbol, lots in (("A", None), ("B", "many"))]
    pq.write_table(pa.Table.from_pylist(nodes), tmp_path / "nodes.parquet")
    report = checks.validate_extracted_graph(SPEC, tmp_path / "nodes.parquet")
    assert places(report) == [("type_mismatch", "nodes[1].properties[1].value")]


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ([trade(1, price=9.5, px=95.0)], "given both"),
        ([instrument("A") | {"properties": properties(symbol="A", isin="X") + properties(isin="")}], "given both"),
        ([instrument("A"), instrument("B"), trade(1), trade_of(1, "A"), trade_of(1, "B")], "seq=1.*many_to_one"),
        ([instrument("A", isin="X"), instrument("B", isin="X")], "isin='X', rows share an alternate key"),
    ],
)
def test_what_would_lose_a_value_or_break_the_ontology_is_not_written(tmp_path, elements, cause):
    with gateway.connect(tmp_path / "graph.duckdb", create=True) as gw:
        with pytest.raises(checks.GraphInputError, match=f"Nothing was written.*{cause}"):
            checks.materialize(SPEC, graph(*elements), on=gw)
        assert gw.tables() == []
        assert checks.materialize(SPEC, graph(trade(1, price=9.0, px=9)), on=gw).row_counts == {"Trade": 1}


def test_a_binding_of_nothing_is_no_pass():
    ontology, binding = example_yaml()
    ontology, binding = documents(ontology, binding | {"entities": [], "relationships": []})
    with pytest.raises(checks.GraphInputError, match="nothing to check"):
        checks.validate_binding(ontology=ontology, binding=binding, on={})
    with pytest.raises(checks.GraphInputError, match="nothing to check"):
        checks.validate_tables(checks.resolve(ontology, binding), on={})
