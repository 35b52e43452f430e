"""Compiled extractors beside bigquery-agent-analytics: extraction with validation, and revalidation."""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.harness import DUCKBQ, ROOT, best_seconds, duration, is_quick, print_markdown, ratio, run_process

EXAMPLE = ROOT / "examples" / "extractors"
ONTOLOGY, BINDING = EXAMPLE / "trading.ontology.yaml", EXAMPLE / "trading.binding.yaml"
FIELDS = {"side": "side", "quantity": "qty", "limit_price": "limit"}
# One node with one key: the only form that the peer can run.
PLAN = {
    "event_type": "order",
    "target_entity_name": "Order",
    "function_name": "extract_order",
    "key_field": {"property_name": "order_id", "source_path": ["content", "id"]},
    "property_fields": [{"property_name": name, "source_path": ["content", key]} for name, key in FIELDS.items()],
    "span_handling": {},
}
REFERENCE = """
from {results} import StructuredExtractionResult
from {models} import ExtractedNode, ExtractedProperty
from benchmarks.extractors import FIELDS, {graph}

def extract(event, spec):
    content = event["content"]
    values = {{"order_id": content["id"], **{{name: content[key] for name, key in FIELDS.items()}}}}
    values["quantity"] = int(values["quantity"])
    node = ExtractedNode(
        node_id=f"{{event['session_id']}}:Order:order_id={{content['id']}}",
        entity_name="Order",
        labels=["Order"],
        properties=[ExtractedProperty(name=name, value=value) for name, value in values.items()],
    )
    return StructuredExtractionResult(nodes=[node], fully_handled_span_ids={{event["span_id"]}})

EXTRACTORS, RESOLVED_GRAPH = {{"order": extract}}, {graph}()
"""
PEER = "bigquery_agent_analytics"
PEER_REVALIDATE = f"import sys; from {PEER}.extractor_compilation.cli_revalidate import main; sys.exit(main())"


def make_events(count: int, faulty_every: int = 0) -> Iterator[dict[str, Any]]:
    for number in range(count):
        quantity = 1 + number % 500
        content = {
            "id": f"O{number}",
            "side": ("buy", "sell")[number % 2],
            "qty": str(quantity) if faulty_every and number % faulty_every == 0 else quantity,
            "limit": 5000 + number % 400 / 4,
        }
        yield {"event_type": "order", "session_id": f"s{number // 1000}", "span_id": f"p{number}", "content": content}


def our_graph() -> Any:
    from gateway.checks.graph import load_spec

    return load_spec(ONTOLOGY, BINDING)


def peer_graph() -> Any:
    loaders = import_module("bigquery_ontology")
    ontology = loaders.load_ontology(ONTOLOGY)
    return import_module(f"{PEER}.resolved_spec").resolve(ontology, loaders.load_binding(BINDING, ontology=ontology))


def compile_both(work: Path) -> str:
    """Writes each side's bundle and reference module, and returns the fingerprint that they share."""
    from gateway import extractors

    peer = import_module(f"{PEER}.extractor_compilation")
    inputs = extractors.Recipe(EXAMPLE / "recipe.toml").fingerprint_inputs
    versions = {name: inputs.pop(name) for name in ("template_version", "compiler_package_version")}
    shared = {"sample_events": list(make_events(3)), "fingerprint_inputs": inputs, "spec": None, **versions}
    ours = extractors.compile_extractor(
        plan=PLAN, resolved_graph=our_graph(), parent_bundle_dir=work / "ours", **shared
    )
    theirs = peer.compile_extractor(
        source=peer.render_extractor_source(peer.parse_resolved_extractor_plan_json(PLAN)),
        module_name="orders",
        function_name="extract_order",
        event_types=("order",),
        resolved_graph=peer_graph(),
        parent_bundle_dir=work / "peer",
        isolation=False,
        **shared,
    )
    assert ours.manifest and ours.manifest.fingerprint == theirs.manifest.fingerprint
    (work / "our_references.py").write_text(
        REFERENCE.format(results="gateway.extractors", models="gateway.checks.graph", graph="our_graph")
    )
    (work / "peer_references.py").write_text(
        REFERENCE.format(results=f"{PEER}.structured_extraction", models=f"{PEER}.extracted_models", graph="peer_graph")
    )
    return ours.manifest.fingerprint


