"""Makes seeded data from a dictionary: valid, or with known faults."""

from __future__ import annotations

import csv
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from gateway.checks.dictionary.candidate_cells import Inventor
from gateway.checks.dictionary.findings import Reason
from gateway.checks.dictionary.keys import ForeignRule, foreign_rules, key_positions, unique_rules
from gateway.checks.dictionary.loading import DictionarySource, load_dictionary
from gateway.checks.dictionary.model import Schema, as_list
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.rules import WRONG_TYPE, SchemaRules
from gateway.checks.dictionary.values import key_text
from gateway.core.documents import make_folder, replacing
from gateway.core.errors import BadInputError
from gateway.render.progress import progress

_RECORD_TRIES = 200
_REPAIRS = 25
_FIRST_LINE = 2
_Key = tuple[Any, ...]


class Fault(NamedTuple):
    """A finding that checking the generated data must give."""

    schema: str
    line: int
    field: str | None
    reason: Reason


@dataclass(frozen=True)
class Generated:
    files: dict[str, Path]
    records: dict[str, int]
    """Fewer than asked for where a key runs out of values."""
    faults: list[Fault]


def generate_data(
    dictionary: DictionarySource,
    folder: str | os.PathLike[str],
    *,
    rows: int | Mapping[str, int] = 100,
    faults: int = 0,
    seed: int = 0,
) -> Generated:
    """Writes a TSV file for each schema, spoiling `faults` records in each. It replaces no file."""
    schemas, random = load_dictionary(dictionary).schemas, Random(seed)
    files = {schema.name: Path(folder, schema.name.replace("/", "_").replace("\\", "_") + ".tsv") for schema in schemas}
    if taken := next((path for path in files.values() if path.exists()), None):
        raise BadInputError(f"{taken} exists already. Generate into another folder.")
    if len(set(files.values())) < len(files):
        raise BadInputError("Two schemas would share one file name.")
    make_folder(folder)
    foreign = foreign_rules(schemas)
    makers: dict[str, _Maker] = {}
    makers |= {schema.name: _Maker(schema, foreign, makers, random) for schema in schemas}
    with ExitStack() as drafts, progress("Generating") as shown:
        for maker in _parents_first(makers):
            wanted = rows if isinstance(rows, int) else rows.get(maker.name, 0)
            with drafts.enter_context(replacing(files[maker.name])).open("w", encoding="utf-8", newline="") as stream:
                writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
                writer.writerow(maker.rules.by_name)
                for cells in maker.records(wanted, faults):
                    writer.writerow(cells)
                    shown.advance()
    known = sorted({fault for maker in makers.values() for fault in maker.faults})
    return Generated(files, {name: maker.count for name, maker in makers.items()}, known)


def _parents_first(makers: Mapping[str, _Maker]) -> Iterator[_Maker]:
    """In a cycle, one child must come before its parent."""
    waiting = dict(makers)
    while waiting:
        yield waiting.pop(min(waiting, key=lambda name: sum(rule.parent in waiting for rule in makers[name].foreign)))


