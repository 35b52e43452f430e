import json
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest

import gateway
from gateway.checks import graph as checks
from gateway.checks.graph import EdgeRecord, ExtractedGraph, FallbackScope, NodeRecord, PropertyRecord, local, staging
from tests.gateway.checks.graph.builders import (
    EXAMPLES,
    documents,
    example_yaml,
    graph,
    instrument,
    node,
    places,
    spec_of,
    trade,
    trade_of,
)


def test_failures_come_with_their_context_in_order():
    faulty = ExtractedGraph.model_validate_json((EXAMPLES / "faulty.json").read_bytes())
    report = checks.validate_extracted_graph_from_ontology(*documents(*example_yaml()), faulty)
    assert [(f.code, f.path, f.observed, f.expected) for f in report.failures] == [
        ("duplicate_node_id", "nodes[2].node_id", "s1:Instrument:ticker=ACME", None),
        ("unknown_entity", "nodes[1].entity_name", "Bond", None),
        ("key_mismatch", "nodes[3].properties.<key:seq>", "8", "7"),
        ("type_mismatch", "nodes[3].properties[2].value", "str", "double"),
        ("unknown_property", "nodes[3].properties[3].name", "side", None),
        ("unresolved_endpoint", "edges[0].to_node_id", "s1:Instrument:ticker=GONE", None),
        ("unsupported_type", "edges[0].properties[0].value", "list", "int64"),
    ]
    assert not report.ok
    assert [len(report.by_scope(scope)) for scope in FallbackScope] == [3, 3, 1, 0]


def test_an_empty_graph_and_an_empty_spec(spec):
    assert checks.validate_extracted_graph(spec, graph()).ok
    report = checks.validate_extracted_graph(checks.ResolvedGraph("g", (), ()), graph(trade(1), trade_of(1, "A")))
    assert [failure.code for failure in report.failures] == ["unknown_entity", "unknown_relationship"]


def test_each_graph_of_a_batch_stands_alone(spec):
    parts = [graph(trade(1), instrument("A")), graph(trade(1), trade_of(1, "A")), graph()]
    found = checks.validate_batch(spec, [ExtractedGraph(**part) for part in parts])
    assert {index: [f.path for f in failures] for index, failures in found.items()} == {1: ["edges[0].to_node_id"]}
    assert checks.validate_batch(spec, []) == {}


def test_positions_run_on_across_batches(spec, monkeypatch):
    monkeypatch.setattr(staging, "RUN_ELEMENTS", 2)
    monkeypatch.setattr(staging, "_BATCH_ELEMENTS", 4)
    report = checks.validate_extracted_graph(spec, graph(*map(trade, range(9)), trade(9, price="x"), trade(0)))
    assert places(report) == [
        ("duplicate_node_id", "nodes[10].node_id"),
        ("type_mismatch", "nodes[9].properties[2].value"),
    ]


def test_many_failures_are_sorted_on_disk(spec, monkeypatch):
    expected = checks.validate_extracted_graph(spec, EXAMPLES / "faulty.json")
    monkeypatch.setattr(local, "_MAX_ROWS_SORTED_IN_MEMORY", 2)
    assert checks.validate_extracted_graph(spec, EXAMPLES / "faulty.json") == expected


def test_records_stand_in_for_models(spec):
    nodes = [NodeRecord("s:Instrument:ticker=A", "Instrument", [], [PropertyRecord("symbol", "B")])]
    records = ExtractedGraph.model_construct(name="g", nodes=nodes, edges=[EdgeRecord("e", "Owns", "a", "b")])
    converted = ExtractedGraph(name="g", nodes=records.nodes, edges=records.edges)
    report = checks.validate_extracted_graph(spec, records)
    assert report == checks.validate_extracted_graph(spec, converted)
    assert [failure.code for failure in report.failures] == ["key_mismatch", "unknown_relationship"]


@pytest.mark.parametrize(
    "bad", [NodeRecord(None, "T"), NodeRecord(7, "T"), NodeRecord("\ud800", "T"), NodeRecord("a", "T", [], [1]), {}]
)
def test_a_malformed_object_is_named(spec, bad):
    with pytest.raises(checks.GraphInputError, match=r"nodes\[1\] is malformed"):
        checks.validate_extracted_graph(spec, ExtractedGraph.model_construct(nodes=[NodeRecord("a", "T"), bad]))


def test_an_id_that_is_a_number_is_a_model_error():
    with pytest.raises(pydantic.ValidationError):
        checks.ExtractedNode(node_id=7, entity_name="T")


def test_names_in_the_spec_stay_text():
    name = "x'); DROP TABLE nodes; -- {0} $1 ? \\"
    thing = node("s:Thing:id=a", "Thing", id="a", **{name: "seven"})
    (failure,) = checks.validate_extracted_graph(spec_of(**{name: "integer"}), graph(thing)).failures
    assert failure.code == "type_mismatch" and repr(name) in failure.detail


def test_threads_share_the_local_engine(spec):
    def paths(count):
        return places(checks.validate_extracted_graph(spec, graph(*map(trade, range(count)), trade(0))))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(paths, range(1, 9))) == [
            [("duplicate_node_id", f"nodes[{n}].node_id")] for n in range(1, 9)
        ]


def test_a_staged_graph_serves_several_checks_and_is_then_dropped(spec, tmp_path):
    path = tmp_path / "graph.json"
    path.write_text(json.dumps(graph(trade_of(1, "A"))))
    with gateway.connect({}) as connection:
        with checks.stage_graph(path, on=connection) as staged:
            path.unlink()
            assert len(checks.validate_extracted_graph(spec, staged).failures) == 2
            assert checks.validate_extracted_graph(spec, staged, allow_external_endpoints=True).ok
        assert not connection._connection.staged
