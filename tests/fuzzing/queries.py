"""A seeded generator of typed queries over the parity fixtures: expressions, joins, windows and subqueries."""

import random
import re
from dataclasses import dataclass
from itertools import count

from tests.fuzzing import grammar
from tests.fuzzing.grammar import TYPES
from tests.fuzzing.tables import TIEBREAKS

_SLOT = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_TIEBREAK = re.compile("«(.*?)»")
_FEW_ROWS = {"fills": "id % 3 = 0", "quotes": "seq % 4 = 3", "days": "day < '2026-02-04'"}


@dataclass
class Source:
    sql: str
    columns: list[tuple[str, str]]
    """Each column as it is written, and its type."""
    key: str
    """Text that differs on every row, so that an order can be made total."""
    tiebreak: str = ""
    """Of a table that has one."""


def with_ties(sql):
    """For an engine that has been told the tiebreaks."""
    return _TIEBREAK.sub("", sql)


def without_ties(sql):
    """For plain DuckDB, with the tiebreaks written out."""
    return _TIEBREAK.sub(r"\1", sql)


class Generator:
    def __init__(self, seed, *, leaves_ties=False):
        """With `leaves_ties`, a query is for `with_ties` and `without_ties` to finish."""
        self.leaves_ties = leaves_ties
        self.is_ordered = False
        self.random = random.Random(seed)
        self._aliases = count(1)

    def query(self):
        if self.leaves_ties and self._chance(0.15):
            self.is_ordered, source = True, self._table()
            items = ", ".join(self.expression(self._pick(TYPES), source.columns, 1) for _ in range(2))
            return f"SELECT {items} FROM {source.sql} ORDER BY {self._order(source, total=True)}{self._pick(['', ' LIMIT 4'])}"
        sql, types = self._select(self.random.choice([0, 1, 1, 2]), outermost=True)
        if self._chance(0.3) and "rough" not in types:
            places = [f"{place}{self._pick(grammar.DIRECTIONS)}" for place in range(1, len(types) + 1)]
            self.random.shuffle(places)
            self.is_ordered = True
            sql += f" ORDER BY {', '.join(places)}{self._pick(['', ' LIMIT 7', ' LIMIT 5 OFFSET 2'])}"
        return sql

    def _chance(self, probability):
        return self.random.random() < probability

    def _pick(self, options):
        return self.random.choice(options)

    def _alias(self):
        return f"r{next(self._aliases)}"

    def expression(self, type_, columns, depth=None):
        depth = self._pick([0, 1, 1, 2, 3]) if depth is None else depth
        if type_ == "rough":
            return self._fill(self._pick(grammar.EXPRESSIONS[type_]), columns, depth)
        matching = [name for name, kind in columns if kind == type_]
        if depth <= 0:
            return self._pick(matching if matching and self._chance(0.8) else grammar.LITERALS[type_])
        if self._chance(0.2):
            return self._fill(self._pick(grammar.ANY_TYPE), columns, depth - 1, type_)
        return self._fill(self._pick(grammar.EXPRESSIONS[type_]), columns, depth - 1)

    def _fill(self, template, columns, depth, same=None, **given):
        same = same or self._pick(columns)[1]

        def slot(match):
            if not (name := match[1]):
                return match[0][0]
            return given.get(name) or self.expression(same if name == "T" else name, columns, depth - self._chance(0.4))

        return _SLOT.sub(slot, template)

    def _varying(self, columns, type_=None):
        """An expression that reads a column, for a key."""
        name, kind = self._pick([column for column in columns if column[1] == type_] or columns)
        return (name if self._chance(0.6) else f"coalesce({name}, {self.expression(kind, columns, 1)})"), kind

    def _order(self, source, *, total):
        is_declared = total and self.leaves_ties and bool(source.tiebreak)
        keys = [self._varying(source.columns)[0] for _ in range(self._pick([1, 1, 2]))] + [source.key] * (
            total and not is_declared
        )
        return ", ".join(key + self._pick(grammar.DIRECTIONS) for key in keys) + f"«, {source.tiebreak}»" * is_declared

    def _table(self, *, few=False):
        name, alias = self._pick(list(grammar.TABLES)), self._alias()
        sql = f"(FROM {name} WHERE {_FEW_ROWS[name]})" if few and name in _FEW_ROWS else name
        columns = [
            (each.replace("@", f"{alias}.") if "@" in each else f"{alias}.{each}", kind)
            for each, kind in grammar.TABLES[name].items()
        ]
        key = re.sub(r"\b([a-z]+)\b", rf"{alias}.\1", grammar.KEYS[name])
        if name == "ladders" and self._chance(0.3):
            sql = "(SELECT *, unnest(levels) AS level, generate_subscripts(levels, 1) AS place FROM ladders)"
            return Source(
                f"{sql} {alias}", [*columns, (f"{alias}.level", "int")], f"({alias}.id * 10 + {alias}.place)::VARCHAR"
            )
        tiebreak = ", ".join(f"{alias}.{column}" for column in TIEBREAKS.get(name, ()))
        return Source(f"{sql} {alias}", columns, f"coalesce(({key})::VARCHAR, '?')", tiebreak)

    def _derived(self, depth, outer=()):
        sql, types = self._select(depth, outer=outer)
        alias, names = self._alias(), [f"c{index}" for index in range(len(types))]
        listed = ", ".join(names)
        if self._chance(0.2):
            sql = f"SELECT * FROM ({sql}) t({listed}) ORDER BY ALL LIMIT 9"
        elif self._chance(0.15) and not outer:
            sql = f"WITH w({listed}) AS ({sql}) SELECT * FROM w WHERE c0 IS NULL UNION ALL SELECT * FROM w"
        # Rows that are equal in every column can swap places unnoticed, so any numbering of them is a key.
        numbered = f"SELECT *, row_number() OVER (ORDER BY {listed})::VARCHAR AS k FROM ({sql}) t({listed})"
        return Source(
            f"({numbered}) {alias}", [(f"{alias}.{n}", t) for n, t in zip(names, types, strict=True)], f"{alias}.k"
        )

    def _link(self, left, right, operators=("=", "=", "=", "IS NOT DISTINCT FROM", "<", ">=")):
        pairs = [(a, b) for a, kind in left for b, other in right if kind == other]
        return "{} {operator} {}".format(*self._pick(pairs), operator=self._pick(operators)) if pairs else "true"

    def _source(self, depth):
        def side(few):
            return self._derived(depth - 1) if depth and self._chance(0.4) else self._table(few=few)

        if not depth or self._chance(0.45):
            return side(few=False)
        left, right = side(few=True), side(few=True)
        both = left.columns + right.columns
        key = f"coalesce({left.key}, '-') || '/' || coalesce({right.key}, '-')"
        kind = self._pick(["", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "ASOF", "LATERAL"])
        if kind == "ASOF":
            alias = self._alias()
            quotes = [(f"{alias}.{column}", type_) for column, type_ in grammar.TABLES["quotes"].items()]
            moment = f"coalesce({self._varying(left.columns, 'moment')[0]}, NULL)"
            if any(type_ == "moment" for _, type_ in left.columns):
                equal = self._link(left.columns, quotes[2:3], ["="]) if self._chance(0.7) else "true"
                on = f"{moment} {self._pick(['>=', '>', '<=', '<'])} {alias}.ts AND {equal}".removesuffix(" AND true")
                return Source(
                    f"{left.sql} ASOF {self._pick(['', 'LEFT'])} JOIN quotes {alias} ON {on}",
                    left.columns + quotes,
                    left.key,
                )
            kind = "LEFT"
        if kind == "LATERAL":
            right = self._derived(0, left.columns)
            key = f"{left.key} || '/' || coalesce({right.key}, '-')"
            return Source(
                f"{left.sql} {self._pick(['', 'LEFT'])} JOIN LATERAL {right.sql} ON true",
                left.columns + right.columns,
                key,
            )
        on = self._link(left.columns, right.columns)
        if self._chance(0.4):
            on += f" {self._pick(['AND', 'AND', 'OR'])} {self.expression('bool', both, 1)}"
        sql = f"{left.sql} {kind} JOIN {right.sql} ON {on}"
        return Source(sql, left.columns, left.key) if kind in ("SEMI", "ANTI") else Source(sql, both, key)

    def _aggregate(self, type_, source, *, ordered=True):
        tables = [grammar.AGGREGATES, *[grammar.ORDERED_AGGREGATES] * ordered]
        options = [each for table in tables for each in table.get(type_, []) + table["any"] * (type_ != "rough")]
        same = None if "{T}" in (template := self._pick(options)) and template.startswith("count") else type_
        given = {"order": self._order(source, total=True), "key": source.key}
        call = self._fill(template, source.columns, self._pick([0, 0, 1]), None if same == "rough" else same, **given)
        return call + (f" FILTER ({self.expression('bool', source.columns, 1)})" if self._chance(0.2) else "")

    def _window(self, type_, source):
        partition = f"PARTITION BY {self._varying(source.columns)[0]} " if self._chance(0.7) else ""
        total, tied = (f"{partition}ORDER BY {self._order(source, total=flag)}" for flag in (True, False))
        frame = f"BETWEEN {self._pick(grammar.STARTS)} AND {self._pick(grammar.ENDS)}"
        if type_ == "int" and self._chance(0.3):
            ranks = self._chance(0.5)
            return f"{self._pick(grammar.RANKINGS if ranks else grammar.NUMBERINGS)} OVER ({tied if ranks else total})"
        if type_ != "rough" and self._chance(0.4):
            shifts = self._chance(0.5)
            call = self._fill(self._pick(grammar.SHIFTS if shifts else grammar.NAVIGATIONS), source.columns, 0, type_)
            return f"{call} OVER ({total}{'' if shifts else f' ROWS {frame}'})"
        number, kind = self._varying(source.columns, self._pick(["int", "decimal"]))
        overs = [partition, tied, f"{total} ROWS {frame}", f"{tied} GROUPS {frame}"]
        if kind in ("int", "decimal"):
            overs.append(f"{partition}ORDER BY {number}{self._pick(grammar.DIRECTIONS)} RANGE {frame}")
        moment, kind = self._varying(source.columns, self._pick(["moment", "date"]))
        if kind in ("moment", "date"):
            spans = re.sub(r"\d", lambda _: self._pick(grammar.SPANS), frame)
            overs.append(f"{partition}ORDER BY {moment}{self._pick(grammar.DIRECTIONS)} RANGE {spans}")
        over = self._pick(overs)
        if "BETWEEN" in over and self._chance(0.2):
            excluded = self._pick(["CURRENT ROW", "GROUP", "TIES"])
            # The yardstick settles ties with more sort keys, which would also change who the peers are.
            over += f" EXCLUDE {'CURRENT ROW' if with_ties(over) != without_ties(over) else excluded}"
        return f"{self._aggregate(type_, source, ordered=False)} OVER ({over})"

    def _subquery(self, type_, outer):
        inner = self._table(few=True)
        where = self._link(inner.columns, outer) if self._chance(0.7) else self.expression("bool", inner.columns, 1)
        body = f"FROM {inner.sql} WHERE {where}"
        if type_ == "bool" and self._chance(0.8):
            needle, kind = self._varying(outer)
            operator = self._pick(["IN", "NOT IN", "IN", "> ANY", "<= ALL", "<> ALL"])
            if self._chance(0.35):
                return f"({self._pick(['', 'NOT '])}EXISTS (SELECT 1 {body}))"
            return f"({needle} {operator} (SELECT {self.expression(kind, inner.columns, 0)} {body}))"
        if type_ != "rough" and self._chance(0.3):
            return f"(SELECT {self.expression(type_, inner.columns, 1)} {body} ORDER BY {self._order(inner, total=True)} LIMIT 1)"
        return f"(SELECT {self._aggregate(type_, inner)} {body})"

    def _where(self, source, depth, outer):
        conditions = [self.expression("bool", source.columns, self._pick([1, 2]))] * self._chance(0.5)
        conditions += [self._subquery("bool", source.columns)] if depth and self._chance(0.25) else []
        conditions += [self._link(source.columns, outer)] if outer else []
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    def _select(self, depth, types=None, *, outer=(), outermost=False):
        if depth and types is None and self._chance(0.12):
            types = [self._pick(TYPES) for _ in range(self._pick([1, 2]))]
            operator = self._pick(["UNION", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL"])
            return f" {operator} ".join(f"({self._select(depth - 1, types)[0]})" for _ in range(2)), types
        source = self._table(few=True) if outer else self._source(depth)
        own = [kind for _, kind in source.columns]
        types = types or [
            self._pick(TYPES + own * 2 + ["rough"] * 2 * outermost) for _ in range(self._pick([1, 2, 3, 4]))
        ]
        rest = f"FROM {source.sql}{self._where(source, depth, outer)}"
        shape = self._pick(["plain", "plain", "grouped", "windowed"])
        if shape == "grouped":
            return self._grouped(source, types, rest), types

        def item(type_):
            if shape == "windowed" and self._chance(0.6):
                return self._window(type_, source)
            return (
                self._subquery(type_, source.columns)
                if depth and self._chance(0.15)
                else self.expression(type_, source.columns)
            )

        qualify = f" QUALIFY {self._window('int', source)} > 1" if shape == "windowed" and self._chance(0.25) else ""
        distinct = "DISTINCT " if "rough" not in types and self._chance(0.12) else ""
        return f"SELECT {distinct}{', '.join(map(item, types))} {rest}{qualify}", types

    def _grouped(self, source, types, rest):
        keys = [self._varying(source.columns) for _ in range(self._pick([0, 1, 1, 2]))]

        def item(type_):
            if self._chance(0.3) and (usable := [key for key, kind in keys if kind == type_]):
                return self._pick(usable)
            call = self._aggregate(type_, source)
            return self.expression(type_, [(call, type_), *keys], 1) if type_ != "rough" and self._chance(0.3) else call

        listed = ", ".join(key for key, _ in keys)
        group = f" GROUP BY {self._pick([listed, listed, listed, f'ROLLUP ({listed})'])}" if keys else ""
        having = f" HAVING {self._aggregate('int', source)} > 1" if self._chance(0.25) else ""
        return f"SELECT {', '.join(map(item, types))} {rest}{group}{having}"
