import pytest

from gateway.checks.graph import EdgeRecord, NodeRecord, PropertyRecord, validate_extracted_graph
from gateway.extractors import FallbackError, PlanExtractor, StructuredExtractionResult, parse_plan, run_with_fallback
from tests.support.trading import GRAPH, REFERENCES, fill, order, plan_of, values

ORDER_ID, INSTRUMENT_ID = "s:Order:order_id=O1", "s:Instrument:ticker=ES"


def compiled(event_type):
    plan = plan_of(event_type)
    if event_type == "order":
        plan["nodes"][1]["key_fields"][0]["column"] = "ticker"
    return PlanExtractor(parse_plan(plan))


def finds_nothing(event, spec):
    return StructuredExtractionResult()


def raises(event, spec):
    raise KeyError("qty")


def reads(clean_event):
    """A fallback that sees through whatever is wrong with the event."""
    return lambda event, spec: REFERENCES[clean_event["event_type"]](clean_event, spec)


def returns(result):
    return lambda event, spec: result


def run(event, fallback, extractor=None):
    outcome = run_with_fallback(
        event=event,
        spec=None,
        resolved_graph=GRAPH,
        compiled_extractor=extractor or compiled(event["event_type"]),
        fallback_extractor=fallback,
    )
    assert validate_extracted_graph(GRAPH, outcome.result, allow_external_endpoints=event["event_type"] == "fill").ok
    return outcome


def ids(outcome):
    return sorted(node.node_id for node in outcome.result.nodes)


@pytest.mark.parametrize("event", [order(), order(limit=None), order(without=["side"]), fill()])
def test_a_clean_event_never_reaches_the_fallback(event):
    calls = []
    outcome = run(event, lambda *arguments: calls.append(arguments))
    assert (outcome.decision, calls) == ("compiled_unchanged", [])
    assert outcome.result.fully_handled_span_ids == {event["span_id"]}


def test_a_bad_optional_field_loses_only_itself():
    outcome = run(order(limit="market"), finds_nothing)
    assert (outcome.decision, outcome.dropped_fields) == ("compiled_filtered", ((ORDER_ID, "limit_price"),))
    assert values(outcome.result.nodes[0]) == {"order_id": "O1", "side": "buy", "quantity": 10, "desk": "futures"}
    assert (len(outcome.result.edges), outcome.dropped_node_ids, outcome.recovered) == (1, (), False)
    assert (outcome.result.fully_handled_span_ids, outcome.result.partially_handled_span_ids) == (set(), {"p1"})


def test_the_fallback_supplies_the_dropped_field_and_overrides_nothing():
    outcome = run(order(qty="ten"), reads(order(side="sell", sym="NQ")))
    assert values(outcome.result.nodes[0]).items() >= {"quantity": 10, "side": "buy"}.items()
    assert (ids(outcome), len(outcome.result.edges)) == ([INSTRUMENT_ID, ORDER_ID], 1)
    assert (outcome.recovered, outcome.result.fully_handled_span_ids) == (True, {"p1"})
    assert "quantity" not in values(outcome.compiled_result.nodes[0])


def test_an_edges_field_is_supplied_though_the_fallback_names_the_edge_and_the_field_otherwise():
    answer = REFERENCES["fill"](fill(), None)
    answer.edges[0].edge_id, answer.edges[0].properties[0].name = "e0", "qty"
    [edge] = run(fill(qty=[4]), returns(answer)).result.edges
    assert values(edge) == {"qty": 4}


@pytest.mark.parametrize("symbol", [7, "E,S", ""])
def test_a_bad_key_takes_its_node_and_edges_which_the_fallback_replaces(symbol):
    lost = run(order(sym=symbol), finds_nothing)
    assert (ids(lost), lost.result.edges, len(lost.dropped_edge_ids)) == ([ORDER_ID], [], 1)
    assert lost.dropped_node_ids == (f"s:Instrument:ticker={symbol}",)
    mended = run(order(sym=symbol), reads(order()))
    assert (ids(mended), len(mended.result.edges), mended.recovered) == ([INSTRUMENT_ID, ORDER_ID], 1, True)


