"""Streaming from the local BigQuery server: the gateway beside Google's clients, used bare and tuned by hand.

Unless it says otherwise, a time runs from sending the query to the last row. It includes the
server's work on the same machine.
"""

from __future__ import annotations

import itertools
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

import duckdb
import grpc
from google.cloud.bigquery_storage_v1 import BigQueryReadClient, types
from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport

from benchmarks.harness import best_seconds, duration, is_quick, print_markdown, ratio, run_process
from tests.support.bigquery_link import delayed
from tests.support.bigquery_proxy import Proxy
from tests.support.bigquery_server import LocalBigQuery, local_bigquery

STREAMS = 4
TICKS = """
SELECT n AS id, make_timestamp(1700000000000000 + n * 1009) AS ts, 'S' || n * 7 % 500 AS symbol,
  100 + n * 7919 % 10007 / 100 AS bid, 101 + n * 104729 % 10007 / 100 AS ask, n * 31 % 1000 AS size,
  n % 3 = 0 AS is_trade
FROM range({rows}) AS numbers(n)
"""
READ_ALL = """
import gateway, sys, time
rows = 0
for batch in gateway.connect(sys.argv[1]).query(sys.argv[2]):
    rows += len(batch)
    time.sleep(0.02)  # a reader slower than the server is what fills buffers
print(rows)
"""


def bare(server: LocalBigQuery, sql: str) -> int:
    return sum(map(len, server.client.query(sql).result().to_arrow_iterable()))


def tuned_iterable(server: LocalBigQuery, sql: str) -> int:
    rows = server.client.query(sql).result()
    return sum(
        map(len, rows.to_arrow_iterable(server.storage_client, max_queue_size=STREAMS, max_stream_count=STREAMS))
    )


def tuned_streams(server: LocalBigQuery, sql: str) -> int:
    """The least that can be done: a thread for each stream, with no queue, no first page and no checks."""
    job = server.client.query(sql)
    job.result()
    session = server.storage_client.create_read_session(
        parent=f"projects/{server.project}",
        read_session=types.ReadSession(table=job.destination.to_bqstorage(), data_format=types.DataFormat.ARROW),
        max_stream_count=STREAMS,
    )

    def read(stream: types.ReadStream) -> int:
        return sum(page.to_arrow().num_rows for page in server.storage_client.read_rows(stream.name).rows().pages)

    with ThreadPoolExecutor(STREAMS) as pool:
        return sum(pool.map(read, session.streams))


def report_speed(server: LocalBigQuery, dataset: str, table: str, rows: int, rounds: int) -> None:
    sql = f"SELECT * FROM {dataset}.{table}"
    with server.connect(dataset) as gw:
        readers = {
            "duckbq": lambda: sum(map(len, gw.query(sql))),
            "`to_arrow_iterable` with a Storage client": partial(tuned_iterable, server, sql),
            "Storage client, a thread a stream": partial(tuned_streams, server, sql),
        }
        seconds = best_seconds({name: partial(expect, rows, read) for name, read in readers.items()}, rounds)
    slow = {"bare `to_arrow_iterable()`": partial(expect, rows, partial(bare, server, sql))}
    seconds |= best_seconds(slow, rounds=1, warm_up=False)
    print_markdown(
        f"Streaming {rows:,} rows of 7 columns",
        ["Reader", "Time", "Rows/s", "duckbq's speed against it"],
        [
            [name, duration(time), f"{rows / time:,.0f}", ratio(time, seconds["duckbq"])]
            for name, time in seconds.items()
        ],
    )


def report_distance(server: LocalBigQuery, dataset: str, table: str, rows: int, rounds: int) -> None:
    lines = []
    for milliseconds, streams in itertools.product((30, 100), (1, STREAMS)):
        with delayed(server.storage_endpoint, milliseconds / 1000) as far:
            seconds = time_downloads(server, far, f"SELECT * FROM {dataset}.{table}", rows, streams, rounds)
        speeds = [f"{rows / time:,.0f}" for time in seconds.values()]
        lines.append([f"{milliseconds} ms", streams, *speeds, ratio(seconds["google"], seconds["duckbq"])])
    print_markdown(
        f"Downloading {rows:,} rows of a finished query from afar, in rows/s",
        ["Round trip", "Streams", "duckbq", "Google's client, with gRPC's growing window", "duckbq's speed against it"],
        lines,
    )


