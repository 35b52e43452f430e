from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.extractors import PlanBuildError, PlanExtractor, PlanParseError, compute_fingerprint, parse_plan
from tests.support.trading import fill, order, plan_of, values

KEY = {"property_name": "ticker", "source_path": ["content", "sym"]}
LOT = {"property_name": "lot_size", "source_path": ["content", "lot"]}
SHORT = {
    "event_type": "listing",
    "target_entity_name": "Instrument",
    "function_name": "extract_listing",
    "key_field": KEY,
    "property_fields": [LOT, {"property_name": "tick", "source_path": ["content", "rules", "tick"]}],
    "span_handling": {"partial_when_path": ["content", "note"]},
}


def test_fingerprint_matches_the_published_vector():
    fingerprint = compute_fingerprint(
        ontology_text="o",
        binding_text="b",
        event_schema={"content.sym": "string"},
        event_allowlist=["quote", "listing"],
        transcript_builder_version="tb-1",
        content_serialization_rules={},
        extraction_rules={"n": "é"},
        template_version="v1",
        compiler_package_version="1.0",
    )
    assert fingerprint == "22bcc47e3b798d4b84c8fbbf6a8544dfcc15625e84e0ddf856d86c8984eec28e"


def with_field(**field):
    return SHORT | {"property_fields": [field]}


