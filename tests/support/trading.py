"""The order and fill example, as material for the extractors' tests."""

import json
from pathlib import Path

from gateway import extractors
from gateway.checks.graph import load_binding, load_ontology

EXAMPLE = Path(__file__).parents[2] / "examples" / "extractors"
RECIPE = extractors.Recipe(EXAMPLE / "recipe.toml")
FINGERPRINT = RECIPE.fingerprint
SAMPLES = list(extractors.read_events(EXAMPLE / "samples.jsonl"))
_references = extractors.load_references("references.py", EXAMPLE)
GRAPH, REFERENCES = _references.resolved_graph, _references.extractors


def plan_of(event_type):
    return json.loads((EXAMPLE / f"{event_type}.plan.json").read_text())


def order_plan(desk):
    plan = plan_of("order")
    plan["nodes"][0]["property_fields"][3]["constant"] = desk
    return plan


def compile_plan(root, plan, **options):
    defaults = {"sample_events": SAMPLES, "resolved_graph": GRAPH, "fingerprint_inputs": RECIPE.fingerprint_inputs}
    return extractors.compile_extractor(plan=plan, parent_bundle_dir=root, **defaults | options)


def order(span="p1", without=(), **changes):
    content = {"id": "O1", "sym": "ES", "side": "buy", "qty": 10, "limit": "5001.25"} | changes
    content = {key: value for key, value in content.items() if key not in without}
    return {"event_type": "order", "session_id": "s", "span_id": span, "content": content}


def fill(span="p2", **changes):
    content = {"venue": "XCME", "seq": 1, "order": "O1", "qty": 4, "px": "5001", "at_ms": 1777901400125} | changes
    return {"event_type": "fill", "session_id": "s", "span_id": span, "content": content}


def values(element):
    return {prop.name: prop.value for prop in element.properties}


def plan_file(root):
    [path] = (root / FINGERPRINT).glob("plan-*.json")
    return path


def tamper(root):
    path = plan_file(root)
    path.write_text(path.read_text().replace('"futures"', '"options"'))


def desk_in(root):
    """What the deployed order plan really extracts."""
    found = extractors.discover_bundles(root, expected_fingerprint=FINGERPRINT)
    assert not found.failures
    return values(found.registry["order"](order(), None).nodes[0])["desk"]


def manager_of(root, **options):
    ontology = load_ontology(EXAMPLE / "trading.ontology.yaml")
    defaults = {"expected_fingerprint": FINGERPRINT, "fallback_extractors": REFERENCES}
    binding = load_binding(EXAMPLE / "trading.binding.yaml", ontology=ontology)
    return extractors.OntologyGraphManager.from_bundles_root(
        ontology=ontology, binding=binding, bundles_root=root, **defaults | options
    )