def time_downloads(server: LocalBigQuery, far: str, sql: str, rows: int, streams: int, rounds: int) -> dict[str, float]:
    with (
        grpc.insecure_channel(far, [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]) as channel,
        server.connect("", storage_client=None, storage_endpoint=far, streams=streams) as gw,
    ):
        googles = BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=channel))
        result = gw.query(sql)
        destination = server.client.get_table(server.client.get_job(result.statistics.job_id).destination)

        def read_with_googles() -> int:
            return sum(
                map(len, server.client.list_rows(destination).to_arrow_iterable(googles, max_stream_count=streams))
            )

        readers = {"duckbq": lambda: sum(map(len, result)), "google": read_with_googles}
        seconds = best_seconds({name: partial(expect, rows, read) for name, read in readers.items()}, rounds)
        server.client.delete_table(destination)
        return seconds


def report_memory(server: LocalBigQuery, dataset: str, sizes: dict[str, int]) -> None:
    peaks = {}
    for table, rows in sizes.items():
        command = [sys.executable, "-c", READ_ALL, server.target(dataset), f"SELECT * FROM {table}"]
        run = run_process(command, env=server.environment)
        expect(rows, partial(int, run.output))
        peaks[rows] = run.peak_mb
    print_markdown(
        "Peak memory of a process that streams a result to a slow reader",
        ["Rows", "Peak", "Against the first"],
        [[f"{rows:,}", f"{peak:.0f} MB", ratio(peak, peaks[min(peaks)])] for rows, peak in peaks.items()],
    )


def report_small_query(server: LocalBigQuery, dataset: str) -> None:
    sql = f"SELECT symbol, max(bid) AS high FROM {dataset}.tiny GROUP BY symbol"
    with Proxy(server) as proxy, proxy.connect(dataset) as gw:
        askers = {
            "duckbq": lambda: gw.query(sql).to_arrow(),
            "`query_and_wait`": lambda: proxy.client.query_and_wait(sql).to_arrow(create_bqstorage_client=False),
            "`query().result()`": lambda: proxy.client.query(sql).result().to_arrow(create_bqstorage_client=False),
        }
        seconds = best_seconds(askers, rounds=10)
        rows = []
        for name, ask in askers.items():
            proxy.calls.clear()
            ask()
            rows.append([name, len(proxy.calls), duration(seconds[name]), ratio(seconds[name], seconds["duckbq"])])
    print_markdown(
        "A repeated small query, from the server's cache",
        ["Client", "HTTP requests", "Time", "duckbq's speed against it"],
        rows,
    )


def expect(rows: int, read: Callable[[], int]) -> None:
    if (received := read()) != rows:
        raise RuntimeError(f"{received:,} rows arrived, not {rows:,}")


def serve(sizes: dict[str, int], parent: Connection) -> None:
    with local_bigquery() as server:
        parent.send((server.endpoint, server.storage_endpoint, load_ticks(server, sizes)))
        with suppress(EOFError):
            parent.recv()


def load_ticks(server: LocalBigQuery, sizes: dict[str, int]) -> str:
    dataset = server.create_dataset()
    duckdb.execute("SET enable_progress_bar = false")
    for table, rows in sizes.items():
        server.load(f"{dataset}.{table}", duckdb.sql(TICKS.format(rows=rows)).to_arrow_table(), bulk=True)
    return dataset


@contextmanager
def server_apart(sizes: dict[str, int]) -> Iterator[tuple[LocalBigQuery, str]]:
    """In a process of its own, so that it takes no turns with the readers' threads."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(sizes, theirs))
    process.start()
    theirs.close()
    try:
        endpoint, storage_endpoint, dataset = ours.recv()
        yield LocalBigQuery(endpoint, storage_endpoint), dataset
    finally:
        ours.close()
        process.join()


def main() -> None:
    quick = is_quick(__doc__)
    sizes = {"ticks": 50_000, "many_ticks": 500_000} if quick else {"ticks": 1_000_000, "many_ticks": 10_000_000}
    with server_apart(sizes) as (server, dataset):
        report_speed(server, dataset, "ticks", sizes["ticks"], rounds=1 if quick else 5)
        report_distance(server, dataset, "many_ticks", sizes["many_ticks"], rounds=1 if quick else 3)
        report_memory(server, dataset, sizes)
    with local_bigquery() as server:
        server.service.cache = {}
        report_small_query(server, load_ticks(server, {"tiny": 1000}))


if __name__ == "__main__":
    main()
