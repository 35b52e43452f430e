"""Extractor tasks on the example's graph, each with a model-labelled right plan."""

from dataclasses import dataclass

from tests.support.trading import RECIPE, plan_of


@dataclass
class Task:
    rule: str
    schema: dict
    contents: list
    """The first two are the samples. The plan is judged on all."""
    plan: dict


def fields(**sources):
    """Each property's key in the content, then its cast if it has one."""
    return [
        {"property_name": name, "source_path": ["content", key]} | ({"cast": cast} if cast else {})
        for name, (key, _, cast) in ((name, source.partition(":")) for name, source in sources.items())
    ]


def task(event_type, rule, schema, rows, nodes, edges=()):
    plan = {"event_type": event_type, "nodes": nodes, "edges": list(edges), "span_handling": {}}
    contents = [dict(zip(schema, row, strict=True)) for row in rows]
    return Task(rule, {f"content.{key}": type_ for key, type_ in schema.items()}, contents, plan)


def node(entity, keys, properties=()):
    return {"entity_name": entity, "key_fields": keys, "property_fields": list(properties)}


_FILLS = [("XCME", 1, "O1", 4, "50.25", 1777901400125), ("XNYS", 2, "O2", 3, "17.5", 1777901401500)]
TASKS = {
    "listing": task(
        "listing",
        "An Instrument.",
        {"symbol": "string"},
        [["ES"], ["NQ"], ["CL"]],
        [node("Instrument", fields(symbol="symbol"))],
    ),
    "amend": task(
        "amend",
        "An Order with its side and quantity.",
        {"id": "string", "side": "string", "qty": "integer"},
        [["O1", "buy", 3], ["O2", "sell", 5], ["O3", "buy", 8]],
        [node("Order", fields(order_id="id"), fields(side="side", quantity="qty"))],
    ),
    "fill": Task(
        RECIPE.fingerprint_inputs["extraction_rules"]["fill"],
        RECIPE.fingerprint_inputs["event_schema"]["fill"],
        [
            dict(zip(["venue", "seq", "order", "qty", "px", "at_ms"], row, strict=True))
            for row in [*_FILLS, ("XLON", 7, "O9", 1, "3", 1777901409000)]
        ],
        plan_of("fill"),
    ),
}
HELD_OUT = {
    "route": task(
        "route",
        "An Order, its Instrument, and an OrderFor edge.",
        {"ref": "string", "ticker": "string"},
        [["O1", "ES"], ["O2", "NQ"], ["O3", "CL"]],
        [node("Order", fields(order_id="ref")), node("Instrument", fields(symbol="ticker"))],
        [{"relationship_name": "OrderFor", "from_node": "Order", "to_node": "Instrument"}],
    ),
    "reprice": task(
        "reprice",
        "An Order with its new limit price.",
        {"order": "string", "old_px": "decimal text", "new_px": "decimal text"},
        [["O1", "1.5", "2.5"], ["O2", "7", "6.75"], ["O3", "3", "4"]],
        [node("Order", fields(order_id="order"), fields(limit_price="new_px:double"))],
    ),
}
"""No instruction or guard was changed for what a model answered to these."""
