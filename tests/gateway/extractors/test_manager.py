import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gateway
from gateway.checks.graph import ExtractedGraph, NodeRecord, PropertyRecord, materialize, validate_extracted_graph
from gateway.extractors import StructuredExtractionResult, batch_validation, read_events
from tests.support.trading import GRAPH, REFERENCES, fill, manager_of, order, tamper, values

EVENTS = [order("p1"), fill("p2"), order("p3", id="O2", limit=None), order("p4", qty=12)]


def outline(graph):
    return {node.node_id: values(node) for node in graph.nodes}, [(edge.edge_id, values(edge)) for edge in graph.edges]


def rows(content=json.dumps):
    """In reverse, so that only the timestamps tell which order event is the last."""
    start = datetime(2026, 5, 5, tzinfo=UTC)
    timed = [
        event | {"content": content(event["content"]), "timestamp": start + timedelta(seconds=index)}
        for index, event in enumerate([*EVENTS, order("p5", id="O9") | {"session_id": "other"}])
    ]
    return pa.Table.from_pylist(timed[::-1])


def test_every_source_gives_the_same_graph(built, tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(map(json.dumps, EVENTS)).encode())
    packed = pa.table({"event_json": list(map(json.dumps, EVENTS))})
    with gateway.connect({"agent_events": rows(), "structs": rows(dict), "packed": packed}) as tables:
        manager = manager_of(built, on=tables)
        expected = outline(manager.extract_graph(EVENTS))
        assert expected[0]["s:Order:order_id=O1"]["quantity"] == 12
        assert (len(expected[0]), len(expected[1])) == (4, 4)
        for graph in (
            manager.extract_graph(iter(EVENTS), batch_size=1),
            manager.extract_graph(path),
            manager.extract_graph(packed),
            manager.extract_graph(tables.query("FROM packed")),
            manager.extract_graph(["s"]),
            manager.extract_graph(table="structs", session_ids=["s", "'"]),
        ):
            assert (outline(graph), graph.diagnostics) == (expected, [])
        assert manager.extract_graph(session_ids=[]).nodes == []


def test_events_from_a_bigquery_table_with_a_json_column(built, bigquery_server):
    dataset = bigquery_server.create_dataset({"raw": rows()})
    bigquery_server.run(
        "CREATE TABLE agent_events AS SELECT * REPLACE (PARSE_JSON(content) AS content) FROM raw", dataset
    )
    manager = manager_of(
        built, project_id=bigquery_server.project, dataset_id=dataset, bq_client=bigquery_server.client
    )
    assert outline(manager.extract_graph(["s"])) == outline(manager.extract_graph(EVENTS))


def test_the_graph_can_be_dumped_like_any_other(built):
    graph = manager_of(built).extract_graph([order()])
    assert outline(ExtractedGraph.model_validate_json(graph.model_dump_json())) == outline(graph)


def test_the_graph_goes_straight_to_materialize(built):
    next_day = order("p9", id="O7", qty="1,000") | {"session_id": "t"}
    graph = manager_of(built).extract_graph([*EVENTS, next_day, fill("p8", seq=2, order="GONE", px="n/a")])
    with gateway.connect({}) as tables:
        materialize(GRAPH, graph, on=tables)

        def read(columns, table):
            return sorted(tables.query(f'SELECT DISTINCT {columns} FROM "my-project".trading.{table}').rows())

        assert read("order_id, qty", "orders") == [("O1", 12), ("O2", 10), ("O7", 1000)]
        assert read("seq, px", "fills") == [(1, 5001.0), (2, None)]
        assert read("seq, order_id, qty", "fill_of") == [(1, "O1", 4)]


def test_a_batch_costs_two_queries_however_many_events_are_bad(built, monkeypatch):
    sizes, validate = [], batch_validation.validate_batch
    monkeypatch.setattr(
        batch_validation,
        "validate_batch",
        lambda *given, **named: sizes.append(len(given[1])) or validate(*given, **named),
    )
    events = [order(f"p{n}", id=f"O{n}", qty="1,000" if n % 2 else 5) for n in range(400)]
    graph = manager_of(built).extract_graph(events)
    assert sizes == [400, 200]
    assert sum(values(node).get("quantity", 0) for node in graph.nodes) == 200 * 1005


def test_audit_handles(built):
    heard = []
    fallbacks = {"order": REFERENCES["order"], "amend": REFERENCES["order"]}
    manager = manager_of(built, fallback_extractors=fallbacks, on_outcome=lambda *outcome: heard.append(outcome))
    registry = manager.runtime_registry
    assert (registry.bundles_without_fallback, registry.fallbacks_without_bundle) == (("fill",), ("amend",))
    assert manager.extractors["amend"] is fallbacks["amend"]
    amend = order("p3", id="O2", side=1) | {"event_type": "amend"}
    graph = manager.extract_graph([order(), fill(), amend, {"event_type": []}])
    assert manager.extractors["order"](order(qty="7"), None).nodes
    assert [(name, each.decision) for name, each in heard] == [
        ("order", "compiled_unchanged"),
        ("order", "compiled_filtered"),
    ]
    assert [(each.diagnostic_code, each.span_id) for each in graph.diagnostics] == [
        ("structured_unhandled", "p2"),
        ("structured_partially_handled", "p3"),
        ("structured_unhandled", None),
    ]
    assert "side" not in outline(graph)[0]["s:Order:order_id=O2"]


