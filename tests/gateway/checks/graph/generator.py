"""Random ontologies, and graphs with faults of every kind."""

import datetime as dt
import itertools
import random
from decimal import Decimal

TYPES = ["string", "bytes", "integer", "double", "numeric", "boolean", "date", "time", "datetime", "timestamp", "json"]
_NAMES = ["id", "key", "ref", "größe", "a.b", "it's", "x*", "session_id", "ID", "k=v"]
_TEXTS = ["A", "b", "NYSE:ACME", "EURUSD=X", "A,B", "A,id=B", " ", "None", "é☃", "a\nb", "'; --", "\\", "%_", "7"]
_DATES = ["2026-05-05", "0001-01-01", "9999-12-31", "2024-02-29", "2000-02-29", dt.date(2026, 5, 5), dt.date.min]
_TIMESTAMPS = [
    *("2026-05-05T12:00:00", "2026-05-05 12:00:00.1Z", "2026-05-05T23:59:59.123456+05:30", "2026-05-05T12:00:00+0530"),
    *("2026-05-05T12:00:00-23:59", "0001-01-01T05:00:00+05:00", "9999-12-31T23:00:00-00:59", "0001-01-01T00:00:00Z"),
    dt.datetime(2026, 5, 5, 12, tzinfo=dt.UTC),
    dt.datetime(1880, 5, 5, 0, 0, 0, 5, dt.timezone(dt.timedelta(seconds=-17762))),
]
_NUMBERS = [0, 1, 1.0, -0.0, 9.5, 1e16, 0.00001, 2**53 + 1, float("nan"), float("inf")]
_VALID = {
    **dict.fromkeys(["string", "time", "json"], _TEXTS),
    **dict.fromkeys(["double", "numeric"], _NUMBERS),
    **dict.fromkeys(["datetime", "timestamp"], _TIMESTAMPS),
    "bytes": [b"ab", b"", b"\xff'", bytearray(b"ab")],
    "integer": [0, 7, -7, 42, 2**63 - 1, -(2**63)],
    "boolean": [True, False],
    "date": _DATES,
}
_ODD = [
    *(None, None, "", "", [], [1, "a"], {"a": None}, (1,), {1}, "true", "1", dt.time(12), dt.datetime(2026, 5, 5)),
    *("0000-01-01", "2026-02-29", "1900-02-29", "2026-04-31", "2026-13-01", "2026-05-05\n", "٢٠٢٦-05-05", "20260505"),
    *("2026-W19-2", "2026-05-05T12:00", "2026-05-05T24:00:00", "2026-05-05T23:59:60", "2026-05-05t12:00:00"),
    *("2026-05-05T12:00:00z", "2026-05-05T12:00:00+05", "2026-05-05T12:00:00+24:00", "2026-05-05T12:00:00 UTC"),
    *("2026-05-05T12:00:00.1234567Z", "2026-05-05T12:00:00Z\n", "0000-12-31T12:00:00Z", "2026-05-05T12:00:00."),
]
_ANY = [*_ODD, *itertools.chain.from_iterable(_VALID.values())]


def random_documents(rng: random.Random):
    """An ontology and its binding. Columns are renamed, sometimes to another property's name."""
    types = itertools.cycle(rng.sample(TYPES, len(TYPES)))

    def declared(names):
        return [{"name": name, "type": next(types)} for name in names]

    def bound(element, properties):
        names = [prop["name"] for prop in properties]
        columns = rng.choice([names, [f"c_{name}" for name in names], names[1:] + names[:1]])
        pairs = [{"name": name, "column": column} for name, column in zip(names, columns, strict=True)]
        source = rng.choice(["", "other.", "far.away."]) + element["name"].lower()
        return {"name": element["name"], "source": source, "properties": rng.sample(pairs, len(pairs))}

    entities = []
    for name in ("Order", "Fill", "Venue"):
        names = rng.sample(_NAMES, 4)
        entities.append({"name": name, "keys": {"primary": names[: rng.randint(1, 2)]}, "properties": declared(names)})
    child = {"name": "Pool", "extends": "Venue", "properties": declared(["dark"])}
    bound_entities = [bound(entity, entity["properties"]) for entity in entities[: rng.choice([2, 3, 3])]]
    bound_entities.append(bound(child, entities[2]["properties"] + child["properties"]))
    relationships, bound_relationships = [], []
    for name in ("Fills", "At", "Follows"):
        ends = {side: rng.choice(entities) for side in ("from", "to")}
        properties = declared(rng.sample(_NAMES, 2))
        relationships.append({"name": name, "properties": properties, **{side: e["name"] for side, e in ends.items()}})
        bound_relationships.append(bound(relationships[-1], properties))
        for side, entity in ends.items():
            key = entity["keys"]["primary"]
            forms = [f"{side}_{prop}" for prop in key], [{f"{side}_{prop}": prop} for prop in reversed(key)]
            bound_relationships[-1][f"{side}_columns"] = rng.choice(forms)
    target = {"backend": "bigquery", "project": "p", "dataset": "d"}
    return (
        {"ontology": "o", "entities": [*entities, child], "relationships": relationships},
        {
            "binding": "b",
            "ontology": "o",
            "target": target,
            "entities": bound_entities,
            "relationships": bound_relationships,
        },
    )


