import shutil
from dataclasses import replace

import duckdb
import pytest

from gateway import BadInputError, TableNotFoundError
from gateway.extractors import BigQueryBundleStore, DuckDBBundleStore, publish_bundles_to_bq, sync_bundles_from_bq
from tests.support.trading import FINGERPRINT, RECIPE, compile_plan, desk_in, order_plan, plan_of, tamper


def codes(result):
    return [failure.code for failure in result.failures]


def contents(root):
    return {path.relative_to(root): path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture(params=["duckdb", "bigquery"])
def any_store(request):
    if request.param == "duckdb":
        return request.getfixturevalue("store")
    server = request.getfixturevalue("bigquery_server")
    table_id = f"{server.project}.{server.create_dataset()}.bundles"
    store = BigQueryBundleStore(bq_client=server.client, table_id=table_id, storage_client=server.storage_client)
    store.ensure_table()
    return store


def test_publishing_is_repeatable_and_replaces_all_of_a_fingerprints_rows(built, any_store, tmp_path):
    for _ in range(2):
        result = publish_bundles_to_bq(bundle_root=built, store=any_store)
        assert (result.published_fingerprints, result.rows_written, result.failures) == ((FINGERPRINT,), 2, ())
    compile_plan(built, order_plan("rates"))
    publish_bundles_to_bq(bundle_root=built, store=any_store)
    any_store.ensure_table()
    assert [row.event_types for row in any_store.fetch_rows()] == [("fill", "order")] * 2
    allowlist = [FINGERPRINT, "' OR true --"]
    result = sync_bundles_from_bq(store=any_store, dest_dir=tmp_path / "synced", bundle_fingerprint_allowlist=allowlist)
    assert (result.synced_fingerprints, codes(result)) == ((FINGERPRINT,), ["fingerprint_not_in_table"])
    assert contents(tmp_path / "synced") == contents(built)


def test_two_hosts_event_types_both_survive_in_the_mirror(store, tmp_path):
    for name in ("order", "fill"):
        compile_plan(tmp_path / name, plan_of(name))
        publish_bundles_to_bq(bundle_root=tmp_path / name, store=store)
    assert not sync_bundles_from_bq(store=store, dest_dir=tmp_path / "synced").failures
    assert desk_in(tmp_path / "synced") == "futures"
    assert {row.event_types for row in store.fetch_rows()} == {("fill", "order")}


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (shutil.rmtree, "bundle_root_missing"),
        (lambda root: (root / FINGERPRINT / "manifest.json").unlink(), "manifest_missing"),
        (lambda root: (root / FINGERPRINT / "manifest.json").write_text("{}"), "manifest_unreadable"),
        (tamper, "bundle_load_failed"),
        (lambda root: shutil.copytree(root / FINGERPRINT, root / "copy"), "duplicate_fingerprint"),
    ],
)
def test_publish_refuses(built, store, damage, code):
    damage(built)
    assert codes(publish_bundles_to_bq(bundle_root=built, store=store)) == [code]
    assert store.fetch_rows() == []


def test_publish_keeps_to_its_allowlist(built, store):
    result = publish_bundles_to_bq(bundle_root=built, store=store, bundle_fingerprint_allowlist=["0" * 64])
    assert (result.skipped_fingerprints, codes(result)) == ((FINGERPRINT,), ["fingerprint_not_in_root"])
    assert store.fetch_rows() == []


MANIFEST, PLAN = "bundle_path = 'manifest.json'", "bundle_path LIKE 'plan-%'"


def extra_row(path):
    return f"INSERT INTO t SELECT * REPLACE ({path} AS bundle_path) FROM t WHERE {PLAN}"


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (f"DELETE FROM t WHERE {MANIFEST}", ["manifest_row_missing"]),
        (f"UPDATE t SET file_content = '{{' WHERE {MANIFEST}", ["manifest_row_unreadable"]),
        (f"DELETE FROM t WHERE {PLAN}", ["module_row_missing"]),
        ("UPDATE t SET file_content = encode(replace(decode(file_content), 'futures', 'x'))", ["bundle_load_failed"]),
        (extra_row("bundle_path"), ["duplicate_row"]),
        (extra_row("'run.py'"), ["unexpected_file"]),
        (extra_row("'../../escaped'"), ["invalid_bundle_path"]),
        (extra_row("'..'"), ["invalid_bundle_path"]),
        (extra_row("'/absent/escaped'"), ["invalid_bundle_path"]),
        (extra_row(r"'a\b'"), ["invalid_bundle_path"]),
        (extra_row("'a' || chr(0)"), ["invalid_bundle_path"]),
        (f"UPDATE t SET bundle_fingerprint = '..' WHERE {PLAN}", ["malformed_row", "module_row_missing"]),
        (f"UPDATE t SET file_content = NULL WHERE {PLAN}", ["malformed_row", "module_row_missing"]),
        ("UPDATE t SET format_version = 2", ["malformed_row"] * 2),
    ],
)
def test_a_bad_row_leaves_the_good_bundle_and_publishing_again_mends_it(built, tmp_path, statement, expected):
    store = DuckDBBundleStore(tmp_path / "mirror.duckdb", "t")
    store.ensure_table()
    publish_bundles_to_bq(bundle_root=built, store=store)
    with duckdb.connect(store.path) as connection:
        connection.execute(statement)
    before = contents(built), sorted(tmp_path.iterdir())
    result = sync_bundles_from_bq(store=store, dest_dir=built)
    assert (result.synced_fingerprints, codes(result)) == ((), expected)
    assert (contents(built), sorted(tmp_path.iterdir())) == before
    publish_bundles_to_bq(bundle_root=built, store=store)
    assert sync_bundles_from_bq(store=store, dest_dir=built).synced_fingerprints == (FINGERPRINT,)


def test_one_bad_bundle_does_not_stop_the_others(built, store, tmp_path):
    other = compile_plan(built, plan_of("fill"), fingerprint_inputs=RECIPE.fingerprint_inputs | {"binding_text": ""})
    publish_bundles_to_bq(bundle_root=built, store=store)
    store.publish_rows([replace(row, bundle_fingerprint="0" * 64) for row in store.fetch_rows()[:1]])
    result = sync_bundles_from_bq(store=store, dest_dir=tmp_path / "synced")
    assert set(result.synced_fingerprints) == {FINGERPRINT, other.manifest.fingerprint}
    assert result.skipped_fingerprints == ("0" * 64,)


def test_sync_mends_a_tampered_local_copy(built, store):
    publish_bundles_to_bq(bundle_root=built, store=store)
    tamper(built)
    sync_bundles_from_bq(store=store, dest_dir=built)
    assert desk_in(built) == "futures"


def test_a_table_that_is_no_mirror_is_left_alone(built, store):
    with duckdb.connect(store.path) as connection:
        connection.execute("ALTER TABLE compiled_bundles ALTER file_content TYPE VARCHAR")
    with pytest.raises(BadInputError, match="file_content is"):
        publish_bundles_to_bq(bundle_root=built, store=store)
    with pytest.raises(TableNotFoundError):
        DuckDBBundleStore(store.path, "absent").fetch_rows()


@pytest.mark.parametrize("table_id", ["dataset.table", "p.d.t`; DROP TABLE x", "p.d.t\n"])
def test_a_table_id_has_three_plain_parts(table_id):
    with pytest.raises(BadInputError, match=r"project\.dataset\.table"):
        BigQueryBundleStore(bq_client=object(), table_id=table_id)
