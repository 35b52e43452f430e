"""Hand-written extractors. Plans must match them, and at run time they catch what a plan cannot read."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from gateway.checks.graph import ExtractedEdge, ExtractedNode, ExtractedProperty, load_spec
from gateway.extractors import StructuredExtractionResult

HERE = Path(__file__).parent
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def properties(**values):
    return [ExtractedProperty(name=name, value=value) for name, value in values.items() if value is not None]


def node(session, entity, keys, **values):
    return ExtractedNode(
        node_id=f"{session}:{entity}:{keys}", entity_name=entity, labels=[entity], properties=properties(**values)
    )


def edge(session, relationship, from_id, to_id, **values):
    return ExtractedEdge(
        edge_id=f"{session}:{relationship}:{from_id.split(':', 2)[2]}->{to_id.split(':', 2)[2]}",
        relationship_name=relationship,
        from_node_id=from_id,
        to_node_id=to_id,
        properties=properties(**values),
    )


def extract_order(event, spec):
    session, content = event["session_id"], event["content"]
    order_id = content.get("id") or content["order_id"]  # one feed spells it out
    limit = content.get("limit")
    order = node(
        session,
        "Order",
        f"order_id={order_id}",
        order_id=order_id,
        side=content.get("side"),
        quantity=int(str(content["qty"]).replace(",", "")),
        limit_price=None if limit is None else float(limit),
        desk="futures",
    )
    instrument = node(session, "Instrument", f"ticker={content['sym']}", symbol=content["sym"])
    order_for = edge(session, "OrderFor", order.node_id, instrument.node_id)
    return StructuredExtractionResult([order, instrument], [order_for], {event["span_id"]})


def extract_fill(event, spec):
    session, content = event["session_id"], event["content"]
    fill = node(
        session,
        "Fill",
        f"seq={content['seq']},venue={content['venue']}",
        venue=content["venue"],
        seq=content["seq"],
        price=float(content["px"]),
        filled_at=EPOCH + timedelta(milliseconds=content["at_ms"]),
    )
    fill_of = edge(
        session, "FillOf", fill.node_id, f"{session}:Order:order_id={content['order']}", quantity=content["qty"]
    )
    return StructuredExtractionResult([fill], [fill_of], {event["span_id"]})


EXTRACTORS = {"order": extract_order, "fill": extract_fill}
RESOLVED_GRAPH = load_spec(HERE / "trading.ontology.yaml", HERE / "trading.binding.yaml")