def random_graph(rng: random.Random, spec):
    fault_rate = rng.choice([0, 0.05, 0.15, 0.3])

    def faulty():
        return rng.random() < fault_rate

    def value_for(prop):
        if faulty():
            return rng.choice(_ANY if prop.numeric else [*_ANY, Decimal("9.5")])
        return rng.choice(_VALID[{"int64": "integer"}.get(prop.sdk_type, prop.sdk_type)])

    def properties_of(element, keys=()):
        pairs = [(prop, value_for(prop)) for prop in element.properties if prop.column in keys or rng.random() < 0.7]
        values = {prop.column: value for prop, value in pairs}
        pairs += [(prop, rng.choice([value, str(value), value_for(prop)])) for prop, value in pairs if faulty()]
        given = [(prop.column if faulty() else prop.logical_name, value) for prop, value in pairs if not faulty()]
        if faulty():
            given.append((rng.choice([*_NAMES, "", "extracted_at"]), rng.choice(_ANY)))
        return [{"name": name, "value": value} for name, value in rng.sample(given, len(given))], values

    def new_node(entity):
        properties, values = properties_of(entity, entity.key_columns)
        keys = ",".join(f"{column}={values[column]}" for column in sorted(entity.key_columns))
        node_id, first = f"s{rng.randrange(3)}:{entity.name}:{keys}", entity.key_columns[0]
        if faulty():
            start = f"s:{entity.name}:"
            node_id = rng.choice(
                [
                    *("", "", "t1", "s:t1", "::", f"s::{keys}", f"s:Bond:{keys}", f"a:{node_id}", f"{start}3"),
                    *(f"{start}{first}=", f"{start}{first}=zz,{keys}", f"{node_id},{first}=", f"{node_id},{first}=8"),
                    *(f"{start}x{keys}", f"{start} {keys}", f"{start},{keys}", f"{start}{first}", f"{node_id},more=1"),
                ]
            )
        name = rng.choice(["Bond", "", "Fills", "order", "Venue"]) if faulty() else entity.name
        return {"node_id": node_id, "entity_name": name, "properties": properties}

    nodes = [new_node(entity) for entity in (*spec.entities, *rng.choices(spec.entities, k=rng.randrange(4)))]
    while faulty():
        copy = new_node(rng.choice(spec.entities)) | {"node_id": rng.choice(nodes)["node_id"]}
        nodes.insert(rng.randint(0, len(nodes)), copy)

    def endpoint(entity):
        if faulty():
            return new_node(rng.choice(spec.entities))["node_id"]
        suitable = [node for node in nodes if node["entity_name"] == entity]
        return rng.choice(nodes if faulty() or not suitable else suitable)["node_id"]

    edges = [
        {
            "edge_id": "" if faulty() else f"e{index}",
            "relationship_name": rng.choice(["Owns", "", "Order"]) if faulty() else edge.name,
            "from_node_id": endpoint(edge.from_entity),
            "to_node_id": endpoint(edge.to_entity),
            "properties": properties_of(edge)[0],
        }
        for index, edge in enumerate(rng.choices(spec.relationships, k=rng.randrange(5)))
    ]
    return {"name": "o", "nodes": [] if rng.random() < 0.03 else nodes, "edges": edges}
