"""A connection's settings: arguments first, then `DUCKBQ_*` variables, then `duckbq.toml`."""

from __future__ import annotations

import difflib
import os
import re
import stat
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

import msgspec

from gateway.core.documents import read_text
from gateway.core.errors import BadInputError
from gateway.core.names import nearest

FILE_NAME = "duckbq.toml"
FILE_VARIABLE = "DUCKBQ_SETTINGS"
_SIZES = ("max_bytes", "budget", "memory_limit", "max_download")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgtp])(i?))?b?", re.IGNORECASE)
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e7)]
_Bytes = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Engine = Literal["embedded", "reference", "bigquery"]
_Policy = Literal["strict", "research", "hybrid"]
_CHOICES = {"engine": get_args(_Engine), "policy": get_args(_Policy)}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    target: str | None = None
    engine: _Engine | None = None
    policy: _Policy = "strict"
    time_zone: str = "UTC"
    names: dict[str, str] = {}
    """Names that queries use, each with the table that it stands for."""
    tiebreak: dict[str, tuple[str, ...]] = {}
    row_order: dict[str, tuple[str, ...]] = {}
    """The columns by which each table's rows lay in the user's files. One may end in ` DESC`."""
    partitions: dict[str, str] = {}
    """The column that each local table would be partitioned by. On BigQuery the table's own metadata decides."""
    timeout: _Seconds | None = None
    """How long a query may run."""
    memory_limit: _Bytes | None = None
    """What the embedded engine may hold before it spills to a temporary folder."""

    max_bytes: _Bytes = 100 * 2**30
    max_download: _Bytes = 10**9
    """What may come to this machine for the local part of a `hybrid` query."""
    budget: _Bytes | None = None
    price_per_tib: Annotated[float, msgspec.Meta(ge=0)] = 6.25
    retry_deadline: _Seconds = 60
    scratch_dataset: str | None = None
    location: str | None = None
    labels: dict[str, str] = {}
    billing_project: str | None = None
    """Where jobs run and are billed. By default, the target's project."""
    streams: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    """How many Storage streams read a result whose order does not matter."""
    endpoint: str | None = None
    """A BigQuery server on this machine, such as `http://127.0.0.1:9050`. No credentials are looked for or sent."""
    storage_endpoint: str | None = None


def load_settings(arguments: Mapping[str, Any]) -> Settings:
    return Settings(**_from_file() | _from_environment() | checked(arguments))


def parse_size(size: int | float | str) -> int:
    """Bytes from a number, or from text such as "50GB" or "1.5 TiB"."""
    if isinstance(size, float) and size.is_integer():
        size = int(size)
    found = _SIZE.fullmatch(str(size).strip())
    if not found:
        raise BadInputError(f"{size!r} is not a size. Write bytes, or for example '50GB' or '1.5TiB'.")
    power = "kmgtp".index(found[2].lower()) + 1 if found[2] else 0
    return int(Decimal(found[1]) * (1024 if found[3] else 1000) ** power)


def _find_file() -> Path | None:
    """Whoever can write the file sets the target and the cap, so one that is merely found must be the user's own."""
    if named := os.environ.get(FILE_VARIABLE):
        return Path(named).expanduser().absolute()
    here = Path.cwd()
    path = next((folder / FILE_NAME for folder in (here, *here.parents) if (folder / FILE_NAME).is_file()), None)
    if path and hasattr(os, "geteuid"):
        advice = f"If you trust it, name it in {FILE_VARIABLE}; else put a {FILE_NAME} of your own in a nearer folder."
        if {path.lstat().st_uid, path.stat().st_uid} - {os.geteuid(), 0}:
            raise BadInputError(f"{path} belongs to another user. {advice}")
        if path.stat().st_mode & stat.S_IWOTH:
            raise BadInputError(f"Anyone can write {path}. Run chmod o-w on it. {advice}")
    return path


def _from_file() -> dict[str, Any]:
    path = _find_file()
    if path is None:
        return {}
    import tomllib

    try:
        values = checked(tomllib.loads(read_text(path)), str(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{path}: {error}") from None
    if values.get("target") and "://" not in values["target"]:
        values["target"] = str(path.parent / Path(values["target"]).expanduser())
    return values


def _from_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    variables = {f"DUCKBQ_{name.upper()}": name for name in Settings.__struct_fields__}
    for other in [each for each in os.environ if each.upper().startswith("DUCKBQ_") and each not in variables]:
        # Others may be the user's own, or a model's.
        for close in difflib.get_close_matches(other.upper()[7:], [each[7:] for each in variables], 1, 0.8):
            raise BadInputError(f"{other} is not a setting. Did you mean DUCKBQ_{close}?")
    for variable, name in variables.items():
        if text := os.environ.get(variable):
            try:
                value = msgspec.json.decode(text) if text.lstrip().startswith("{") else text
            except msgspec.DecodeError as error:
                raise BadInputError(f"{variable}: {error}") from None
            values |= checked({name: value}, variable)
    return values


def checked(values: Mapping[str, Any], place: str | None = None) -> dict[str, Any]:
    """Some settings, in their proper types. Those that are None count as not given."""
    values = {name: value for name, value in values.items() if value is not None}
    if not values:
        return values
    prefix = f"{place}: " if place else ""
    for name, choices in _CHOICES.items():
        if values.get(name, choices[0]) not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            raise BadInputError(f"{prefix}{name} must be {listed}, not {values[name]!r}.")
    for name in values.keys() - Settings.__struct_fields__:
        advice = nearest(name, Settings.__struct_fields__) or f" There are: {', '.join(Settings.__struct_fields__)}."
        raise BadInputError(f"{prefix}{name!r} is not a setting.{advice}")
    try:
        values |= {name: parse_size(values[name]) for name in _SIZES if name in values}
        for name in ("tiebreak", "row_order"):
            if isinstance(declared := values.get(name), Mapping):
                values[name] = {table: [keys] if isinstance(keys, str) else keys for table, keys in declared.items()}
        settings = msgspec.convert(values, Settings, strict=False)
        _check_zone(settings.time_zone)
    except (msgspec.ValidationError, BadInputError) as error:
        raise BadInputError(f"{prefix}{str(error).replace('`$.', '`')}") from None
    return {name: getattr(settings, name) for name in values}


def _check_zone(name: str) -> None:
    if name != "UTC":
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise BadInputError(
                f"{name!r} is not a time zone. Write UTC, or a name such as America/New_York."
            ) from None
