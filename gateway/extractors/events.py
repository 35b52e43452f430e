"""Events as a stream of dicts, from a list, a file, a frame or a table."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
from pydantic_core import from_json  # unlike msgspec, it reads the NaN that Python's json writes

import gateway
import transpiler
from gateway.core.errors import BadInputError
from gateway.core.names import parse_name
from gateway.core.text import sql_name, sql_text
from gateway.extractors.results import Event
from gateway.io.batches import parquet_batches
from gateway.io.formats import format_of, is_data_file, reading
from gateway.io.frames import is_pandas, to_table
from gateway.io.text_files import TextFile

BATCH_SIZE = 20_000
EventSource = Any
"""An iterable of dicts, the path of a JSON Lines or Parquet file, a frame or a query's `Result`."""


def read_events(source: EventSource) -> Iterator[Event]:
    """Stream the events of any source. Bad input raises `BadInputError`, naming the line or row."""
    if isinstance(source, str | PathLike):
        return _from_file(Path(source))
    if is_pandas(source):
        return _from_pandas(source)
    if isinstance(source, gateway.Result):
        return _from_result(source)
    if hasattr(source, "__arrow_c_stream__"):
        return _from_batches(pa.RecordBatchReader.from_stream(source))
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise BadInputError(f"Events come as a list, a JSON Lines file or a frame, not as {type(source).__name__}.")
    return _from_objects(source)


def read_table(
    on: gateway.Gateway, table: str, session_ids: Sequence[str] | None = None, since: datetime | None = None
) -> Iterator[Event]:
    """A table's events, in the order of `timestamp` and `span_id`: the last event for a node decides its values."""
    schema, conditions = on.schema(table), []
    names = schema.names
    if session_ids is not None:
        if not session_ids:
            return iter(())
        conditions.append(f"session_id IN ({', '.join(map(sql_text, session_ids))})")
    if since is not None:
        if "timestamp" not in names or not pa.types.is_timestamp(type_ := schema.field("timestamp").type):
            raise BadInputError(f"To pick events by time, {table} needs a column `timestamp` that holds timestamps.")
        moment = since if type_.tz else since.astimezone(ZoneInfo(on.settings.time_zone)).replace(tzinfo=None)
        conditions.append(f"\"timestamp\" >= {'TIMESTAMPTZ' if type_.tz else 'TIMESTAMP'} '{moment}'")
    sql = f"SELECT * FROM {sql_name(*parse_name(table))}" + (f" WHERE {' AND '.join(conditions)}" if conditions else "")
    if order := [sql_name(name) for name in ("timestamp", "span_id") if name in names]:
        sql += f" ORDER BY {', '.join(order)}"
    return _from_result(on.query(sql, policy=transpiler.CHECKING))


def events_since(source: EventSource, since: datetime) -> Iterator[Event]:
    for number, event in enumerate(read_events(source), 1):
        if as_instant(event.get("timestamp"), f"The timestamp of event {number}") >= since:
            yield event


def as_instant(value: object, what: str) -> datetime:
    """A time with no zone is UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise BadInputError(f"{what} is {value!r}, and no time such as 2026-03-02T21:00Z.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def in_batches(source: EventSource, size: int) -> Iterator[list[Event]]:
    if size < 1:
        raise BadInputError("batch_size must be at least 1.")
    events = read_events(source)
    return iter(lambda: list(itertools.islice(events, size)), [])


def is_stored(source: EventSource) -> bool:
    """Whether all its events exist already, unlike those of a feed."""
    return isinstance(source, Sequence | PathLike | gateway.Result) or hasattr(source, "shape")


def _from_objects(events: Iterable[object]) -> Iterator[Event]:
    for index, event in enumerate(events):
        if not isinstance(event, dict):
            raise BadInputError(f"events[{index}] is {type(event).__name__}, and an event is a dict.")
        yield event


def _from_file(path: Path) -> Iterator[Event]:
    with reading(path):
        if is_data_file(path) and format_of(path) == "parquet":
            yield from _from_batches(parquet_batches(path, BATCH_SIZE))
            return
        for number, line in itertools.chain.from_iterable(TextFile(path).numbered_lines()):
            if line := line.removeprefix("\ufeff").rstrip():
                try:
                    event = _decode_event(line.encode(errors="surrogateescape"))
                except ValueError as error:
                    problem = str(error).replace("line 1 ", "")
                    raise BadInputError(f"{path}, line {number}: not one JSON object in UTF-8: {problem}.") from None
                yield event


def _from_pandas(frame: Any) -> Iterator[Event]:
    """Dicts in `content` stay as they are: Arrow would give each key one type, and turn a 1 beside a 1.5 into 1.0."""
    events = _from_batches(to_table(frame.drop(columns="content", errors="ignore"), raw=True).to_batches())
    if "content" not in frame:
        return events
    contents = frame["content"].astype(object).where(frame["content"].notna(), None)
    return (
        _decode_columns(event | {"content": content}, ["content"], [])
        for event, content in zip(events, contents, strict=True)
    )


def _from_result(result: gateway.Result) -> Iterator[Event]:
    with closing(result):
        yield from _from_batches(result)


def _from_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Event]:
    row_number = 0
    for whole in batches:
        schema = whole.schema
        packed = schema.names == ["event_json"]
        if not packed and "event_type" not in schema.names:
            raise BadInputError(f"Events need the column event_type, or event_json alone; these have {schema.names}.")
        encoded = [field.name for field in schema if _holds_json(field)]
        structs = [field.name for field in schema if pa.types.is_struct(field.type)]
        for start in range(0, len(whole), BATCH_SIZE):
            for row in whole.slice(start, BATCH_SIZE).to_pylist(maps_as_pydicts="strict"):
                row_number += 1
                yield _unpack(row["event_json"], row_number) if packed else _decode_columns(row, encoded, structs)


def _holds_json(field: pa.Field) -> bool:
    tagged = (field.metadata or {}).get(b"ARROW:extension:name") == b"google:sqlType:json"
    return bool(field.name == "content" or tagged or isinstance(field.type, pa.JsonType))


def _unpack(text: Any, row_number: int) -> Event:
    try:
        return _decode_event(text)
    except (TypeError, ValueError) as error:
        problem = error if isinstance(text, str) else f"it is {type(text).__name__}"
        raise BadInputError(f"Row {row_number}: event_json is not the text of a JSON object: {problem}.") from None


def _decode_event(text: str | bytes) -> Event:
    event = from_json(text)
    if not isinstance(event, dict):
        raise ValueError(f"it is a {type(event).__name__}")
    return event


def _decode_columns(row: Event, encoded: list[str], structs: list[str]) -> Event:
    for name in encoded:
        if isinstance(row[name], str):
            with suppress(ValueError):  # plain text stays text, for the fallback to read
                row[name] = from_json(row[name])
    for name in structs:
        row[name] = _without_nulls(row[name])
    return row


def _without_nulls(value: Any) -> Any:
    """A struct column has every event type's fields, and null is its only way to leave one out."""
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
