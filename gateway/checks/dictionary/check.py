"""Checks a whole dataset: files, frames and tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa

import gateway
import transpiler
from gateway.checks.dictionary import files
from gateway.checks.dictionary.batches import Batch, Prepared
from gateway.checks.dictionary.error_files import is_error_file
from gateway.checks.dictionary.files import Problem
from gateway.checks.dictionary.findings import Finding, Reason, Report, Tally, unknown_schema_finding
from gateway.checks.dictionary.json_lines import LoneRecord
from gateway.checks.dictionary.keys import KeyRelations, foreign_rules, unique_rules
from gateway.checks.dictionary.loading import DictionarySource, load_dictionary
from gateway.checks.dictionary.model import Dictionary
from gateway.checks.dictionary.tables import TableChecker
from gateway.checks.dictionary.validation import Validation
from gateway.checks.inputs import Target, connected
from gateway.core.errors import BadInputError
from gateway.core.names import parse_name
from gateway.io.batches import working_ahead
from gateway.io.formats import is_data_file
from gateway.render.progress import Progress, progress

PathLike = str | os.PathLike[str]
_Ready = tuple[str, str, Prepared | Problem | LoneRecord]
"""A schema, the name of its source, and a piece of that."""
_PIECES_AT_ONCE = 10_000
_RUNS_AHEAD = 4


def check_data(
    dictionary: DictionarySource,
    data: PathLike | Iterable[PathLike | tuple[str | None, Any]] | Mapping[str, Any] = (),
    *,
    on: Target | None = None,
    filter: str | Mapping[str, str] | None = None,
    engine: str | None = None,
    max_bytes: int | str | None = None,
    encoding: str = "utf-8",
    samples: int = 3,
    on_finding: Callable[[Finding], object] | None = None,
) -> Report:
    """Checks `data`: files and folders, matched to schemas by name, or a mapping from schemas to files or rows.

    With `on`, a name that is no file is one of its tables. If none is named, its tables serve the schemas that have
    no other data. The report keeps `samples` findings of each kind, and `on_finding` is called with every one.
    `filter` is a SQL condition that picks the rows of every table, or a mapping from schemas to conditions.
    """
    loaded = load_dictionary(dictionary)
    given = _as_sources(data)
    if max_bytes is not None and isinstance(on, gateway.Gateway):
        raise BadInputError("A connection has its own max_bytes: give it to connect().")
    with ExitStack() as stack:
        if (
            isinstance(on, str | os.PathLike)
            and Path(on).exists()
            and Path(on).suffix.lower() not in (".duckdb", ".db")
        ):
            # Not through a connection, which would guess the types of text cells and lose their lines.
            given, on = _in_folder(Path(on), given, loaded), None
        place = (
            None
            if on is None
            else stack.enter_context(connected(on, engine=engine, max_bytes=max_bytes, time_zone="UTC"))
        )
        if place and place.engine == "reference":
            engine = place.engine
        run = _Run(loaded, place, engine, Tally(samples, on_finding), stack.enter_context(progress("Checking")))
        stack.callback(run.validation.close)
        if isinstance(dictionary, str | os.PathLike):
            run.pass_over(Path(dictionary))
        return run.check(given, encoding, filter)


class _Run:
    def __init__(
        self, dictionary: Dictionary, on: gateway.Gateway | None, engine: str | None, tally: Tally, shown: Progress
    ) -> None:
        schemas = dictionary.schemas
        rules = [*(rule for schema in schemas for rule in unique_rules(schema)), *foreign_rules(schemas)]
        self.validation = Validation(schemas, rules, True, engine)
        self._dictionary = dictionary
        self._names = [schema.name for schema in schemas]
        self._on = on
        self._tally = tally
        self._shown = shown
        self._local: list[tuple[str, str, Iterator[files.Piece]]] = []
        self._tables: list[TableChecker] = []
        self._seen: set[tuple[str | None, Path]] = set()

    def check(self, given: list[Any], encoding: str, filters: str | Mapping[str, str] | None) -> Report:
        for schema, source in given:
            self._add(schema, source, encoding)
        if self._on and not self._tables:
            self._add_tables_of(self._on)
        if not (self._local or self._tables or self._tally.kinds):
            raise BadInputError(
                f"There is nothing to check: give files or tables named after {', '.join(self._names)}."
            )
        if filters is not None:
            self._filter(filters)
        in_place = [table for table in self._tables if not self._moved_here(table)]
        self._check_local()
        filled = [table for table in in_place if self._check_table(table)]
        self._shown.description = "Checking keys"
        self._check_keys(filled)
        return self._tally.report()

    def _add(self, schema: str | None, source: Any, encoding: str) -> None:
        places = self.validation.places
        if isinstance(source, str) and self._on and not _looks_like_a_file(source):
            self._add_table(self._on, schema or files.schema_named(parse_name(source)[-1], self._names), source)
        elif isinstance(source, str | os.PathLike):
            for path in files.schema_files(source, self._names):
                name = schema or files.schema_of_file(path, self._names) or files.stem(path)
                is_earlier_output = name not in self._names and path != Path(source) and is_error_file(path)
                if (
                    not is_earlier_output
                    and (name, path.resolve()) not in self._seen
                    and self._is_known(name, str(path))
                ):
                    self._seen.add((name, path.resolve()))
                    pieces = files.read_file(path, self._dictionary.schema(name), places.add(str(path)), encoding)
                    self._local.append((name, str(path), pieces))
        elif (
            isinstance(source, list | tuple) and source and all(isinstance(each, str | os.PathLike) for each in source)
        ):
            for each in source:
                self._add(schema, each, encoding)
        elif schema is not None and self._is_known(schema, None):
            self._local.append((schema, schema, files.read_rows(source, places.add(None))))

    def _filter(self, filters: str | Mapping[str, str]) -> None:
        served = {table.schema for table in self._tables}
        by_schema = dict.fromkeys(served, filters) if isinstance(filters, str) else filters
        if unused := sorted(by_schema.keys() - served) or ([] if served else ["the files"]):
            tables = ", ".join(sorted(served)) or "no schema"
            raise BadInputError(f"A filter cannot apply to {unused[0]}: it is for tables, which here serve {tables}.")
        for table in self._tables:
            table.filter = by_schema.get(table.schema)

    def pass_over(self, path: Path) -> None:
        """The dictionary's own file may lie among the data, named after a schema."""
        self._seen |= {(name, Path(os.path.realpath(path))) for name in self._names}

    def _is_known(self, schema: str, source: str | None) -> bool:
        if schema not in self._names:
            self._tally.add([unknown_schema_finding(schema, self._names, file=source)])
        return schema in self._names

    def _add_table(self, on: gateway.Gateway, schema: str | None, table: str) -> None:
        on.schema(table)  # a table that is not there is an error, whatever its name
        if self._is_known(schema := schema or table, table):
            checker, places = self.validation.checkers[schema], self.validation.places
            self._tables.append(TableChecker(on, table, self._dictionary.schema(schema), checker, places))

    def _add_tables_of(self, on: gateway.Gateway) -> None:
        served = {schema for schema, _, _ in self._local}
        for schema, table in files.best_named(on.tables(), self._names).items():
            if schema not in served:
                self._add_table(on, schema, table)

    def _moved_here(self, table: TableChecker) -> bool:
        """A local table with a pattern that RE2 cannot run is read as a frame is. BigQuery's is refused."""
        if not (self._on and table.unportable):
            return False
        if self._on.engine == "bigquery":
            field, pattern = table.unportable
            raise gateway.TranspilationError(
                "RegularExpression",
                f"BigQuery's RE2 cannot run the pattern {pattern} that is used on {table.schema}.{field}.",
                "Rewrite it without lookaround, backreferences or repeats above 1000, or check an export locally.",
            )
        rows = self._on.query(f"SELECT * FROM {table.source}", policy=transpiler.CHECKING)
        batches = pa.RecordBatchReader.from_batches(rows.schema, iter(rows))
        self._local.append((table.schema, table.table, files.read_frame(batches, table.base)))
        return True

    def _check_local(self) -> None:
        validation, tally = self.validation, self._tally
        pieces = (
            (schema, name, validation.prepare(schema, piece) if isinstance(piece, Batch) else piece)
            for schema, name, source in self._local
            for piece in source
        )
        tally.records.update({schema: 0 for schema, _, _ in self._local})
        with working_ahead(repeat(lambda: _next_run(pieces)), _RUNS_AHEAD) as runs:
            _ = self._local and validation.engine  # starts while the first run is read
            for schema, name, piece in chain.from_iterable(takewhile(bool, runs)):
                if isinstance(piece, Prepared):
                    validation.add_batch(schema, piece, tally)
                elif isinstance(piece, LoneRecord):
                    validation.add_record(schema, piece.record, piece.place, None, tally)
                else:
                    tally.records[schema] += piece.finding.reason is Reason.MALFORMED_ROW
                    tally.add([validation.places.locate(piece.finding, piece.place)])
                self._shown.description, self._shown.done = f"Checking {name}", tally.records.total()

    def _check_table(self, table: TableChecker) -> bool:
        self._shown.description = f"Checking {table.table}"
        records = table.check(self._tally)
        if table.filter and not records:
            raise BadInputError(f"There is nothing to check: no row of {table.table} meets the filter.")
        self._shown.advance(records)
        return records > 0

    def _check_keys(self, tables: list[TableChecker]) -> None:
        validation, on = self.validation, self._on
        queries = [(t.schema, t.keys(at)) for t in tables if (at := validation.key_positions[t.schema])]
        if on and not self._local:
            unions = {name: " UNION ALL ".join(sql for each, sql in queries if each == name) for name, _ in queries}
            sources = {name: f"({sql})" for name, sql in unions.items()}
            relations = KeyRelations(
                sources, lambda sql: on.query(sql, policy=transpiler.CHECKING).rows(), validation.places
            )
            return validation.settle(relations, self._tally)
        # Files never leave this machine, so the tables' keys come to them.
        for schema, sql in queries:
            for batch in on.query(sql, policy=transpiler.CHECKING) if on else ():
                validation.index.add(schema, pa.table(batch))
        with validation.indexed_keys() as relations:
            return validation.settle(relations, self._tally)


