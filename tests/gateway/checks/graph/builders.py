"""Small graphs of the example ontology, and ontologies of one entity."""

from pathlib import Path

import yaml

from gateway.checks import graph as checks

EXAMPLES = Path(__file__).parents[4] / "examples" / "graph"
ONTOLOGY = EXAMPLES / "markets.ontology.yaml"
BINDING = EXAMPLES / "markets.binding.yaml"


def properties(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def node(node_id, entity, **values):
    return {"node_id": node_id, "entity_name": entity, "properties": properties(**values)}


def instrument(symbol, session="s1", **values):
    return node(f"{session}:Instrument:ticker={symbol}", "Instrument", symbol=symbol, **values)


def trade(seq, **values):
    return node(f"s1:Trade:seq={seq},venue=XNAS", "Trade", venue="XNAS", seq=seq, **values)


def edge(relationship, start, end, **values):
    ids = {"edge_id": f"s1:{relationship}:0", "from_node_id": start, "to_node_id": end}
    return {**ids, "relationship_name": relationship, "properties": properties(**values)}


def trade_of(seq, symbol, **values):
    return edge("TradeOf", f"s1:Trade:seq={seq},venue=XNAS", f"s1:Instrument:ticker={symbol}", **values)


def graph(*elements):
    nodes = [element for element in elements if "node_id" in element]
    return {"name": "markets", "nodes": nodes, "edges": [element for element in elements if "edge_id" in element]}


def documents(ontology, binding):
    loaded = checks.load_ontology_from_string(yaml.safe_dump(ontology))
    return loaded, checks.load_binding_from_string(yaml.safe_dump(binding), ontology=loaded)


def example_yaml():
    return yaml.safe_load(ONTOLOGY.read_text()), yaml.safe_load(BINDING.read_text())


def spec_of(key="string", link=None, **types):
    """`Thing`, with the key `id` and a property for each of `types`, and `Link` from one to another."""
    types = {"id": key, **types}
    thing = {"name": "Thing", "keys": {"primary": ["id"]}}
    thing["properties"] = [{"name": name, "type": type_} for name, type_ in types.items()]
    declared = {"name": "Link", "from": "Thing", "to": "Thing", "properties": [{"name": "tag", "type": "string"}]}
    bound = {"name": "Link", "source": "links", "from_columns": ["src"], "to_columns": ["dst"]}
    ontology = {"ontology": "o", "entities": [thing], "relationships": [declared | (link or {})]}
    binding = {
        "binding": "b",
        "ontology": "o",
        "target": {"backend": "bigquery", "project": "p", "dataset": "d"},
        "entities": [{"name": "Thing", "source": "things", "properties": [{"name": n, "column": n} for n in types]}],
        "relationships": [bound | {"properties": [{"name": "tag", "column": "tag"}]}],
    }
    return checks.resolve(*documents(ontology, binding))


def places(report):
    return [(failure.code, failure.path) for failure in report.failures]