def test_a_tampered_bundle_is_left_out_and_the_fallbacks_carry_on(built, caplog):
    tamper(built)
    manager = manager_of(built)
    assert [failure.code for failure in manager.runtime_registry.discovery.failures] == ["plan_hash_mismatch"]
    assert values(manager.extract_graph([order()]).nodes[0])["desk"] == "futures"
    assert "plan_hash_mismatch" in caplog.text


def test_an_edge_may_reach_a_later_batchs_node_but_not_one_that_no_event_made(built, caplog):
    manager, events = manager_of(built), [fill(), fill("p3", seq=2, order="GONE"), order()]
    graph = manager.extract_graph(events, batch_size=1)
    assert [edge.to_node_id for edge in graph.edges] == ["s:Order:order_id=O1", "s:Instrument:ticker=ES"]
    assert "s:Order:order_id=GONE" in graph.diagnostics[0].detail and "dropped" in caplog.text
    assert len(manager.extract_graph(events, allow_external_endpoints=True).edges) == 3


def test_a_mention_of_a_nodes_key_does_not_erase_its_values(built):
    mention = NodeRecord("s:Order:order_id=O1", "Order", ["Order"], [PropertyRecord("order_id", "O1")])
    fallbacks = {**REFERENCES, "ack": lambda event, spec: StructuredExtractionResult([mention])}
    graph = manager_of(built, fallback_extractors=fallbacks).extract_graph([order(), {"event_type": "ack"}])
    assert values(graph.nodes[0])["quantity"] == 10


def test_a_lost_event_is_raised_unless_asked_otherwise(built):
    manager, events = manager_of(built), [order(), order("p7", without=["id", "sym"])]
    with pytest.raises(KeyError):
        manager.extract_graph(events)
    [diagnostic] = manager.extract_graph(events, on_fallback_error="record").diagnostics
    assert (diagnostic.diagnostic_code, diagnostic.span_id) == ("extractor_exception", "p7")


ODD = st.sampled_from([None, "", "O1", "a,b", "a:b=c", "\ud800", "\0", 0, 7, 2**70, 1.5, float("nan"), True, [1], {}])
ODD_EVENTS = st.builds(
    lambda make, content, top: make(**content) | top,
    st.sampled_from([order, fill]),
    st.dictionaries(st.sampled_from([*order()["content"], *fill()["content"]]), ODD, max_size=2),
    st.dictionaries(st.sampled_from(list(order())), ODD, max_size=1),
)


@settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(ODD_EVENTS, min_size=40, max_size=40))
def test_whatever_the_events_hold_the_graph_is_valid_and_the_clean_event_is_in_it(built, events):
    graph = manager_of(built).extract_graph([*events, order(id="CLEAN")], on_fallback_error="record")
    assert validate_extracted_graph(GRAPH, graph).failures == ()
    assert outline(graph)[0]["s:Order:order_id=CLEAN"]["quantity"] == 10


def test_numbers_are_read_as_python_wrote_them(tmp_path):
    event = {"content": {"px": float("nan"), "limit": float("-inf"), "id": 2**70, "qty": 0.1}}
    (tmp_path / "events.jsonl").write_text(json.dumps(event))
    assert repr(list(read_events(tmp_path / "events.jsonl"))) == repr([event])


@pytest.mark.parametrize("line", [b"[1]", b'{"a": ', b'{"a": "\xe9"}', b'{"a":' * 100_000], ids=range(4))
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "events.jsonl").write_bytes(b"{}\n\n" + line)
    with pytest.raises(gateway.BadInputError, match=r"events\.jsonl, line 3"):
        list(read_events(tmp_path / "events.jsonl"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (order(), "not as dict"),
        ([order(), None], r"events\[1\]"),
        (pa.table({"event_json": ["{}", None]}), "Row 2"),
        (pa.table({"kind": ["order"]}), "event_type"),
    ],
)
def test_other_bad_sources_are_named(source, message):
    with pytest.raises(gateway.BadInputError, match=message):
        list(read_events(source))


def test_stored_events_and_a_feed_have_the_same_outcomes(built, monkeypatch):
    monkeypatch.setattr(batch_validation, "RUN_ELEMENTS", 2)
    awkward = [order("p5", qty="7"), {"event_type": "other"}, order("p6", id="\ud800"), order("p7", id="O7", side=1)]
    events, registry = [*EVENTS, *awkward] * 2, manager_of(built).runtime_registry

    def outcomes(source, size):
        return [
            (event, outcome and (outcome.decision, outcome.dropped_fields, list(map(values, outcome.result.nodes))))
            for event, outcome in registry.run(source, batch_size=size)
        ]

    expected = outcomes(iter(events), 1)
    assert len({outcome and outcome[0] for _, outcome in expected}) == 4
    assert outcomes(events, 5) == outcomes(events, 100) == expected


def test_a_feed_is_not_read_ahead(built):
    feed = iter(EVENTS)
    next(manager_of(built).runtime_registry.run(feed, batch_size=2))
    assert list(feed) == EVENTS[2:]
