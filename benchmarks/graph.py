"""Graph validation beside bigquery-agent-analytics: from a file, from objects, and on a tiny graph."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import DUCKBQ, ROOT, best_seconds, duration, is_quick, print_markdown, ratio, run_process

ONTOLOGY = ROOT / "examples/graph/markets.ontology.yaml"
BINDING = ROOT / "examples/graph/markets.binding.yaml"
PEER = "bigquery-agent-analytics"
_PEER_SCRIPT = """
import json, sys
from bigquery_agent_analytics.extracted_models import ExtractedGraph
from bigquery_agent_analytics.graph_validation import validate_extracted_graph_from_ontology
from bigquery_ontology import load_binding, load_ontology
ontology = load_ontology(sys.argv[2])
with open(sys.argv[1], "rb") as file:
    graph = ExtractedGraph.model_validate_json(file.read())
report = validate_extracted_graph_from_ontology(ontology, load_binding(sys.argv[3], ontology=ontology), graph)
print(json.dumps({"failures": [{"code": failure.code, "path": failure.path} for failure in report.failures]}))
"""


def _properties(**values: Any) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, value in values.items()]


def nodes(count: int) -> Iterator[dict[str, Any]]:
    """A tenth are instruments and the rest trades. One in a thousand has a fault."""
    for index in range(count):
        if index % 10 == 0:
            entity, key = "Instrument", f"ticker=S{index}"
            values = _properties(symbol=f"S{index}", lot_size=100, listed_on=f"2019-03-{index % 28 + 1:02}")
        else:
            entity, key = "Trade", f"seq={index},venue=XNAS"
            price = "n/a" if index % 1000 == 1 else index % 9973 / 100
            traded_at = f"2026-05-05T14:{index % 60:02}:{index % 59:02}.{index % 10**6:06}Z"
            values = _properties(venue="XNAS", seq=index, price=price, traded_at=traded_at)
        yield {"node_id": f"s1:{entity}:{key}", "entity_name": entity, "labels": [entity], "properties": values}


def edges(count: int) -> Iterator[dict[str, Any]]:
    for index in range(count):
        instrument = "GONE" if index % 1000 == 2 else index * 7919 % count // 10 * 10
        yield {
            "edge_id": f"s1:TradeOf:{index}",
            "relationship_name": "TradeOf",
            "from_node_id": f"s1:Trade:seq={index | 1},venue=XNAS",
            "to_node_id": f"s1:Instrument:ticker=S{instrument}",
            "properties": _properties(quantity=index % 500),
        }


def write_document(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write('{"name": "markets"')
        for section, elements in (("nodes", nodes(count)), ("edges", edges(count))):
            file.write(f', "{section}": [{json.dumps(next(elements))}')
            file.writelines(f", {json.dumps(element)}" for element in elements)
            file.write("]")
        file.write("}")


def from_file(count: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.json")
        write_document(path, count)
        command = [*DUCKBQ, "check", "graph", str(path), f"--ontology={ONTOLOGY}", f"--binding={BINDING}", "--json"]
        ours = min((run_process(command, exits=(1,)) for _ in range(rounds)), key=lambda run: run.seconds)
        peer = run_process([sys.executable, "-c", _PEER_SCRIPT, path, ONTOLOGY, BINDING])
    found = [[(each["code"], each["path"]) for each in json.loads(run.output)["failures"]] for run in (ours, peer)]
    assert found[0] == found[1], "the two validators disagree"
    cells = [f"{duration(run.seconds)}, {run.peak_mb:,.0f} MB" for run in (ours, peer)]
    return [f"{count:,} of each, JSON file, whole process", *cells, ratio(peer.seconds, ours.seconds)]


def from_objects(count: int, rounds: int) -> list[str]:
    import bigquery_ontology
    from bigquery_agent_analytics import extracted_models, graph_validation, resolved_spec

    from gateway.checks import graph

    document = {"name": "markets", "nodes": list(nodes(count)), "edges": list(edges(count))}
    our_spec, our_graph = graph.load_spec(ONTOLOGY, BINDING), graph.ExtractedGraph.model_validate(document)
    peer_spec = resolved_spec.resolve(
        bigquery_ontology.load_ontology(ONTOLOGY), bigquery_ontology.load_binding(BINDING)
    )
    peer_graph = extracted_models.ExtractedGraph.model_validate(document)
    best = best_seconds(
        {
            "ours": lambda: graph.validate_extracted_graph(our_spec, our_graph),
            PEER: lambda: graph_validation.validate_extracted_graph(peer_spec, peer_graph),
        },
        rounds,
    )
    return [f"{count:,} of each, objects, warm", *map(duration, best.values()), ratio(best[PEER], best["ours"])]


def main() -> None:
    quick = is_quick(__doc__)
    rows = [
        from_file(20_000 if quick else 1_000_000, 1 if quick else 2),
        from_objects(5_000 if quick else 100_000, 3),
        from_objects(10, 20),
    ]
    print_markdown("Graph validation", ["Nodes and edges", "duckbq", PEER, "Times faster"], rows)


if __name__ == "__main__":
    main()
