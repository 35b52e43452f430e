"""The mirror table, in BigQuery or in a DuckDB file. Both go through the gateway, so they share all their logic."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

import gateway
import transpiler
from gateway.core.errors import BadInputError, TableNotFoundError
from gateway.core.names import parse_name
from gateway.core.text import sql_name, sql_text
from gateway.extractors.mirror import BundleRow

DEFAULT_TABLE = "compiled_bundles"
MIRROR_SCHEMA = pa.schema(
    [
        pa.field("bundle_fingerprint", pa.string(), nullable=False),
        pa.field("bundle_path", pa.string(), nullable=False),
        pa.field("file_content", pa.binary(), nullable=False),
        pa.field("event_types", pa.list_(pa.string())),
        pa.field("published_at", pa.timestamp("us", "UTC"), nullable=False),
        pa.field("format_version", pa.int64(), nullable=False),
    ]
)
_TABLE_ID = re.compile(r"([\w-]+)\.([\w-]+)\.([\w-]+)", re.ASCII)


class TableBundleStore:
    """A mirror table behind `connect(for_writing)`. It connects for each call, so it holds no lock between them."""

    def __init__(self, connect: Callable[[bool], AbstractContextManager[gateway.Gateway]], table: str) -> None:
        self._connect = connect
        self._table = table

    def ensure_table(self) -> None:
        """Create the table if it is missing. Raises if it has other columns than a mirror's."""
        with self._connect(True) as connection:
            try:
                self._check_columns(connection, types_too=True)
            except TableNotFoundError:
                self._merge(connection, [])

    def publish_rows(self, rows: Sequence[BundleRow]) -> int:
        if rows:
            with self._connect(True) as connection:
                self._check_columns(connection, types_too=True)
                self._merge(connection, rows)
        return len(rows)

    def fetch_rows(self, *, bundle_fingerprints: Iterable[str] | None = None) -> list[BundleRow]:
        sql = f"SELECT {', '.join(MIRROR_SCHEMA.names)} FROM {sql_name(*parse_name(self._table))}"
        if wanted := ", ".join(map(sql_text, bundle_fingerprints or ())):
            sql += f" WHERE bundle_fingerprint IN ({wanted})"
        elif bundle_fingerprints is not None:
            return []
        with self._connect(False) as connection:
            self._check_columns(connection, types_too=False)  # sync reports a wrong type row by row
            rows = connection.query(sql, policy=transpiler.CHECKING).to_pylist()
        for row in rows:
            if isinstance(row["event_types"], list):
                row["event_types"] = tuple(row["event_types"])
        return [BundleRow(**row) for row in rows]

    def _merge(self, connection: gateway.Gateway, rows: Sequence[BundleRow]) -> None:
        table = pa.Table.from_pylist([asdict(row) for row in rows], MIRROR_SCHEMA)
        # With published_at in the key no old row is matched, so all are deleted, repeated ones included.
        key = ["bundle_fingerprint", "bundle_path", "published_at"]
        connection.writer.merge([gateway.Merge(self._table, table, key, replace_by=["bundle_fingerprint"])])

    def _check_columns(self, connection: gateway.Gateway, *, types_too: bool) -> None:
        try:
            schema = connection.schema(self._table)
        except TableNotFoundError as error:
            error.add_note("`duckbq extractors publish` or the store's ensure_table() creates the mirror table.")
            raise
        for field in MIRROR_SCHEMA:
            if field.name not in schema.names:
                raise BadInputError(f"{self._table} is not a mirror table: it has no column {field.name}.")
            if types_too and (found := schema.field(field.name).type).id != field.type.id:
                raise BadInputError(f"{self._table} is not a mirror table: {field.name} is {found}, not {field.type}.")


class BigQueryBundleStore(TableBundleStore):
    """A mirror at `project.dataset.table`. `options` are those of `gateway.connect`."""

    def __init__(self, *, bq_client: Any = None, table_id: str, **options: Any) -> None:
        if not (parts := _TABLE_ID.fullmatch(table_id)):
            raise BadInputError(f"{table_id!r} is not project.dataset.table, in letters, digits, _ and -.")
        target = f"bigquery://{parts[1]}/{parts[2]}"

        def connect(for_writing: bool) -> gateway.Gateway:
            # A publisher can write to the mirror's dataset, so its rows are staged there.
            return gateway.connect(target, client=bq_client, **{"scratch_dataset": parts[2], **options})

        super().__init__(connect, parts[3])
        self.table_id = table_id


class DuckDBBundleStore(TableBundleStore):
    """A mirror in a `.duckdb` file, for a team with a shared disk and for tests."""

    def __init__(self, path: str | PathLike[str], table: str = DEFAULT_TABLE) -> None:
        self.path = Path(path)
        if self.path.suffix != ".duckdb":
            raise BadInputError(f"A mirror is a .duckdb file or a BigQuery table, and {path} is neither.")
        super().__init__(lambda for_writing: gateway.connect(self.path, engine="embedded", create=for_writing), table)


def open_store(target: str, table: str = DEFAULT_TABLE) -> TableBundleStore:
    """The store at `bigquery://project/dataset` or in a `.duckdb` file."""
    if target.startswith("bigquery://"):
        dataset = target.removeprefix("bigquery://").strip("/").replace("/", ".")
        return BigQueryBundleStore(table_id=f"{dataset}.{table}")
    return DuckDBBundleStore(target, table)
