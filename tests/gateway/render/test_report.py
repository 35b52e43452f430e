"""Every verdict has the same truth value and the same forms."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import gateway
from gateway import extractors
from gateway.checks import graph
from gateway.checks.dictionary import check_data
from gateway.checks.quality import check_quality

EXAMPLES = Path(__file__).parents[3] / "examples"
MARKETS = (EXAMPLES / "graph/markets.ontology.yaml", EXAMPLES / "graph/markets.binding.yaml")
EVENTS = EXAMPLES / "extractors/events.jsonl"


def sizes(good):
    return {"t": pa.table({"size": [1, 2 if good else 1]})}


def quality(good, folder):
    return check_quality(sizes(good), {"table": "t", "checks": [{"unique": "size"}]}, samples=2)


def one_check(good, folder):
    return quality(good, folder)["size_unique"]


def data(good, folder):
    schema = {"name": "t", "fields": [{"name": "size", "valueType": "integer", "unique": True}]}
    return check_data({"name": "d", "version": "1.0", "schemas": [schema]}, sizes(good))


def extracted_graph(good, folder):
    path = EXAMPLES / "graph" / ("trades.json" if good else "faulty.json")
    return graph.validate_extracted_graph(graph.load_spec(*MARKETS), path)


def binding(good, folder):
    with gateway.connect(folder / "graph.duckdb", create=True) as gw:
        if good:
            graph.materialize(graph.load_spec(*MARKETS), EXAMPLES / "graph/trades.json", on=gw)
        return graph.validate_binding(
            ontology=graph.load_ontology(MARKETS[0]), binding=graph.load_binding(MARKETS[1]), on=gw
        )


def parity(good, folder):
    with gateway.connect(sizes(True)) as gw:
        return gw.parity(f"SELECT {'size' if good else 'absent'} FROM t")


def compiled(good, folder):
    recipe = extractors.Recipe(EXAMPLES / "extractors/recipe.toml")
    key = {"property_name": "order_id", "source_path": ["content", "id" if good else "absent"]}
    return extractors.compile_extractor(
        plan={"event_type": "order", "target_entity_name": "Order", "key_field": key},
        sample_events=EXAMPLES / "extractors/samples.jsonl",
        resolved_graph=extractors.load_references(str(EXAMPLES / "extractors/references.py")).resolved_graph,
        parent_bundle_dir=folder,
        fingerprint_inputs=recipe.fingerprint_inputs,
    )


def published(good, folder):
    compiled(good, folder / "bundles")
    (store := extractors.DuckDBBundleStore(folder / "mirror.duckdb")).ensure_table()
    return extractors.publish_bundles_to_bq(bundle_root=folder / "bundles", store=store)


def revalidation(good, folder):
    references = extractors.load_references(str(EXAMPLES / "extractors/references.py"))
    empty = dict.fromkeys(references.extractors, lambda *_: extractors.StructuredExtractionResult())
    return extractors.revalidate_compiled_extractors(
        events=[event for event in extractors.read_events(EVENTS) if event["event_type"] == "order"][:1],
        compiled_extractors=references.extractors if good else empty,
        reference_extractors=references.extractors,
        resolved_graph=references.resolved_graph,
    )


@pytest.mark.parametrize("good", [True, False])
@pytest.mark.parametrize(
    "make", [quality, one_check, data, extracted_graph, binding, parity, compiled, published, revalidation]
)
def test_all_forms_agree(make, good, tmp_path):
    report = make(good, tmp_path)
    assert report.ok is bool(report) is json.loads(report.to_json())["ok"] is good
    assert ElementTree.fromstring(report.to_junit()).get("failures") == ("0" if good else "1")
    assert report.summary in repr(report) and report._repr_html_().startswith("<div")


@pytest.mark.parametrize(
    "command",
    [
        ("check", "graph", EXAMPLES / "graph/faulty.json", "--binding", MARKETS[1]),
        ("check", "graph", "--tables", "--binding", MARKETS[1], "--on", "."),
        ("check", "data", EXAMPLES / "dictionary/dictionary.json", "trade=bad.csv"),
        ("check", "quality", "suite.yaml", "--on", "."),
        ("parity", "cases.sql", "--on", "."),
    ],
)
def test_every_command_has_the_same_forms(command, duckbq, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.csv").write_text("id,symbol\nx,A\nx,B\n")
    Path("suite.yaml").write_text("{table: bad, checks: [{unique: id}]}")
    Path("cases.sql").write_text("SELECT absent FROM bad;")
    as_json, junit, html = (duckbq(*command, form) for form in ("--json", "--junit", "--html"))
    assert as_json.code == junit.code == html.code == 1
    assert json.loads(as_json.out)["ok"] is False
    assert ElementTree.fromstring(junit.out).get("failures") == "1"
    assert html.out.startswith("<!doctype html>")
    assert duckbq(*command, "--json", "--junit").code == 2
