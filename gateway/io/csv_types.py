"""Settles the SQL that reads CSV files.

Left to itself, DuckDB's sniffer drops rows that it takes for a title or a comment, guesses between 01/02 and 02/01,
and rounds a late 2.5 in a column that began with whole numbers. So the layout is fixed here, and it only picks types.
"""

from __future__ import annotations

import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name
from gateway.io import csv_values
from gateway.io.csv_layout import Layout, find_layout
from gateway.io.csv_lines import SMALL_BYTES, irregularities
from gateway.io.files import File, select_of
from gateway.io.folders import check_one_table

SAMPLE_ROWS = 20_480  # as DuckDB's sniffer


def select_csv(file: File, given: dict[str, Any], cursor: duckdb.DuckDBPyConnection) -> str:
    """`given` are the user's options. Those of `file` say how its parts join."""
    layouts = _layouts(file, given.get("delim"))
    file, (first, layout) = replace(file, path=list(layouts), format="csv"), next(iter(layouts.items()))
    is_small = sum(path.stat().st_size for path in layouts) <= SMALL_BYTES
    options: dict[str, Any] = {"delim": layout.separator, "skip": layout.titles, "comment": ""} | irregularities(
        layouts
    )
    has_empty_rows = options.pop("has_empty_rows", False)
    options["nullstr"] = [*_listed(given.pop("nullstr", "")), *options.get("nullstr", [])]
    chosen = given.pop("types", {})
    types, doubtful = _sniff_types(layouts, options := options | given, is_small, cursor)
    chosen = _by_column(chosen, list(types), first)

    heads = dict(zip(types, itertools.zip_longest(*layout.rows[bool(options["header"]) :], fillvalue=""), strict=False))
    point = given.get("decimal_separator") or csv_values.decimal_mark(itertools.chain(*heads.values()))
    columns = {name: csv_values.Column(os.path.commonpath(file.paths), name) for name in types if name not in chosen}
    casts = {}
    for name, column in columns.items():
        if types[name] == "BIGINT" and not is_small:
            casts[name] = csv_values.whole_number(column)
        elif types[name] == "TIMESTAMP" and not (is_small or name in doubtful or "timestampformat" in options):
            casts[name] = csv_values.naive_timestamp(column)
        elif types[name] == "DOUBLE" and point == ",":
            dotted = [cell for cell in heads.get(name, ()) if "." in cell]
            if dotted and all(map(csv_values.TWO_READINGS.fullmatch, dotted)):
                casts[name] = csv_values.two_readings(column, ".")
    texts = [name for name in columns if name in doubtful]
    types |= chosen | dict.fromkeys([*casts, *texts], "VARCHAR")
    options |= {"types": types, "union_by_name": True} if len(layouts) > 1 else {"columns": types, "auto_detect": False}
    reader = replace(file, options=options | dict(file.options)).reader

    if likely := [name for name in texts if csv_values.may_be_values(heads.get(name, ()))]:
        sample = f"SELECT {', '.join(map(sql_name, likely))} FROM {reader} {'' if is_small else f'LIMIT {SAMPLE_ROWS}'}"
        for name, cells in zip(likely, cursor.sql(sample).to_arrow_table().columns, strict=True):
            if cast := csv_values.conversion(columns[name], cells.drop_null().to_pylist(), point):
                casts[name] = cast
    if options["header"] and "header" not in given:
        _check_header(first, layout, [name in casts or types[name] != "VARCHAR" for name in types])
    if all(name.startswith(" ") for name in layout.header[1:]):  # each separator is followed by a space
        casts = {name: f"nullif({columns[name].text}, '')" for name in texts if name != next(iter(types))} | casts
    names = cursor.sql(f"FROM {reader}").columns
    if options["header"] and len(types) == len(layout.header) > 1 and not layout.header[-1].strip():
        last = list(types)[-1]  # which a separator at the end of each line makes
        if not cursor.sql(f"FROM {reader} WHERE {sql_name(last)} IS NOT NULL LIMIT 1").fetchall():
            names.remove(last)
    if has_empty_rows:
        reader = f"(FROM {reader} WHERE {' OR '.join(f'{sql_name(name)} IS NOT NULL' for name in types)})"
    return select_of(names, casts, reader)


