"""All five stages on order and fill events, with no account and no model.

    python examples/extractors/run.py [MIRROR]

MIRROR is a .duckdb file or bigquery://project/dataset. By default it is a temporary file.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import gateway
from gateway import extractors
from gateway.checks.graph import load_binding, load_ontology, materialize

HERE = Path(__file__).parent


def main(work, mirror):
    recipe = extractors.Recipe(HERE / "recipe.toml")
    for event_type, attempts in recipe.compile(work / "built"):
        assert attempts[-1].ok, attempts[-1].diagnostic
        print(f"1. Compiled {event_type}")

    store = extractors.open_store(mirror)
    store.ensure_table()
    published = extractors.publish_bundles_to_bq(bundle_root=work / "built", store=store)
    assert not published.failures, published.failures
    print(f"2. Published {published.rows_written} rows")

    synced = extractors.sync_bundles_from_bq(
        store=extractors.open_store(mirror), dest_dir=work / "synced", bundle_fingerprint_allowlist=[recipe.fingerprint]
    )
    assert not synced.failures, synced.failures
    print(f"3. Synced {recipe.fingerprint}")

    references = extractors.load_references("references.py", HERE)
    ontology = load_ontology(HERE / "trading.ontology.yaml")
    decisions = Counter()
    manager = extractors.OntologyGraphManager.from_bundles_root(
        ontology=ontology,
        binding=load_binding(HERE / "trading.binding.yaml", ontology=ontology),
        bundles_root=work / "synced",
        expected_fingerprint=recipe.fingerprint,
        fallback_extractors=references.extractors,
        on_outcome=lambda event_type, outcome: decisions.update([outcome.decision]),
    )
    graph = manager.extract_graph(HERE / "events.jsonl")
    print(f"4. Extracted {len(graph.nodes)} nodes and {len(graph.edges)} edges: {dict(decisions)}")
    with gateway.connect({}) as tables:
        materialize(manager.spec, graph, on=tables)
        [(ordered,)] = tables.query('SELECT sum(qty) FROM "my-project".trading.orders').rows()
    print(f"   Materialised orders for {ordered} lots")

    report = extractors.revalidate_compiled_extractors(
        events=HERE / "events.jsonl",
        compiled_extractors=manager.runtime_registry.discovery.registry,
        reference_extractors=references.extractors,
        resolved_graph=references.resolved_graph,
    )
    check = extractors.check_thresholds(report, extractors.load_thresholds(HERE / "thresholds.json"))
    assert check.ok, check.violations
    print(f"5. Revalidated {report.total_events} events: {report.parity_match_rate:.0%} match the reference")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1] if len(sys.argv) > 1 else f"{folder}/mirror.duckdb")
