"""Runs local-bigquery on loopback and offline: `python bigquery_launcher.py FOLDER PROJECT`.

This file runs in the server's own environment. It prints its REST and gRPC ports, and ends when its standard input
closes, so that it never outlives the process that started it.
"""

import functools
import importlib.resources
import os
import socket
import sys
import threading
from pathlib import Path

import duckdb
import uvicorn

ROWS_PER_MESSAGE = 32_768


def keep_duckdb_offline(folder):
    """Installs the server's extensions from their wheels, and makes every later connection use only those."""
    options = {
        "autoinstall_known_extensions": False,
        "extension_directory": str(folder / "extensions"),
        "custom_extension_repository": str(folder / "nowhere"),
    }
    open_database = duckdb.connect

    def connect(database=":memory:", config=None):
        # The server asks for UTC, which as an option of `connect` makes DuckDB download an extension.
        connection = open_database(database, config=options)
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        return connection

    duckdb.connect = connect
    with connect() as connection:
        for name in ("ducklake", "spatial"):
            wheel = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
            connection.install_extension(str(next(wheel.rglob(f"{name}.duckdb_extension"))))


def bound_storage_messages():
    """Like BigQuery, sends a stream as many small batches; left alone, the server sends a million rows at once."""
    relation = duckdb.DuckDBPyRelation
    relation.to_arrow_reader = functools.partialmethod(relation.to_arrow_reader, batch_size=ROWS_PER_MESSAGE)


def load_bytes_from_parquet(load):
    """Given a schema, the server takes Parquet's bytes for base64 text. Parquet needs no conversion at all."""
    project = load._projection
    load._projection = lambda config, fields, columns: project(
        config, [] if config.sourceFormat == "PARQUET" else fields, columns
    )


def exit_with_parent():
    sys.stdin.read()
    os._exit(0)


def main(folder, project):
    threading.Thread(target=exit_with_parent, daemon=True).start()
    keep_duckdb_offline(folder)
    bound_storage_messages()
    os.environ.update(DATA_DIR=str(folder / "data"), DEFAULT_PROJECT_ID=project)

    from local_bigquery import app
    from local_bigquery.engine import database
    from local_bigquery.grpc import server
    from local_bigquery.jobs import load

    load_bytes_from_parquet(load)
    database.connection()
    storage, storage_port = server.start("127.0.0.1", 0)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], storage_port, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run([listener])
    storage.stop(None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
