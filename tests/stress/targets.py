"""The same tables on every engine and in plain DuckDB. The BigQuery server has a process of its own."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
from pyarrow import parquet

import gateway
from benchmarks.harness import ROOT
from tests.fuzzing.comparing import compare

ENGINES = ("embedded", "reference", "bigquery")
TICKS = 150_000
"""Enough for two Storage streams."""
_TABLES = {
    "trades": """
        SELECT n AS id, TIMESTAMPTZ '2026-01-05 00:00:00+00' + to_minutes(n * 47) AS ts, 'S' || n % 5 AS symbol,
            100 + n * 37 % 101 / 4 AS price, nullif(n * 13 % 50, 7) AS size
        FROM range(120) numbers(n)""",
    "quotes": """
        SELECT n AS id, TIMESTAMPTZ '2026-01-04 00:00:00+00' + to_minutes(n * 83) AS ts, 'S' || n % 5 AS symbol,
            99 + n * 11 % 97 / 4 AS bid
        FROM range(80) numbers(n)""",
    "ticks": f"SELECT n AS id, n % 1000 AS size FROM range({TICKS}) numbers(n)",
}
_PARTITIONS = {"trades": "ts", "quotes": "ts"}
HELD = "held_for_ever"
"""A job whose text has this word runs until it is cancelled."""


@dataclass
class Targets:
    folder: Path
    server: subprocess.Popen
    address: dict

    def connect(self, engine, opener=gateway.connect, **options):
        options = {"policy": "research"} | options
        if engine == "bigquery":
            return opener(**self.address, **options)
        return opener(self.folder, engine=engine, partitions=_PARTITIONS, **options)

    def session(self, engine, **options):
        return self.connect(engine, gateway.session, **{"policy": "hybrid"} | options)

    def plain(self):
        connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        for name, select in _TABLES.items():
            connection.execute(f"CREATE TABLE {name} AS {select}")
        return connection

    def remote(self):
        """How many jobs still run on the server, and how many tables it holds, apart from cached results."""
        print(file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())


@contextmanager
def targets():
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect() as connection:
            for name, select in _TABLES.items():
                connection.sql(select).to_parquet(f"{folder}/{name}.parquet")
        with serving(folder) as found:
            yield found


@contextmanager
def serving(folder):
    """A server that holds a folder's Parquet files. It stops when its standard input closes."""
    command = [sys.executable, "-m", __spec__.name, folder]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield Targets(Path(folder), server, json.loads(server.stdout.readline()))


def assert_same(wanted, got, sql):
    outcome, detail = compare(wanted, lambda: got)
    assert outcome == "same" and got.column_names == wanted.column_names, f"{sql[:300]}: {detail or got.column_names}"


def _serve(folder):
    from tests.support.bigquery_server import local_bigquery

    with local_bigquery() as server, server.holding(HELD):
        dataset = server.create_dataset()
        for path in Path(folder).glob("*.parquet"):
            rows = parquet.read_table(path)
            server.load(f"{dataset}.{path.stem}", rows, partition=_PARTITIONS.get(path.stem), bulk=len(rows) > 10_000)
        endpoints = {"endpoint": server.endpoint, "storage_endpoint": server.storage_endpoint}
        print(json.dumps({"target": server.target(dataset), **endpoints}), flush=True)
        for _ in sys.stdin:
            tables = sum(not name.startswith("anon") for *_, name in list(server.service.warehouse.tables))
            print(json.dumps({"jobs": sum(job.is_running for job in server.jobs), "tables": tables}), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
