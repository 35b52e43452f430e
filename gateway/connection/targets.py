"""Opens the engine that a target calls for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

import transpiler
from gateway.connection.connection import Connection
from gateway.connection.like import likeness_of
from gateway.connection.transpilers import Transpilers
from gateway.core.errors import BadInputError, needs_extra
from gateway.core.imports import collector_paused
from gateway.core.settings import Settings, load_settings
from gateway.engines.base import Engine
from gateway.engines.embedded import EmbeddedEngine

if TYPE_CHECKING:
    from transpiler import Policy


def open_connection(
    target: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    policy: str | Policy | None = None,
    like: duckdb.DuckDBPyConnection | None = None,
    client: Any = None,
    storage_client: Any = None,
    filesystem: Any = None,
    create: bool = False,
    warm: bool = True,
    **options: Any,
) -> Connection:
    likeness = likeness_of(like)
    custom = policy if policy and isinstance(policy, transpiler.Policy) else None
    given = {"policy": None if custom else policy}
    settings = load_settings({**options, **given, "time_zone": options.get("time_zone") or likeness.time_zone})
    # A settings file describes its own target, and applies to others only where they have its tables.
    # Its `tiebreak` has always been free to name any table, and such a file must still open.
    own = ("partitions", "row_order") if target is None else ()
    declarations = [name for name in ("partitions", "tiebreak", "row_order") if name in own or options.get(name)]
    if target is None:
        target = settings.target
    if target is None:
        raise BadInputError("No target. Give one (--on, on the command line), or set it in duckbq.toml.")
    definitions = likeness.definitions
    transpilers = Transpilers(custom or settings.policy, settings.time_zone, definitions)
    is_remote = isinstance(target, str) and target.startswith("bigquery://")
    if settings.engine == "bigquery" and not is_remote:
        raise BadInputError("engine='bigquery' needs a target such as bigquery://project/dataset.")
    data = None if is_remote else _local(target, filesystem)
    # Both DuckDBs start while this thread imports the transpiler. Imports on two threads could deadlock.
    with collector_paused(), ThreadPoolExecutor(2) as meanwhile:
        local = None if data is None else meanwhile.submit(EmbeddedEngine, data, settings, definitions, create=create)
        if warm:
            sealed = meanwhile.submit(transpiler.start_ahead)
            first = transpilers.in_zone()
            sealed.result()
            meanwhile.submit(first.table_names, "SELECT 1")
        if local:
            engine = _local_engine(local.result(), settings)
        else:
            engine = _remote_engine(str(target), settings, client, storage_client)
    connection = Connection(engine, transpilers, settings, likeness)
    try:
        connection.preparer.hold_to_the_target(declarations)
    except BaseException:
        connection.close()
        raise
    return connection


def _remote_engine(target: str, settings: Settings, client: Any, storage_client: Any) -> Engine:
    if settings.engine not in (None, "bigquery"):
        raise BadInputError(f"engine={settings.engine!r} runs on local data, not on {target}.")
    with needs_extra("bigquery"):
        from gateway.engines.bigquery import open_engine

        return open_engine(target, settings, client=client, storage_client=storage_client)


def _local_engine(embedded: EmbeddedEngine, settings: Settings) -> Engine:
    if settings.engine != "reference":
        return embedded
    with needs_extra("reference"):
        from gateway.engines.reference import ReferenceEngine
    return ReferenceEngine(embedded)


def _local(target: object, filesystem: Any) -> Path | Mapping[str, Any]:
    if isinstance(target, Mapping):
        return target
    if isinstance(target, str) and "://" in target:
        from gateway.io.object_storage import open_tables

        return open_tables(target, filesystem)
    if isinstance(target, str | os.PathLike):
        return Path(os.path.abspath(os.path.expanduser(target)))
    raise BadInputError(f"A {type(target).__name__} is not a target. Name a frame in a dict: {{'trades': frame}}.")
