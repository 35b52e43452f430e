"""Each leak that the soak has found."""

import gc
import threading
import time
import weakref

import pyarrow as pa
import pytest

import gateway
from benchmarks.extractors import our_graph
from gateway import extractors
from gateway.engines.reference.runtime import shared_runtime
from gateway.extractors.fallback import no_compiled_extractor


def test_a_previewed_result_is_freed_without_the_collector():
    with gateway.connect({"t": pa.table({"n": range(300_000)})}) as gw:
        result = gw.query("FROM t")
        assert result.head(1).to_pylist() == [{"n": 0}]
        alive = weakref.ref(result)
        del result
        assert alive() is None
        result = gw.query("FROM t")
        result.head(1)
        batches = iter(result)
        del result
        assert sum(map(len, batches)) == 300_000


def test_a_download_may_be_collected_on_one_of_its_own_threads(bigquery_server):
    from gateway.engines.bigquery.storage import _open_downloads

    dataset = bigquery_server.create_dataset()
    bigquery_server.load(f"{dataset}.t", pa.table({"n": range(300_000)}), bulk=True)
    with bigquery_server.connect(dataset) as gw:
        before, held = set(_open_downloads), [iter(gw.query("FROM t"))]
        next(held[0])
        (download,) = _open_downloads - before
        download._fetcher.submit(held.clear).result(10)
        deadline = time.monotonic() + 10
        while download in _open_downloads and time.monotonic() < deadline:
            time.sleep(0.01)
        assert download not in _open_downloads
        assert not any(thread.name.startswith("duckbq-download") for thread in threading.enumerate())


def test_a_dropped_connection_leaves_no_tables_in_the_reference_engine(monkeypatch):
    def ask():
        gw = gateway.connect({"t": pa.table({"n": [1]})}, engine="reference")
        assert gw.query("FROM t").to_pylist() == [{"n": 1}]

    gc.collect()
    ask()
    runtime, calls = shared_runtime(), []
    call = runtime.call
    monkeypatch.setattr(runtime, "call", lambda method, *rest: calls.append(method) or call(method, *rest))
    gc.collect()
    ask()
    assert calls.count("UnregisterCatalog") == calls.count("RegisterCatalog") == 1


def test_a_batch_is_freed_although_its_fallback_raised():
    class Event(dict):
        pass

    def fallback(event, spec):
        raise KeyError("id")

    event = Event(event_type="order")
    alive = weakref.ref(event)
    gate = {"resolved_graph": our_graph(), "compiled_extractor": no_compiled_extractor, "fallback_extractor": fallback}
    with pytest.raises(KeyError):
        extractors.run_with_fallback(event=event, spec=None, **gate)
    del event
    gc.collect()
    assert alive() is None