def _sniff_types(
    layouts: dict[Path, Layout], options: dict[str, Any], is_small: bool, cursor: duckdb.DuckDBPyConnection
) -> tuple[dict[str, str], set[str]]:
    """DuckDB's types, and the columns that are text to it or whose dates it guesses at. Completes `options`."""
    (first, layout), *others = layouts.items()
    options |= ({"sample_size": -1} if is_small else {}) | ({"quote": '"'} if layout.quote == '"' else {})
    sniffed = _sniff(cursor, first, options, len(layout.header))
    options |= {"header": sniffed["HasHeader"], "quote": "'" if sniffed["Quote"] == "'" else '"'}
    options["escape"] = "\\" if sniffed["Escape"] == "\\" else options["quote"]
    types = {column["name"]: column["type"] for column in sniffed["Columns"]}
    # The sniffer picks an order for day and month unasked, so only the dates that it found year first are left to it.
    settled: set[str] = set()
    has_format = "dateformat" in options  # with which it takes the other dates for timestamps
    for option, kind in (("DateFormat", "DATE"), ("TimestampFormat", "TIMESTAMP")):
        if option.lower() in options or (not has_format and (sniffed[option] or "%Y").startswith("%Y")):
            settled |= {name for name in types if types[name] == kind}
            options |= {option.lower(): options.get(option.lower(), sniffed[option])} if sniffed[option] else {}
    if others:
        check_one_table({path: _column_names(each, options["header"]) for path, each in layouts.items()})
        parts = File(list(layouts), "csv", options | {"union_by_name": True, "hive_partitioning": False})
        types = parts.types(cursor)
        cells = (cell for _, other in others for row in other.rows[1:2] for cell in row)
        if "timestampformat" not in options and any(csv_values.date_with_two_readings([cell]) for cell in cells):
            settled = {name for name in settled if types[name] == "DATE"}
    guessed = {name for name in types if types[name] in ("DATE", "TIMESTAMP")} - settled
    return types, guessed | {name for name in types if types[name] == "VARCHAR"}


def _layouts(file: File, separator: str | None) -> dict[Path, Layout]:
    """Of the files that are not empty."""
    separators = [separator.replace("\\t", "\t")] if separator else "\t;|,"
    layouts = {path: layout for path in file.paths if (layout := find_layout(path, separators))}
    if not layouts:
        raise BadInputError(f"{file.paths[0]} is empty.")
    (first, layout), *others = layouts.items()
    for path, other in others:
        if (other.separator, other.titles) != (layout.separator, layout.titles):
            raise BadInputError(f"{path} and {first} are one table, but differ in their separator or title lines.")
    return layouts


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _by_column(types: Any, names: list[str], path: Path) -> dict[str, str]:
    """The user's types, which are a list or a mapping, by the names that the file has."""
    spelt = {name.lower(): name for name in names}
    pairs = types.items() if hasattr(types, "items") else itertools.zip_longest(names[: len(types)], _listed(types))
    try:
        return {spelt[str(name).lower()]: str(type_) for name, type_ in pairs}
    except KeyError as error:
        raise BadInputError(f"types: {path} has no column {error.args[0]}. It has {', '.join(names)}.") from None


def _column_names(layout: Layout, has_header: bool) -> list[str]:
    is_named = has_header or not any(map(csv_values.is_value, layout.header))
    return [name.strip() if is_named else f"column{at}" for at, name in enumerate(layout.header)]


def _check_header(path: Path, layout: Layout, is_typed: list[bool]) -> None:
    """Where every column is text to DuckDB, it takes the first row for the header, whatever that holds."""
    names = [name for name in itertools.compress(layout.header, is_typed) if name.strip()]
    if names and all(map(csv_values.is_value, names)):
        raise BadInputError(
            f"{path}, line {layout.titles + 1}: this may be the header or a row of data. "
            "Add a header, or say which with gateway.File(path, options={'header': False})."
        )


def _sniff(cursor: duckdb.DuckDBPyConnection, path: Path, options: dict[str, Any], width: int) -> dict[str, Any]:
    try:
        found = cursor.sql("FROM " + File(path, "csv", options).call("sniff_csv"))
        return dict(zip(found.columns, found.fetchall()[0], strict=True))
    except duckdb.InvalidInputException:
        # The sniffer does not say where a file is ragged, but a plain read does.
        columns = {f"c{index}": "VARCHAR" for index in range(width)}
        plain = File(path, "csv", options | {"auto_detect": False, "columns": columns, "escape": '"'})
        try:
            cursor.sql(f"SELECT count(COLUMNS(*)) FROM {plain.reader}").fetchall()
        except duckdb.InvalidInputException as error:
            if "invalid state" in str(error):
                raise BadInputError(f"{path} mixes kinds of line ending, or has a stray quote.") from None
            raise
        raise