@pytest.mark.parametrize(
    ("missing", "decision"),
    [(["id", "sym"], "fallback_for_event"), (["id"], "compiled_filtered"), (["qty"], "compiled_filtered")],
)
def test_a_renamed_key_is_unchanged_only_if_the_fallback_finds_no_more(missing, decision):
    outcome = run(order(without=missing), reads(order()))
    assert (outcome.decision, outcome.compiled_exception) == (decision, None)
    assert (ids(outcome), len(outcome.result.edges)) == ([INSTRUMENT_ID, ORDER_ID], 1)
    assert [values(node).get("quantity") for node in outcome.result.nodes if node.node_id == ORDER_ID] == [10]
    assert run(order(without=missing), finds_nothing).decision == "compiled_unchanged"


def exits(event, spec):
    raise SystemExit(3)


@pytest.mark.parametrize(
    ("extractor", "fault"),
    [
        (raises, "KeyError: 'qty'"),
        (exits, "SystemExit: 3"),
        (returns(None), "WrongReturnType: NoneType"),
        (returns(StructuredExtractionResult(nodes=None)), "MalformedResultInternals"),
        (returns(StructuredExtractionResult(nodes=[{}])), "MalformedResultInternals"),
        (returns(StructuredExtractionResult([NodeRecord(7, "Order")])), "MalformedResultInternals"),
        (returns(StructuredExtractionResult([NodeRecord("\ud800", "Order")])), "MalformedResultInternals"),
        (returns(StructuredExtractionResult(fully_handled_span_ids="p1")), "MalformedResultInternals"),
        (returns(StructuredExtractionResult(fully_handled_span_ids={""})), "MalformedResultInternals"),
    ],
)
def test_a_fault_hands_the_whole_event_over(extractor, fault):
    outcome = run(order(), REFERENCES["order"], extractor)
    assert (outcome.decision, ids(outcome)) == ("fallback_for_event", [INSTRUMENT_ID, ORDER_ID])
    assert outcome.compiled_exception.startswith(fault)


def test_a_node_without_an_id_hands_the_whole_event_over():
    outcome = run(order(), REFERENCES["order"], returns(StructuredExtractionResult([NodeRecord("", "Order")])))
    assert (outcome.decision, outcome.compiled_exception, len(ids(outcome))) == ("fallback_for_event", None, 2)


def test_a_dangling_edge_goes_and_its_node_stays():
    node = NodeRecord(ORDER_ID, "Order", [], [PropertyRecord("order_id", "O1")])
    result = StructuredExtractionResult([node], [EdgeRecord("e", "OrderFor", ORDER_ID, INSTRUMENT_ID)])
    outcome = run(order(), finds_nothing, returns(result))
    assert (outcome.decision, outcome.dropped_edge_ids, ids(outcome)) == ("compiled_filtered", ("e",), [ORDER_ID])


def test_the_fallbacks_output_is_validated_and_its_objects_are_not_changed():
    answer = REFERENCES["order"](order(side=1), None)
    outcome = run(order(), returns(answer), raises)
    assert [failure.code for failure in outcome.fallback_failures] == ["type_mismatch"]
    assert "side" not in values(outcome.result.nodes[0]) and values(answer.nodes[0])["side"] == 1
    assert outcome.result.partially_handled_span_ids == {"p1"}


def test_a_failing_fallback_is_raised_only_if_the_event_depended_on_it():
    assert run(order(qty="ten"), raises).fallback_exception == "KeyError: 'qty'"
    with pytest.raises(KeyError) as raised:
        run(order(without=["id", "sym"]), raises)
    assert "'p1'" in raised.value.__notes__[0]
    with pytest.raises(FallbackError, match="WrongReturnType"):
        run(order(), returns([]), raises)