@pytest.mark.parametrize(
    ("plan", "code", "path"),
    [
        ("{", "invalid_json", ""),
        ("[" * 100_000, "invalid_json", ""),
        ({"event_type": {1, 2}}, "invalid_json", ""),
        ("[]", "wrong_root_type", ""),
        (None, "wrong_root_type", ""),
        (" " * 2_000_000, "invalid_plan", ""),
        ({"event_typ": "listing"}, "unknown_field", "event_typ"),
        (with_field(**LOT, eval="1"), "unknown_field", "property_fields[0].eval"),
        ({}, "missing_required_field", "event_type"),
        ({"event_type": "a", "target_entity_name": "A"}, "missing_required_field", "key_field"),
        (with_field(property_name="a"), "missing_required_field", "property_fields[0].source_path"),
        (SHORT | {"event_type": 7}, "wrong_type", "event_type"),
        (with_field(property_name="a", source_path="content.a"), "wrong_type", "property_fields[0].source_path"),
        (with_field(property_name="a", constant=[1]), "wrong_type", "property_fields[0].constant"),
        (with_field(property_name="a", source_path=["x", ""]), "empty_string", "property_fields[0].source_path[1]"),
        (with_field(property_name="a", source_path=[]), "empty_path", "property_fields[0].source_path"),
        (SHORT | {"target_entity_name": "A:B"}, "invalid_identifier", "target_entity_name"),
        (SHORT | {"function_name": "class"}, "invalid_identifier", "function_name"),
        (with_field(**KEY), "duplicate_property_name", "property_fields[0].property_name"),
        (with_field(**LOT, constant=1), "invalid_plan", "property_fields[0].constant"),
        (with_field(**LOT, cast="eval"), "invalid_plan", "property_fields[0].cast"),
        (SHORT | {"nodes": plan_of("order")["nodes"]}, "invalid_plan", "nodes"),
        ({"event_type": "a", "nodes": [{"entity_name": "A", "key_fields": []}]}, "invalid_plan", "nodes[0].key_fields"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_plan_is_named_by_code_and_path(plan, code, path):
    with pytest.raises(PlanParseError) as raised:
        parse_plan(plan)
    assert (raised.value.code, raised.value.path) == (code, path)


@pytest.mark.parametrize("plan", [SHORT, plan_of("order"), with_field(property_name="a", constant=False)])
def test_a_plan_survives_being_stored(plan):
    assert parse_plan(parse_plan(plan).to_dict()) == parse_plan(plan)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (plan_of("order") | {"edges": plan_of("fill")["edges"]}, "names the node 'Fill'"),
        (plan_of("order") | {"nodes": plan_of("order")["nodes"] * 2}, "alias"),
        (with_field(property_name="a", constant="x", cast="int64"), "cannot be cast"),
    ],
)
def test_a_plan_that_cannot_be_built(plan, message):
    with pytest.raises(PlanBuildError, match=message):
        PlanExtractor(parse_plan(plan))


def test_composite_keys_are_sorted_and_an_external_node_is_only_pointed_to():
    result = PlanExtractor(parse_plan(plan_of("fill")))(fill())
    [node], [edge] = result.nodes, result.edges
    assert node.node_id == edge.from_node_id == "s:Fill:seq=1,venue=XCME"
    assert values(node)["filled_at"] == datetime(2026, 5, 4, 13, 30, 0, 125000, UTC)
    assert (edge.edge_id, edge.to_node_id) == ("s:FillOf:seq=1,venue=XCME->order_id=O1", "s:Order:order_id=O1")


def test_a_node_without_its_key_goes_with_its_edges():
    result = PlanExtractor(parse_plan(plan_of("order")))(order(without=["sym"]))
    assert ([node.entity_name for node in result.nodes], result.edges, result.incomplete) == (["Order"], [], True)


def test_an_edge_id_can_be_spelt_out():
    plan = plan_of("fill")
    plan["edges"][0]["edge_id"] = [{"constant": "fill-"}, {"source_path": ["span_id"]}]
    extractor = PlanExtractor(parse_plan(plan))
    assert extractor(fill(span="p9")).edges[0].edge_id == "fill-p9"
    assert extractor(fill(span=None)).incomplete


def cast_of(cast, value):
    extractor = PlanExtractor(parse_plan(with_field(**LOT, cast=cast)))
    return values(extractor({"event_type": "listing", "content": {"sym": "A", "lot": value}}).nodes[0])["lot_size"]


NOON = datetime(2026, 5, 5, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cast", "value", "expected"),
    [
        ("string", 7, "7"),
        ("int64", "9007199254740993", 9007199254740993),
        ("int64", 3.0, 3),
        ("double", "1e-3", 0.001),
        ("numeric", 0.1, Decimal("0.1")),
        ("boolean", "FALSE", False),
        ("bytes", "YWI=", b"ab"),
        ("date", "2026-05-05", date(2026, 5, 5)),
        ("timestamp", "2026-05-05T14:00:00.000000000+02:00", NOON),
        ("epoch_s", 1777982400.5, NOON.replace(microsecond=500000)),
        ("epoch_us", "1777982400000001", NOON.replace(microsecond=1)),
        ("epoch_ns", 1777982400000001999, NOON.replace(microsecond=1)),
    ],
)
def test_casts(cast, value, expected):
    converted = cast_of(cast, value)
    assert (converted, type(converted)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("cast", "refused"),
    [
        ("string", [True, [1], None]),
        ("int64", ["1.5", 1.5, True, "1_000", "1,200", "٣", 1e18, "", float("nan"), "1e999999999"]),
        ("double", ["nan", "1e999", True, " 1", 10**400]),
        ("boolean", ["no", 2, None]),
        ("bytes", ["not base64", 7]),
        ("date", ["01/02/2026", "2026-02-30", 20260505]),
        ("timestamp", ["2026-05-05T12:00:00", "2026-05-05T12:00:00.0000001Z", 5, "0001-01-01T00:00:00+05:00"]),
        ("epoch_s", [1777982400000000, True, "soon"]),
    ],
)
def test_a_cast_that_would_guess_leaves_the_value_for_validation(cast, refused):
    assert [value for value in refused if cast_of(cast, value) is not value] == []


@pytest.fixture(scope="module")
def generated_by_the_original():
    from bigquery_agent_analytics import extractor_compilation as original

    names = {}
    exec(original.render_extractor_source(original.parse_resolved_extractor_plan_json(SHORT)), names)
    return names["extract_listing"]


SCALARS = st.sampled_from([None, "", "A", "A,B", 0, 7, 1.5, True, False, [1], {}])
CONTENT = st.dictionaries(
    st.sampled_from(["sym", "lot", "note", "rules"]), SCALARS | st.fixed_dictionaries({"tick": SCALARS})
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.fixed_dictionaries(
        {"event_type": st.sampled_from(["listing", "listing", "quote"]), "content": CONTENT | CONTENT | SCALARS},
        optional={"session_id": st.sampled_from(["s", "", 7]), "span_id": st.sampled_from(["p", "", None])},
    )
)
def test_the_short_form_extracts_what_the_originals_generated_code_does(generated_by_the_original, event):
    def outline(result):
        nodes = [(node.node_id, node.entity_name, node.labels, list(values(node).items())) for node in result.nodes]
        return nodes, result.edges, result.fully_handled_span_ids, result.partially_handled_span_ids

    assert outline(PlanExtractor(parse_plan(SHORT))(event)) == outline(generated_by_the_original(event, None))
