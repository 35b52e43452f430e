"""What each release stored is still used. The files under released/ were written by that release: never edit them."""

import gzip
import shutil
from pathlib import Path

import pytest

import gateway
from gateway import extractors
from gateway.checks import graph
from gateway.checks.quality import check_quality
from tests.support.model_server import ModelServer

RELEASED = Path(__file__).parent / "released"
FINGERPRINT = "5d0957ece07631c7fef15c76583bcb05fc2bf93a1b557a919ffe5e5c78df19e1"
GRAPH_ROWS = {"Instrument": 3, "Order": 4, "Fill": 4, "OrderFor": 4, "FillOf": 4}


@pytest.fixture(autouse=True)
def _stored_files(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "0.1.0", tmp_path, dirs_exist_ok=True)
    for packed in tmp_path.rglob("*.duckdb.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DUCKBQ_MODEL", raising=False)


def test_a_suite():
    report = check_quality("quality/data", "quality/trades.yaml")
    assert report.ok and list(report.metrics.values())[:-1] == [10, 1, 0, 0, 0, 0, 0, 0, 1]


def test_a_quality_plan_needs_no_model_and_outlives_an_edit():
    metrics = {"venues": 0, "repeats": 0, "notional": pytest.approx(120510.95)}
    assert check_quality("quality/data", "quality/prompts.yaml").metrics == metrics
    suite = Path("quality/prompts.yaml")
    suite.write_text(suite.read_text().replace("Total traded value", "Total lots"))
    piece = {"name": "notional", "table": "trades", "metric": "sum(size)", "unit": "number"}
    with ModelServer({"checks": [piece]}) as server:
        assert check_quality("quality/data", suite, model=server.model()).metrics == metrics | {"notional": 86}


def test_a_bundle_is_found_by_its_recipe():
    recipe = extractors.Recipe("extractors/recipe.toml")
    assert recipe.fingerprint == FINGERPRINT
    assert [attempts[-1].cache_hit for _, attempts in recipe.compile("extractors/bundles")] == [True, True]


def test_a_mirror_table_is_synced_and_published_to():
    store = extractors.DuckDBBundleStore("extractors/mirror.duckdb")
    assert extractors.sync_bundles_from_bq(store=store, dest_dir="synced").synced_fingerprints == (FINGERPRINT,)
    for stored in Path("extractors/bundles", FINGERPRINT).iterdir():
        assert Path("synced", FINGERPRINT, stored.name).read_bytes() == stored.read_bytes()
    assert extractors.publish_bundles_to_bq(bundle_root="synced", store=store) and len(store.fetch_rows()) == 2


def test_graph_tables_are_checked_and_merged_into(duckbq, monkeypatch):
    monkeypatch.chdir("extractors")
    spec = graph.load_spec(None, "trading.binding.yaml")

    def counts():
        with gateway.connect("graph.duckdb") as gw:
            sql = {each.name: f"SELECT count(*) FROM {each.source.split('.', 1)[1]}" for each in spec.elements}
            return {name: next(gw.query(each).rows())[0] for name, each in sql.items()}

    assert counts() == GRAPH_ROWS
    assert duckbq("check", "graph", "--tables", "--binding", "trading.binding.yaml", "--on", "graph.duckdb").code == 0
    options = ("--bundles-root", "bundles", "--events-jsonl", "events.jsonl", "--on", "graph.duckdb")
    assert duckbq("extractors", "run", "recipe.toml", *options).code == 0
    assert counts() == GRAPH_ROWS
