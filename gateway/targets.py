"""Opens the engine that a target calls for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from gateway.connection import Gateway
from gateway.engines.base import Engine
from gateway.engines.embedded import EmbeddedEngine
from gateway.errors import BadInputError, needs_extra
from gateway.settings import load_settings
from transpiler import Policy


def connect(
    target: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    policy: str | Policy | None = None,
    client: Any = None,
    storage_client: Any = None,
    filesystem: Any = None,
    create: bool = False,
    **options: Any,
) -> Gateway:
    """Connects to a folder, a file, a `.duckdb` file, a dict of frames or paths, or `bigquery://project/dataset`.

    `options` are the fields of `Settings`. What is not given comes from `DUCKBQ_*` variables or `duckbq.toml`.
    """
    settings = load_settings({**options, "policy": None if isinstance(policy, Policy) else policy})
    if target is None:
        target = settings.target
    if target is None:
        raise BadInputError("No target. Give one (--on, on the command line), or set it in duckbq.toml.")
    engine: Engine
    if isinstance(target, str) and target.startswith("bigquery://"):
        with needs_extra("bigquery"):
            bigquery = import_module("gateway.engines.bigquery")
            engine = bigquery.open_engine(target, settings, client=client, storage_client=storage_client)
    else:
        if isinstance(target, str) and "://" in target:
            target = import_module("gateway.engines.object_storage").open_tables(target, filesystem)
        local = target if isinstance(target, Mapping) else Path(target).expanduser().absolute()
        engine = EmbeddedEngine(local, settings, create=create)
    return Gateway(engine, settings, policy if isinstance(policy, Policy) else settings.policy)
