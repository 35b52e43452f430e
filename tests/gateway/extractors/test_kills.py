"""Whenever a publish or a sync stops, what is left is the old bundle or the new one."""

import itertools
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from gateway import GatewayError
from gateway.extractors import BigQueryBundleStore, DuckDBBundleStore, publish_bundles_to_bq, sync_bundles_from_bq
from tests.support.bigquery_proxy import error
from tests.support.trading import EXAMPLE, FINGERPRINT, compile_plan, desk_in, order_plan


@pytest.fixture
def newer(built, tmp_path):
    root = shutil.copytree(built, tmp_path / "newer")
    compile_plan(root, order_plan("rates"))
    return root


def killed_at_each_step(action, start, bundles):
    out = bundles.parent / "runs"
    command = [sys.executable, "-m", "tests.support.kill_each_step", action, start, bundles, out]
    subprocess.run(command, cwd=EXAMPLE.parents[1], check=True, timeout=300)
    return sorted(out.iterdir())


def phases(states):
    return [state for state, _ in itertools.groupby(states)]


def snapshot(store, root):
    publish_bundles_to_bq(bundle_root=root, store=store)
    rows = store.fetch_rows()
    return SimpleNamespace(fetch_rows=lambda **_: rows)


def desk_in_mirror(store, folder):
    assert not sync_bundles_from_bq(store=store, dest_dir=folder).failures
    return desk_in(folder)


@pytest.mark.parametrize("first_time", [False, True])
def test_a_killed_sync(built, newer, store, first_time):
    if first_time:
        shutil.rmtree(built / FINGERPRINT)
    runs = killed_at_each_step("sync", built, newer)
    states = [desk_in(run) if (run / FINGERPRINT).exists() else None for run in runs]
    assert phases(states) == [None if first_time else "futures", "rates"]
    assert len(runs) > 15 and any((run / ".staging").exists() for run in runs)
    mirror = snapshot(store, newer)
    for run in runs:
        assert desk_in_mirror(mirror, run) == "rates"
        assert len(list(run.rglob("*"))) == 3  # the next sync cleared what the kill left


def test_a_killed_publish(built, newer, tmp_path):
    (tmp_path / "start").mkdir()
    store = DuckDBBundleStore(tmp_path / "start" / "mirror.duckdb")
    store.ensure_table()
    publish_bundles_to_bq(bundle_root=built, store=store)
    runs = killed_at_each_step("publish", tmp_path / "start", newer)
    states = [desk_in_mirror(DuckDBBundleStore(run / "mirror.duckdb"), run / "synced") for run in runs]
    assert phases(states) == ["futures", "rates"] and len(runs) > 10


def test_a_publish_cut_off_from_bigquery_at_each_request(built, newer, tmp_path, bigquery_server, bigquery_proxy):
    table_id = f"{bigquery_server.project}.{bigquery_server.create_dataset()}.bundles"
    direct, proxied = (
        BigQueryBundleStore(bq_client=each.client, table_id=table_id, storage_client=each.storage_client)
        for each in (bigquery_server, bigquery_proxy)
    )
    direct.ensure_table()
    publish_bundles_to_bq(bundle_root=built, store=proxied)
    methods = bigquery_proxy.methods
    assert not any("insertAll" in method for method in methods)

    def cut_off(call, forward):
        return (error(400, "invalid") if next(requests) >= allowed else lambda *_: forward())(call, forward)

    for method in set(methods):
        bigquery_proxy.inject(method, cut_off, always=True)
    states = []
    for allowed in range(len(methods) + 1):  # noqa: B007 (read by cut_off)
        requests = itertools.count()
        try:
            publish_bundles_to_bq(bundle_root=newer, store=proxied)
        except GatewayError:
            states.append(desk_in_mirror(direct, tmp_path / "synced"))
        else:
            assert desk_in_mirror(direct, tmp_path / "synced") == "rates"
            break
    else:
        pytest.fail("no publish finished")
    assert phases(states) in (["futures"], ["futures", "rates"]) and len(states) > 3


def test_a_reader_always_finds_a_bundle_while_syncs_swap_it(built, newer, store):
    mirrors = [snapshot(store, root) for root in (built, newer)]
    with ThreadPoolExecutor(2) as pool:
        syncs = [pool.submit(sync_bundles_from_bq, store=mirror, dest_dir=built) for mirror in mirrors * 20]
        seen = {desk_in(built)}
        while not all(sync.done() for sync in syncs):
            seen.add(desk_in(built))
    assert seen <= {"futures", "rates"} and not any(sync.result().failures for sync in syncs)