class _Maker:
    """Invents a record, and repairs it until the rules pass it."""

    def __init__(
        self, schema: Schema, foreign: Sequence[ForeignRule], makers: Mapping[str, _Maker], random: Random
    ) -> None:
        self.name = schema.name
        self.rules = SchemaRules(schema)
        self.foreign = sorted((rule for rule in foreign if rule.schema == self.name), key=lambda r: -len(r.positions))
        self.count = 0
        self.faults: list[Fault] = []
        self._checker = RecordChecker(self.rules)
        self._makers = makers
        self._random = random
        self._first_lines: dict[Any, dict[_Key, int]] = {rule: {} for rule in unique_rules(schema)}
        self._key_positions = key_positions(self.name, [*self._first_lines, *foreign])
        self._inventors = [
            Inventor(
                field, [m for f, m in self.rules.matches if f is field], field.position in self._key_positions, random
            )
            for field in self.rules.fields
        ]
        self._is_done = False
        self._offered: dict[ForeignRule, list[_Key]] = {rule: [] for rule in foreign if rule.parent == self.name}
        self._offers_by_part: dict[tuple[ForeignRule, tuple[int, ...]], dict[_Key, list[_Key]]] = {}
        self._promised: dict[tuple[tuple[int, str], ...], None] = {}
        """Keys that children made before this schema already point at."""

    def records(self, wanted: int, faults: int) -> Iterator[list[str]]:
        promised = list(self._promised)
        spoiled = set(self._random.sample(free := range(len(promised), wanted), min(faults, len(free))))
        previous: list[str] = []
        for row in range(max(wanted, len(promised))):
            if (cells := self._valid(row, dict(promised[row]) if row < len(promised) else {})) is None:
                break
            cells = self._spoiled(cells, previous, row) if row in spoiled else cells
            self._keep(cells, row + _FIRST_LINE)
            yield (previous := cells)
        self._is_done = True

    def _valid(self, row: int, given: dict[int, str]) -> list[str] | None:
        """None once the keys have run out."""
        problem = ""
        for attempt in range(_RECORD_TRIES):
            serial = row + 1 + (self._random.randrange(1000 * (row + 1)) if attempt > _RECORD_TRIES // 2 else 0)
            fixed = self._pointing(given, row, attempt)
            cells = [fixed[at] if at in fixed else each.cell(serial) for at, each in enumerate(self._inventors)]
            for _ in range(_REPAIRS):
                values, verdicts = self._evaluate(cells)
                loose = [at for at in verdicts if at not in fixed]
                if not loose:
                    break
                for at in loose:
                    cells[at] = self._inventors[at].mended(max(verdicts[at], 0), serial)
            if verdicts:
                problem = self.rules.fields[min(verdicts)].name
            elif orphans := self._orphaned(values):
                problem = str(orphans[0].kind.field)
            elif any(cells) and not self._repeats(values) and not any("\n" in c or "\r" in c for c in cells):
                return cells
        if row and not given:
            return None
        raise BadInputError(f"Cannot invent a record of {self.name} that passes the rules on {problem or 'its keys'}.")

    def _pointing(self, given: dict[int, str], row: int, attempt: int) -> dict[int, str]:
        """Adds the cells of the foreign keys. Later attempts leave some blank, which a rule may demand."""
        fixed = dict(given)
        for rule in self.foreign:
            parent, random = self._makers[rule.parent], self._random
            known = tuple(index for index, at in enumerate(rule.positions) if fixed.get(at))
            key: Sequence[str | None] = [None] * len(rule.positions)
            if attempt < 2 or random.random() < 0.7:
                if not parent._is_done:
                    key = [parent._inventors[at].cell(row + 1) for at in rule.parent_positions]
                elif offers := parent._offers(rule, known, tuple(fixed[rule.positions[index]] for index in known)):
                    # Taking each parent in turn keeps a unique foreign key unique.
                    key = offers[row % len(offers)] if attempt % 2 else random.choice(offers)
            fixed = {at: part or "" for at, part in zip(rule.positions, key, strict=True)} | fixed
        return fixed

    def _offers(self, rule: ForeignRule, known: tuple[int, ...], parts: _Key) -> list[_Key]:
        """This schema's keys that have those parts."""
        if (rule, known) not in self._offers_by_part:
            grouped = self._offers_by_part[rule, known] = defaultdict(list)
            for key in self._offered[rule]:
                grouped[tuple(key[index] for index in known)].append(key)
        return self._offers_by_part[rule, known].get(parts, [])

    def _orphaned(self, values: list[Any]) -> list[ForeignRule]:
        return [
            rule
            for rule in self.foreign
            if (parent := self._makers[rule.parent])._is_done
            and any(not parent._offers(rule, tuple(key), tuple(key.values())) for key in _given_parts(rule, values))
        ]

    def _repeats(self, values: list[Any]) -> bool:
        return any(_key(rule.positions, values) in lines for rule, lines in self._first_lines.items())

    def _keep(self, cells: list[str], line: int) -> None:
        values, _ = self._evaluate(cells)
        self.count += 1
        for rule, lines in self._first_lines.items():
            key = _key(rule.positions, values)
            if (any(key) or rule.kind.reason is Reason.INVALID_BY_UNIQUE_KEY) and lines.setdefault(key, line) != line:
                self.faults += [
                    Fault(self.name, each, rule.kind.field, rule.kind.reason) for each in (lines[key], line)
                ]
        for rule, offered in self._offered.items():
            offered.append(_key(rule.parent_positions, values))
        for rule in self.foreign:
            if not (parent := self._makers[rule.parent])._is_done:
                for parts in _given_parts(rule, values):
                    parent._promised[tuple((rule.parent_positions[at], part) for at, part in parts.items())] = None

    def _spoiled(self, cells: list[str], previous: list[str], row: int) -> list[str]:
        """With one change, of those that break just the rule that they aim at. Unchanged if there is none."""
        changes: list[Any] = []
        for at, inventor in enumerate(self._inventors):
            if at not in self._key_positions:
                changes += [(WRONG_TYPE, {at: text}) for text in as_list(inventor.mistyped())]
                changes += [(1, {at: inventor.breaking(check, row)}) for check in self.rules.fields[at].checks]
        changes += [(0, {at: previous[at] for at in rule.positions}) for rule in self._first_lines if previous]
        for rule in self.foreign:
            if (parent := self._makers[rule.parent])._is_done:
                unused = parent._inventors[rule.parent_positions[-1]].cell(parent.count * 1001 + row + 1)
                changes += [(0, {rule.positions[-1]: unused})]
        for aim, change in self._random.sample(changes, len(changes)):
            changed = [change.get(at, cell) for at, cell in enumerate(cells)]
            values, verdicts = self._evaluate(changed)
            failed, orphaned = {at: min(v, 1) for at, v in verdicts.items()}, self._orphaned(values)
            if (
                any(changed)
                and failed == dict.fromkeys(change if aim else (), aim)
                and (aim or orphaned or self._repeats(values))
            ):
                reason = Reason.INVALID_VALUE_TYPE if aim == WRONG_TYPE else Reason.INVALID_BY_RESTRICTION
                found = [(self.rules.fields[at].name, reason) for at in failed]
                found += [(str(rule.kind.field), rule.kind.reason) for rule in orphaned]
                self.faults += [Fault(self.name, row + _FIRST_LINE, *each) for each in found]
                return changed
        return cells

    def _evaluate(self, cells: list[str]) -> tuple[list[Any], dict[int, int]]:
        return self._checker.evaluate(dict(zip(self.rules.by_name, cells, strict=True)))


def _key(positions: Sequence[int], values: list[Any]) -> _Key:
    return tuple(
        tuple(map(key_text, values[at])) or None if isinstance(values[at], list) else key_text(values[at])
        for at in positions
    )


def _given_parts(rule: ForeignRule, values: list[Any]) -> list[dict[int, str]]:
    """Each key that a record points at, as its parts by index. An array gives one for each item."""
    keys: list[dict[int, str]] = [{}]
    for index, part in enumerate(_key(rule.positions, values)):
        if part:
            keys = [key | {index: item} for key in keys for item in (part if isinstance(part, tuple) else [part])]
    return [key for key in keys if key]