def _as_sources(data: Any) -> list[tuple[str | None, Any]]:
    """Each source, after its schema if that is given."""
    is_single = isinstance(data, str | os.PathLike) or hasattr(data, "shape")
    items = data.items() if isinstance(data, Mapping) else [data] if is_single else data
    sources = [each if isinstance(each, tuple) else (None, each) for each in items]
    if any(schema is None and not isinstance(source, str | os.PathLike) for schema, source in sources):
        raise BadInputError("A frame has no name: pass a mapping from each schema's name to its frame.")
    return sources


def _looks_like_a_file(name: str) -> bool:
    return Path(name).is_file() or os.sep in name or is_data_file(Path(name))


def _in_folder(folder: Path, given: list[Any], dictionary: Dictionary) -> list[Any]:
    """Takes a local target's files for its tables."""
    names = [schema.name for schema in dictionary.schemas]
    paths = files.schema_files(folder, names)
    sources, served, named = [], set(), False
    for schema, source in given:
        if isinstance(source, str) and not Path(source).exists():
            found = [path for path in paths if source in (path.name, files.stem(path), path.parent.name)]
            sources += [(schema, path) for path in found or [folder / source]]
            named = True
        else:
            sources.append((schema, source))
            served |= (
                {schema}
                if schema
                else {files.schema_of_file(path, names) for path in files.schema_files(source, names)}
            )
    return sources + [
        (None, path) for path in paths if not named and files.schema_of_file(path, names) not in {None, *served}
    ]


def _next_run(items: Iterator[_Ready]) -> list[_Ready]:
    """Up to the next batch, so that lone records do not cross from the reading thread one by one."""
    run = []
    for item in items:
        run.append(item)
        if isinstance(item[-1], Prepared) or len(run) >= _PIECES_AT_ONCE:
            break
    return run
