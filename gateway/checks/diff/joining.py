"""Compares two sides that one engine can read. Only counts and samples come back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gateway.checks.diff.columns import Pair
from gateway.checks.diff.report import Kind, SampleRow, TableDiff
from gateway.checks.diff.sides import Queries, Side
from gateway.core.errors import QueryFailedError

_SLICES, _MOST_SLICES = 4, 256


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    key_width: int
    tolerance: float
    samples: int
    queries: Queries

    @property
    def columns(self) -> list[str]:
        return [f"c{index}" for index in range(len(self.pairs))]

    @property
    def key(self) -> list[str]:
        return self.columns[: self.key_width]

    def count(self, side: Side, *, with_keys: bool = True) -> tuple[int, bool]:
        """Its rows, and whether any share a key."""
        key = ", ".join(self.key)
        if not (key and with_keys):
            return self.queries.rows(f"SELECT count(*) FROM ({side.select})", side)[0][0], False
        if side.gateway.engine == "embedded":  # which sorts in less time than it groups; BigQuery sorts on one machine
            sql = f"SELECT count(*), max(n) FROM (SELECT dense_rank() OVER (ORDER BY {key}) AS n FROM ({side.select}))"
        else:
            sql = f"SELECT sum(n)::BIGINT, count(*) FROM (SELECT count(*) AS n FROM ({side.select}) GROUP BY {key})"
        [(rows, keys)] = self.queries.rows(sql, side)
        return rows or 0, (keys or 0) < (rows or 0)

    def repeated_keys(self, select: str) -> str:
        return f"SELECT {', '.join(self.key)} FROM ({select}) GROUP BY ALL HAVING count(*) > 1"

    def note_repeats(self, left: Side, right: Side, found: TableDiff) -> None:
        """Of sides that hold their `repeated_keys`."""
        listed = f"SELECT 'repeated_key' AS kind, * FROM (({left.select}) UNION ({right.select}))"
        (found.repeated_keys,), rows = self._summed_up(
            "WITH", listed, ["count(*)"], ["repeated_key"], self.key, (left, right)
        )
        found.samples += [SampleRow(what, self._named(key), None, None) for what, *key in rows]

    def run(self, left: Side, right: Side, found: TableDiff, *, has_repeats: bool, slices: int = 1) -> None:
        """Adds to `found`. Even a join that spills needs more memory as it grows, so one that runs out is sliced."""
        part = TableDiff(found.table)
        try:
            self._run(left, right, part, has_repeats)
        except QueryFailedError as error:
            hashes = [self._key_hash(side) for side in (0, 1)]
            is_too_large = left.gateway.engine == "embedded" and "Out of Memory" in str(error)
            if not (is_too_large and all(hashes) and slices < _MOST_SLICES):
                raise
        else:
            found.add(part, self.samples)
            return
        for number in range(_SLICES):
            left_slice, right_slice = (
                side.where(f"{hash_} // {slices} % {_SLICES} = {number}")
                for side, hash_ in zip((left, right), hashes, strict=True)
            )
            self.run(left_slice, right_slice, found, has_repeats=has_repeats, slices=slices * _SLICES)

    def _key_hash(self, side: int) -> str | None:
        """The same for a row and its counterpart: equal intervals and nested values can have different texts."""
        columns = list(zip(self.columns, self.pairs, strict=True))[: self.key_width or None]
        texts = [pair.text(side, name, 0) for name, pair in columns if not pair.is_nested and not pair.is_interval]
        return f"hash({', '.join(texts)})" if texts else None

    def _run(self, left: Side, right: Side, found: TableDiff, has_repeats: bool) -> None:
        sources, sides = f"WITH duckbq_l AS ({left.select}), duckbq_r AS ({right.select}),", (left, right)
        names = ["duckbq_l", "duckbq_r"]
        if self.key and has_repeats:  # a join would pair such rows at random, and multiply them
            sources += f" repeated AS ({' UNION '.join(self.repeated_keys(f'FROM {name}') for name in names)}),"
            shared, names = (
                [f"(FROM {name} {how} JOIN repeated ON {self._same_key(name, 'repeated')})" for name in names]
                for how in ("SEMI", "ANTI")
            )
            self._as_multisets(sources, shared, sides, found)
        (self._by_key if self.key else self._as_multisets)(sources, names, sides, found)

    def _by_key(self, sources: str, names: Sequence[str], sides: Sequence[Side], found: TableDiff) -> None:
        values = self.columns[self.key_width :]
        tests = [self._differs(name, pair) for name, pair in zip(values, self.pairs[self.key_width :], strict=True)]
        kind = "CASE WHEN b.here IS NULL THEN 'only_left' WHEN a.here IS NULL THEN 'only_right' ELSE 'changed' END"
        items = [
            *(f"coalesce(a.{name}, b.{name}) AS {name}" for name in self.key),
            *(f"{side}.{name} AS {side}{name}" for side in "ab" for name in values),
            *(f"{test} AS d{name}" for name, test in zip(values, tests, strict=True)),
        ]
        differing = f"""
            SELECT {kind} AS kind, {", ".join(items)}
            FROM (SELECT *, true AS here FROM {names[0]}) a FULL JOIN (SELECT *, true AS here FROM {names[1]}) b
            ON {self._same_key("a", "b")} WHERE {" OR ".join(["a.here IS NULL", "b.here IS NULL", *tests])}
        """
        kinds = ("only_left", "only_right", "changed")
        totals = [
            *(f"count(*) FILTER (kind = '{each}')" for each in kinds),
            *(f"count(*) FILTER (kind = 'changed' AND d{name})" for name in values),
        ]
        counts, rows = self._summed_up(sources, differing, totals, kinds, self.key, sides)
        found.only_left, found.only_right = found.only_left + counts[0], found.only_right + counts[1]
        found.changed = counts[2]
        width, names = len(values), [pair.name for pair in self.pairs]
        found.columns.update({name: n for name, n in zip(names[self.key_width :], counts[3:], strict=True) if n})
        for what, *cells in rows:
            key, rest = cells[: self.key_width], cells[self.key_width :]
            left, right = (self._named([*key, *rest[start : start + width]]) for start in (0, width))
            changed = (
                name for name, differs in zip(names[self.key_width :], rest[2 * width :], strict=True) if differs
            )
            found.samples.append(self._sample(what, left, right, tuple(changed) if what == "changed" else ()))

    def _as_multisets(self, sources: str, names: Sequence[str], sides: Sequence[Side], found: TableDiff) -> None:
        columns = ", ".join(self.columns)
        differing = f"""
            SELECT if(sum(n) > 0, 'only_left', 'only_right') AS kind, {columns}, abs(sum(n))::BIGINT AS copies
            FROM (SELECT *, 1 AS n FROM {names[0]} UNION ALL SELECT *, -1 FROM {names[1]})
            GROUP BY {columns} HAVING sum(n) <> 0
        """
        kinds = ("only_left", "only_right")
        totals = [f"coalesce(sum(copies) FILTER (kind = '{each}'), 0)::BIGINT" for each in kinds]
        (found.only_left, found.only_right), rows = self._summed_up(
            sources, differing, totals, kinds, self.columns, sides
        )
        found.samples += [self._sample(what, self._named(cells), self._named(cells)) for what, *cells, _ in rows]

    def _summed_up(
        self,
        sources: str,
        select: str,
        totals: Sequence[str],
        kinds: Sequence[str],
        order: Sequence[str],
        sides: Sequence[Side],
    ) -> tuple[Sequence[int], list[tuple[Any, ...]]]:
        """The totals of the rows that `select` gives, and the first few of each kind, from one statement."""
        sortable = [name for name, pair in zip(order, self.pairs, strict=False) if not pair.is_nested]
        by = ", ".join(["kind", *sortable])
        firsts = (f"(FROM found WHERE kind = '{kind}' ORDER BY {by} LIMIT {self.samples})" for kind in kinds)
        sql = f"""
            {sources} found AS ({select})
            FROM (SELECT {", ".join(f"{each} AS n{index}" for index, each in enumerate(totals))} FROM found)
            LEFT JOIN ({" UNION ALL ".join(firsts)}) ON true ORDER BY {by}
        """
        rows = self.queries.rows(sql, *sides)
        return rows[0][: len(totals)], [row[len(totals) :] for row in rows if row[len(totals)] is not None]

    def _same_key(self, first: str, second: str) -> str:
        return " AND ".join(f"{first}.{name} IS NOT DISTINCT FROM {second}.{name}" for name in self.key)

    def _differs(self, name: str, pair: Pair) -> str:
        differs = f"a.{name} IS DISTINCT FROM b.{name}"
        if self.tolerance and pair.is_float:
            differs += f" AND NOT coalesce(abs(a.{name} - b.{name}) <= {self.tolerance!r}::DOUBLE, false)"
        return f"({differs})"

    def _named(self, cells: Sequence[Any]) -> dict[str, Any]:
        return {pair.name: cell for pair, cell in zip(self.pairs, cells, strict=False)}

    def _sample(
        self, kind: Kind, left: dict[str, Any], right: dict[str, Any], columns: tuple[str, ...] = ()
    ) -> SampleRow:
        key = dict(list(left.items())[: self.key_width])
        return SampleRow(
            kind, key, None if kind == "only_right" else left, None if kind == "only_left" else right, columns
        )
