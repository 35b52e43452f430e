"""One run of validation: takes records and batches, keeps their keys, and settles the rules across records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa

import gateway
from gateway.checks.dictionary.batches import Batch, BatchChecker, Prepared
from gateway.checks.dictionary.findings import Finding, Tally
from gateway.checks.dictionary.key_index import KeyIndex, key_schema
from gateway.checks.dictionary.keys import KeyRelations, KeyRule, key_positions
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.rules import SchemaRules
from gateway.checks.dictionary.values import key_text, key_writer
from gateway.core.errors import BadInputError

MEMORY_LIMIT = "160MB"
"""DuckDB's share of the memory. Past it, grouping and sorting spill to disk."""


class Validation:
    def __init__(
        self, schemas: Sequence[Schema], key_rules: Sequence[KeyRule], check_fields: bool, engine: str | None
    ) -> None:
        self.places = Places()
        self.checkers = {schema.name: RecordChecker(SchemaRules(schema)) for schema in schemas}
        self.key_positions = {schema.name: key_positions(schema.name, key_rules) for schema in schemas}
        self.index = KeyIndex({s.name: key_schema(s.fields, self.key_positions[s.name]) for s in schemas})
        self._key_writers = {
            s.name: [(at, key_writer(s.fields[at])) for at in self.key_positions[s.name]] for s in schemas
        }
        self._key_rules = key_rules
        self._check_fields = check_fields
        self._engine_name = engine or "embedded"
        self._batch_checkers = {
            name: BatchChecker(checker, self.key_positions[name], check_fields)
            for name, checker in self.checkers.items()
        }

    @cached_property
    def engine(self) -> gateway.Gateway:
        return gateway.connect({}, engine=self._engine_name, memory_limit=MEMORY_LIMIT, time_zone="UTC", warm=False)

    def add_record(
        self, schema: str, record: Mapping[str, Any], place: int, name: str | None, tally: Tally
    ) -> list[Finding]:
        checker = self.checkers[schema]
        try:
            values, failed = checker.evaluate(record)
            found = checker.findings(record, failed) if self._check_fields else []
            if writers := self._key_writers[schema]:
                row: list[Any] = [place, key_text(name)]
                for position, write in writers:
                    row.append(write(values[position]))
                self.index.add_row(schema, row)
        except UnicodeEncodeError as error:
            raise BadInputError(f"A record of {schema} holds broken Unicode: {error.object[:80]!a}.") from None
        tally.records[schema] += 1
        if found:
            tally.add([self.places.locate(finding, place, name) for finding in found])
        return found

    def prepare(self, schema: str, batch: Batch) -> Prepared:
        return self._batch_checkers[schema].prepare(batch)

    def add_batch(self, schema: str, prepared: Prepared, tally: Tally) -> None:
        if not len(prepared.batch.cells):
            return
        keys = self._batch_checkers[schema].run(prepared, self.engine, self.places, tally)
        tally.records[schema] += len(keys)
        if self.key_positions[schema]:
            self.index.add(schema, keys)

    def indexed_keys(self) -> AbstractContextManager[KeyRelations]:
        """The keys as they are at this call."""
        return self._staged(self.index.contents())

    @contextmanager
    def _staged(self, contents: Mapping[str, pa.Table | gateway.File]) -> Iterator[KeyRelations]:
        with ExitStack() as stack:
            names = {schema: f"keys_{number}" for number, schema in enumerate(contents)}
            tables = {
                names[schema]: stack.enter_context(self.engine.writer.stage(contents[schema])) for schema in names
            }

            def rows(sql: str) -> Iterator[tuple[Any, ...]]:
                return stack.enter_context(self.engine.query_own(sql, tables)).rows()

            is_small = all(isinstance(each, pa.Table) for each in contents.values())
            yield KeyRelations(names, rows, self.places, is_small and self._engine_name == "embedded")

    def rules_for(self, relations: KeyRelations) -> list[KeyRule]:
        return [rule for rule in self._key_rules if rule.schema in relations.sql]

    def settle(self, relations: KeyRelations, tally: Tally) -> None:
        """Adds the findings of the rules across records to the tally."""
        for rule in self.rules_for(relations):
            if tally.limit is None:
                tally.add(rule.findings(relations))
            else:
                count, samples = rule.sample(relations, tally.limit)
                tally.kinds[rule.kind] += count
                for finding in samples:
                    tally.show(finding)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.close()
        self.index.close()