def extraction_rows(work: Path, fingerprint: str, count: int, rounds: int) -> Iterator[list[str]]:
    from gateway import extractors

    def registry_of(package: Any, side: str, references: str) -> Any:
        module = import_module(references)
        return package.build_runtime_extractor_registry(
            bundles_root=work / side,
            expected_fingerprint=fingerprint,
            fallback_extractors=module.EXTRACTORS,
            resolved_graph=module.RESOLVED_GRAPH,
        )

    sys.path.insert(0, str(work))
    ours = registry_of(extractors, "ours", "our_references")
    theirs = registry_of(import_module(f"{PEER}.extractor_compilation"), "peer", "peer_references").extractors
    manager = extractors.OntologyGraphManager(our_graph(), ours)
    run_and_merge = import_module(f"{PEER}.structured_extraction").run_structured_extractors

    def row(task: str, size: int, mine: Callable[[], int], peer: Callable[[], int]) -> list[str]:
        found: dict[str, int] = {}
        rivals = {"ours": lambda: found.update(ours=mine()), "peer": lambda: found.update(peer=peer())}
        best = best_seconds(rivals, rounds, warm_up=False)
        assert found["ours"] == size and found["peer"] >= 0.99 * size, found  # the peer drops a node with a bad field
        per_event = [f"{seconds / size * 1e6:.1f} µs" for seconds in best.values()]
        return [task, f"{size:,}", *per_event, ratio(best["peer"], best["ours"])]

    def streamed(task: str, events: list[dict[str, Any]]) -> list[str]:
        return row(
            task,
            len(events),
            lambda: sum(len(outcome.result.nodes) for _, outcome in ours.run(events)),
            lambda: sum(len(theirs[event["event_type"]](event, None).nodes) for event in events),
        )

    clean = list(make_events(count))
    manager.extract_graph(clean[:10])  # the first query plans the rules
    yield streamed("Extract and validate", clean)
    yield streamed("The same, 1% with a bad field", list(make_events(count, faulty_every=100)))
    yield row(
        "The same, merged into one graph",
        count,
        lambda: len(manager.extract_graph(clean).nodes),
        lambda: len(run_and_merge(clean, theirs, None).nodes),
    )
    yield streamed("Extract and validate", clean[:100])


def revalidation_rows(work: Path, sizes: Iterable[int]) -> Iterator[list[str]]:
    commands = {
        "ours": (*DUCKBQ, "extractors", "revalidate", "--reference-extractors-module", "our_references"),
        "peer": (sys.executable, "-c", PEER_REVALIDATE, "--reference-extractors-module", "peer_references"),
    }
    events, report = work / "events.jsonl", work / "report.json"
    for size in sizes:
        with events.open("w") as file:
            file.writelines(json.dumps(event) + "\n" for event in make_events(size))
        runs, matches = [], Counter[int]()
        for side, command in commands.items():
            options = ("--bundles-root", work / side, "--events-jsonl", events, "--report-out", report)
            runs.append(run_process([*command, *options], env={"PYTHONPATH": str(work)}))
            matches[json.loads(report.read_text())["report"]["total_parity_matches"]] += 1
        assert matches == {size: 2}, matches
        mine, peer = runs
        times = [duration(mine.seconds), duration(peer.seconds), ratio(peer.seconds, mine.seconds)]
        yield [f"{size:,}", *times, f"{mine.peak_mb:.0f} MB", f"{peer.peak_mb:.0f} MB"]


def main() -> None:
    count, rounds = (20_000, 1) if is_quick(__doc__) else (200_000, 2)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        fingerprint = compile_both(work)
        print_markdown(
            "Compiled extractors, time an event",
            ["Task", "Events", "duckbq", "bigquery-agent-analytics", "Speed-up"],
            extraction_rows(work, fingerprint, count, rounds),
        )
        print_markdown(
            "Revalidation, whole process",
            ["Events", "duckbq", "bigquery-agent-analytics", "Speed-up", "duckbq's peak", "Its peak"],
            revalidation_rows(work, (count, 3 * count)),
        )


if __name__ == "__main__":
    main()
