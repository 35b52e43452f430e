"""Generated queries on partitioned tables, whose bounds must lose no row: python -m tests.fuzzing.bounds [COUNT] [SEED].

Rows lie at the edges of days and around clock changes, with long gaps between them. A filter's constants are values
that its expression really has, so that it cuts exactly at a row.
"""

import datetime as dt
import random
import sys
from collections import Counter
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa

import gateway

ZONES = ["UTC", "America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Sao_Paulo", "Asia/Kathmandu"]
DAYS = """2018-02-17 2018-02-18 2018-11-04 2024-02-29 2024-12-30 2024-12-31 2025-01-01 2025-01-31 2025-03-08 2025-03-09
2025-03-30 2025-03-31 2025-04-05 2025-04-06 2025-10-04 2025-10-26 2025-11-01 2025-11-02 2025-11-03""".split()  # noqa: SIM905
PARTITIONS = {"trades": "t", "quotes": "t", "bars": "t", "logs": "t", "wire": "t"}
KINDS = {"trades": "TIMESTAMPTZ", "quotes": "TIMESTAMPTZ", "bars": "DATE", "logs": "TIMESTAMP", "wire": "BIGINT"}
SOME = {kind: "0" if kind == "BIGINT" else f"{kind} '2025-01-01'" for kind in KINDS.values()}
MOMENTS = ("TIMESTAMPTZ", "TIMESTAMP", "DATE")
GAPS = ["1 MICROSECOND", "1 SECOND", "30 MINUTE", "1 HOUR", "23 HOUR", "24 HOUR", "1 DAY", "2 DAY", "7 DAY", "1 MONTH"]
PARTS = ["millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"]
FORMATS = ["%Y-%m-%d", "%Y%m%d", "%Y-%m", "%Y", "%Y-%m-%d %H:%M", "%Y/%m/%d %a", "%Y-%d-%m", "%d/%m/%Y", "d%Y-%m-%-d"]
FORMATS += ["%m", "%d", "%Y%j", "%Y-%W", "%Y-%U", "%G-W%V", "%Y-%V"]


def moments(chance, count, days=DAYS):
    found = set()
    while len(found) < count:
        midnight = dt.datetime.fromisoformat(chance.choice(days)).replace(tzinfo=ZoneInfo(chance.choice(ZONES)))
        hours = dt.timedelta(hours=chance.choice([0, 0, 0, 0.5, 1, 1.5, 2, 2.5, 3, 12, 23, 23.5, 24]))
        nudge = dt.timedelta(microseconds=chance.choice([0, 0, 0, -1, 1, -500, 999_999]))
        found.add(midnight.astimezone(dt.UTC) + hours + nudge)
    return sorted(found)


def tables_of(instants, chance):
    """Each has a key `k`, a partition column `t` and a row number `v`. No two quotes have one time."""

    def table(times, type_):
        times = [*times, None]
        keys = [chance.choice(["a", "a", "a", "b", "b", "c", None]) for _ in times]
        return pa.table({"k": keys, "t": pa.array(times, type_), "v": range(len(times))})

    trades, quotes, bars, logs, wire = (instants() for _ in range(5))
    epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
    return {
        "trades": table(trades, pa.timestamp("us", "UTC")),
        "quotes": table(sorted({*quotes, *trades[::5]}), pa.timestamp("us", "UTC")),
        "bars": table(sorted({each.date() for each in bars}), pa.date32()),
        "logs": table([each.replace(tzinfo=None) for each in logs], pa.timestamp("us")),
        "wire": table([(each - epoch) // dt.timedelta(microseconds=1) for each in wire], pa.int64()),
    }


def local_duckdb(tables, zone):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.execute(f"SET TimeZone = '{zone}'")
    for name, rows in tables.items():
        connection.from_arrow(rows).create(name)
    # Its optimizer rewrites comparisons of truncated times by rules of its own.
    connection.execute("PRAGMA disable_optimizer")
    return connection


def step(chance, x, kind):
    """A function of `x`, and its type."""
    pick = chance.choice
    gap, part, zone, sign = f"INTERVAL {pick(GAPS)}", pick(PARTS), pick(ZONES), pick("+-")
    clock = "TIMESTAMP" if kind == "DATE" else kind
    size = pick([7, 1000, 3_600_000_000, 86_400_000_000])
    if kind == "BIGINT":
        options = [
            *[(f"({x} // {size})", kind), (f"({x} {sign} {size})", kind), (f"({x} - {x} % {size})", kind)],
            *[(f"({size} - {x})", kind), (f"({x} // -{size})", kind), (f"abs({x} - {size})", kind)],
            *[(f"({x} / {size})", "DOUBLE"), (f"({x} / {size})::BIGINT", kind), (f"({x} % {size})", kind)],
            *[(f"make_timestamp({x})", "TIMESTAMP"), (f"to_timestamp({x} / 1e6)", "TIMESTAMPTZ")] * 2,
            (f"epoch_ms({x} // 1000)", "TIMESTAMP"),
            (f"({x} * 0.001)::BIGINT", kind),
            (f"({x} * (v % 3 - 1))", kind),
        ]
    elif kind == "DOUBLE":
        rounding = pick(["floor", "ceil", "round", "trunc"])
        options = [
            (f"{rounding}({x} / 60)", kind),
            (f"({x} * -3)", kind),
            (f"round({x}, 1)", kind),
            (f"({x} - 0.5)", kind),
            (f"{x}::BIGINT", "BIGINT"),
        ]
    elif kind == "VARCHAR":
        options = [
            (f"left({x}, {pick([4, 7, 9, 10, 13])})", kind),
            (f"substr({x}, {pick([1, 1, 2])}, 7)", kind),
            (f"({x})[{pick(['', 1, 2])}:10]", kind),
        ]
    else:
        fixed = f"{kind} '{pick(DAYS)}'"
        ends = pick([f"{x}, {fixed}", f"{fixed}, {x}"])
        extra = pick(["", "", ", INTERVAL 6 HOUR", f", {fixed}", *[f", '{zone}'"] * (kind == "TIMESTAMPTZ")])
        field = pick(["year", "month", "day", "quarter", "week", "isoyear", "yearweek", "dayofyear", "hour", "isodow"])
        options = [
            *[(f"{x}::{target}", target) for target in (*MOMENTS, "DATE", "VARCHAR")],
            *[(f"date_trunc('{part}', {x})", clock), (f"({x} {sign} {gap})", clock)] * 3,
            *[(f"time_bucket(INTERVAL {pick(GAPS[1:])}, {x}{extra})", kind)] * 3,
            *[(f"({x}::{clock} AT TIME ZONE '{zone}')", "TIMESTAMPTZ" if clock == "TIMESTAMP" else "TIMESTAMP")] * 2,
            *[(f"strftime({x}, '{pick(FORMATS)}')", "VARCHAR"), (f"{field}({x})", "BIGINT")] * 2,
            *[(f"{pick(['date_diff', 'date_sub'])}('{pick(PARTS[1:])}', {ends})", "BIGINT")] * 2,
            (f"({x} {sign} INTERVAL '{pick(['1 month 1 day', '1 month -1 hour', '1 day 1 hour', '-1 year'])}')", clock),
            (f"({x} {sign} {pick(['to_days', 'to_months', 'to_hours'])}((v % 3)::INTEGER))", clock),
            (f"strftime({x}, '%Y%m%d')::BIGINT", "BIGINT"),
            (f"strftime('%Y-%m-%d', {x})", "VARCHAR"),
            (f"(year({x}) * 100 + {pick(['month', 'week'])}({x}))", "BIGINT"),
            (f"make_date(year({x}), month({x}), 1)", "DATE"),
            (f"{pick(['epoch_ms', 'epoch_us'])}({x})", "BIGINT"),
            (f"epoch({x})", "DOUBLE"),
            (f"epoch({x}::{clock} - {fixed}::{clock})", "DOUBLE"),
            (f"last_day({x})", "DATE"),
            (f"strftime({x}, '{pick(['%Y-%m-%d', '%Y-%m-01'])}')::DATE", "DATE"),
            (f"({x}::DATE - {pick([f'dayofweek({x})', f'(hour({x}) > 12)'])}::INTEGER)", "DATE"),
            (f"time_bucket(to_hours((v % 3 + 1)::INTEGER), {x}::TIMESTAMP)", "TIMESTAMP"),
            (f"({x}::DATE {sign} {pick([1, 30])})", "DATE"),
            (f"{pick(['coalesce', 'greatest', 'least', 'nullif'])}({ends})", kind),
            (f"CASE WHEN k = 'a' THEN {x} ELSE {fixed} END", kind),
            (f"TRY_CAST({x} AS DATE)", "DATE"),
        ]
    return pick(options)


def expression(chance, x, kind, most=2):
    for _ in range(chance.randint(0, most)):
        x, kind = step(chance, x, kind)
    return x, kind


def condition(chance, duck, source, column, kind):
    """A test of the column, with constants from the rows of `source`."""
    pick = chance.choice
    x, type_ = expression(chance, column, kind, 3)
    if kind in MOMENTS and chance.random() < 0.12:
        fields = pick([("year", "month"), ("year", "month", "day"), ("isoyear", "week"), ("year", "quarter")])
        x, type_ = "(" + ", ".join(f"{field}({column})" for field in fields) + ")", None
    listed = duck.execute(
        f"SELECT DISTINCT ({x})::VARCHAR FROM {source} WHERE {column} IS NOT NULL AND ({x}) IS NOT NULL ORDER BY 1"
    )
    texts = [text for (text,) in listed.fetchall()]
    if not texts:
        return f"{column} IS NULL"
    at = chance.randrange(len(texts))
    chosen = texts[at], texts[min(at + chance.randint(0, 6), len(texts) - 1)], pick(texts)
    a, b, c = (f"'{text}'::{type_}" if type_ else text for text in chosen)
    tests = [f"{x} = {a}", f"{x} {pick(['<', '<=', '>', '>=', '!='])} {a}", f"{x} BETWEEN {a} AND {b}"] * 2
    tests += [f"{x} IN ({a}, {b}, {c})", f"({x} >= {a} AND {x} < {b})", f"{a} {pick(['<', '>='])} {x}"]
    if type_:
        tests += [f"{x} IS NOT DISTINCT FROM {a}", f"{x} IN [{a}, {c}]", f"{x} IN ({a}, NULL)"]
    if type_ == "VARCHAR":
        tests += [f"{x} {pick(['LIKE', 'ILIKE'])} '{chosen[0][: chance.randint(3, 12)]}%'"] * 3
    test = pick(tests)
    wrappers = [f"NOT ({test})", f"({test} OR {column} IS NULL)", f"({test} OR k = 'c')", f"({test}) IS NOT TRUE"]
    return pick([test] * 12 + wrappers)


class Rows(NamedTuple):
    """A query with the columns k, t, u and v."""

    sql: str
    t: str
    u: str


class Generator:
    def __init__(self, seed, duck):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.duck = duck

    def query(self):
        return self.filtered(self.rows(self.pick([1, 1, 2, 2, 3]))).sql

    def rows(self, depth):
        if not depth:
            return self.pick([self.table] * 5 + [self.listed])()
        shapes = [self.grouped, self.windowed, self.combined, self.limited, self.twice, self.mapped, self.filtered]
        shapes += [self.joined, self.joined, self.joined, self.asof, self.asof, self.correlated, self.correlated]
        below = self.rows(depth - 1)
        return self.pick(shapes)(self.filtered(below) if self.chance.random() < 0.3 else below)

    def table(self, names=tuple(KINDS)):
        name = self.pick(names)
        return Rows(f"SELECT k, t, t AS u, v FROM {name}", KINDS[name], KINDS[name])

    def listed(self):
        kind, pick = self.pick(MOMENTS), self.pick
        first = f"{kind} '{pick(DAYS)}'"
        rows = [f"('{pick('ab')}', {kind} '{pick(DAYS)}', {kind} '{pick(DAYS)}', {v})" for v in range(pick([1, 2, 5]))]
        series = f"generate_series({first}, {first} + INTERVAL 3 DAY, INTERVAL {pick(['1 DAY', '12 HOUR'])})"
        sql = pick(
            [
                f"SELECT * FROM (VALUES {', '.join(rows)}) AS x(k, t, u, v)",
                f"SELECT * FROM (VALUES {', '.join(rows)}, ('a', NULL, NULL, 9)) AS x(k, t, u, v)",
                f"SELECT 'a' AS k, g::{kind} AS t, g::{kind} AS u, 1 AS v FROM {series} AS x(g)",
                f"SELECT k, (d || ' 01:30')::{kind} AS t, d::{kind} AS u, 1 AS v FROM (VALUES ('a', '{pick(DAYS)}')) x(k, d)",
                f"SELECT 'a' AS k, unnest(['{pick(DAYS)}', '{pick(DAYS)}'])::{kind} AS t, {first} AS u, 1 AS v",
            ]
        )
        return Rows(sql, kind, kind)

    def filtered(self, rows):
        def test():
            column = self.pick("ttu")
            return condition(self.chance, self.duck, f"({rows.sql})", column, getattr(rows, column))

        tests = f" {self.pick(['AND', 'OR'])} ".join(test() for _ in range(self.pick([1, 1, 1, 2])))
        return rows._replace(sql=f"SELECT * FROM ({rows.sql}) WHERE {tests}")

    def moment(self, x, kind):
        """A function of `x` that is a moment or a count of microseconds again."""
        while True:
            found, type_ = expression(self.chance, x, kind, 1)
            if (type_ in MOMENTS or found == x) and "v %" not in found and "k =" not in found:
                return found, type_

    def mapped(self, rows):
        x, kind = self.moment("t", rows.t)
        return Rows(f"SELECT k, {x} AS t, u, v FROM ({rows.sql})", kind, rows.u)

    def grouped(self, rows):
        rows, extreme = self.mapped(rows), self.pick(["min", "max"])
        keys = self.pick(["k, t", "k, t", "ROLLUP (k, t)", "ROLLUP (t, k)", "GROUPING SETS ((k), (t))"])
        sql = self.pick(
            [
                *[f"SELECT k, t, {extreme}(u) AS u, count(*) AS v FROM ({rows.sql}) GROUP BY {keys}"] * 4,
                f"SELECT DISTINCT k, t, u, 1 AS v FROM ({rows.sql})",
                f"SELECT 'a' AS k, min(t) AS t, max(u) AS u, count(*) AS v FROM ({rows.sql})",
            ]
        )
        if self.chance.random() < 0.15:
            a, b = (condition(self.chance, self.duck, f"({rows.sql})", "t", rows.t) for _ in "ab")
            total = self.pick([f"count(*) FILTER ({b})", f"count(CASE WHEN {b} THEN v END)", "count(*)"])
            sql = f"SELECT 'a' AS k, max(t) FILTER ({a}) AS t, min(CASE WHEN {a} THEN u END) AS u, {total} AS v FROM ({rows.sql})"
        return rows._replace(sql=sql)

    def windowed(self, rows):
        def partition():
            return self.pick(["", "PARTITION BY k", *[f"PARTITION BY {self.moment('t', rows.t)[0]}"] * 3])

        gap = "86400000000" if rows.t == "BIGINT" else f"INTERVAL {self.pick(GAPS[2:-1])}"
        start, end = self.pick(
            [
                (f"{gap} PRECEDING", "CURRENT ROW"),
                ("CURRENT ROW", f"{gap} FOLLOWING"),
                ("UNBOUNDED PRECEDING", f"{gap} FOLLOWING"),
            ]
        )
        frame = self.pick(
            ["", "ORDER BY t", *[f"ORDER BY t {self.pick(['ASC', 'DESC'])} RANGE BETWEEN {start} AND {end}"] * 2]
        )
        u = self.pick(["u", "u", f"lag(u) OVER ({partition()} ORDER BY t, k, u, v)", f"max(u) OVER ({partition()})"])
        return rows._replace(sql=f"SELECT k, t, {u} AS u, count(*) OVER ({partition()} {frame}) AS v FROM ({rows.sql})")

    def limited(self, rows):
        return rows._replace(
            sql=f"SELECT * FROM ({rows.sql}) ORDER BY t {self.pick(['ASC', 'DESC'])}, k, u, v LIMIT 12"
        )

    def as_kind(self, x, kind, wanted):
        if kind == wanted:
            return x
        if wanted == "BIGINT":
            return f"epoch_us({x})"
        return f"make_timestamp({x})::{wanted}" if kind == "BIGINT" else f"{x}::{wanted}"

    def other(self, names=None):
        rows = self.table(names) if names else self.rows(self.pick([0, 0, 0, 0, 1]))
        return self.filtered(rows) if self.chance.random() < 0.35 else rows

    def combined(self, rows):
        other = self.other()
        t, u = self.as_kind("t", other.t, rows.t), self.as_kind("u", other.u, rows.u)
        operator = self.pick(["UNION", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT"])
        return rows._replace(
            sql=f"SELECT k, t, u, 1 AS v FROM ({rows.sql}) {operator} SELECT k, {t}, {u}, 1 FROM ({other.sql})"
        )

    def near(self, a, b, kind):
        """That `b` is at most some way before `a`."""
        if kind == "BIGINT":
            return f"{a} - {b} <= {self.pick([0, 3_600_000_000, 86_400_000_000])}"
        gap, below = f"INTERVAL {self.pick(GAPS)}", self.pick(["<", "<="])
        return self.pick(
            [
                f"{a} - {gap} {below} {b}",
                f"{a} {below} {b} + {gap}",
                f"{a} - {b} {below} {self.pick([1, 2]) if kind == 'DATE' else gap}",
                f"date_diff('{self.pick(PARTS[1:])}', {b}, {a}) {below} {self.pick([1, 2, 24])}",
                f"abs(epoch({a}) - epoch({b})) {below} {self.pick([3600, 86_400])}",
            ]
        )

    def link(self, left, right):
        a, b = "a.t", self.as_kind("b.t", right.t, left.t)
        function, _ = self.moment("{0}", left.t)
        one, two = self.pick([(a, b), (b, a)])
        tests = [
            f"{function.format(a)} = {function.format(b)}",
            f"{self.as_kind(a, left.t, 'DATE')} {self.pick(['=', '=', 'IS NOT DISTINCT FROM'])} {self.as_kind('b.t', right.t, 'DATE')}",
            *[f"{two} <= {one} AND {self.near(one, two, left.t)}"] * 2,
            f"{b} BETWEEN a.t AND {self.as_kind('a.u', left.u, left.t)}",
        ]
        return self.pick(["a.k = b.k AND ", "a.k = b.k AND ", ""]) + self.pick(tests)

    def joined(self, left, right=None):
        right = right or self.other()
        left, right = self.pick([(left, right), (right, left)])
        kind = self.pick(["", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
        source = f"({left.sql}) a {kind} JOIN ({right.sql}) b ON {self.link(left, right)}"
        if kind in ("SEMI", "ANTI"):
            return left._replace(sql=f"SELECT a.* FROM {source}")
        t = self.pick(["a.t", "a.t", f"coalesce(a.t, {self.as_kind('b.t', right.t, left.t)})"])
        return Rows(
            f"SELECT a.k, {t} AS t, b.t AS u, coalesce(a.v, 0) + coalesce(b.v, 0) AS v FROM {source}", left.t, right.t
        )

    def twice(self, rows):
        name = f"shared_{self.chance.randrange(10**6)}"

        def reference():
            test = condition(self.chance, self.duck, f"({rows.sql})", "t", rows.t)
            return rows._replace(sql=f"SELECT * FROM {name} WHERE {self.pick([test, test, 'true'])}")

        a, b = reference(), reference()
        both = self.pick([self.joined(a, b), a._replace(sql=f"{a.sql} UNION ALL {b.sql}")])
        return both._replace(sql=f"WITH {name} AS ({rows.sql}) {both.sql}")

    def asof(self, left):
        right = self.other(["quotes", "quotes", "logs", "bars", "wire"])
        a, sign = self.as_kind("a.t", left.t, right.t), self.pick([">=", ">=", ">", "<=", "<"])
        if right.t in ("TIMESTAMP", "TIMESTAMPTZ") and self.chance.random() < 0.3:
            a = f"({a} + INTERVAL {self.pick(GAPS)})"
        near = self.near(*((a, "b.t") if ">" in sign else ("b.t", a)), right.t)
        day = f"{self.as_kind(a, right.t, 'DATE')} = {self.as_kind('b.t', right.t, 'DATE')} AND "
        on = f"{self.pick(['a.k = b.k AND ', 'a.k = b.k AND ', '', day])}{a} {sign} b.t"
        kind, u, v, where = self.pick(["", "", "LEFT", "LEFT", "LEFT", "RIGHT", "FULL"]), "b.t", "b.v", "true"
        match self.pick(["plain", "plain", "on", "where", "case", "half"]):
            case "on" if kind in ("", "LEFT") and right.t != "BIGINT" and "INTERVAL" not in a:
                gap = f"{a} - b.t" if ">" in sign else f"b.t - {a}"
                on += f" AND {gap} <= {2 if right.t == 'DATE' else 'INTERVAL ' + self.pick(GAPS[:4])}"
            case "where":
                where = near
            case "case":
                u, v = (f"CASE WHEN {near} THEN {each} END" for each in (u, v))
            case "half":
                u = f"CASE WHEN {near} THEN {u} END"
        if kind in ("RIGHT", "FULL"):  # with an equality, DuckDB loses some of the unmatched rows
            on = f"{a} {sign} b.t"
            left = left._replace(sql=f"FROM ({left.sql}) UNION ALL SELECT 'a', {SOME[left.t]}, NULL, 0")  # or it hangs
        source = f"({left.sql}) a ASOF {kind} JOIN ({right.sql}) b ON {on}"
        return Rows(f"SELECT a.k, a.t, {u} AS u, {v} AS v FROM {source} WHERE {where}", left.t, right.t)

    def correlated(self, left):
        right = self.other()
        inner, negated = f"FROM ({right.sql}) b WHERE {self.link(left, right)}", self.pick(["", "NOT"])
        day, days = (
            self.as_kind("a.t", left.t, "DATE"),
            f"SELECT {self.as_kind('b.t', right.t, 'DATE')} FROM ({right.sql}) b",
        )
        extreme = f"(SELECT {self.pick(['min', 'max'])}({self.as_kind('b.t', right.t, left.t)}) FROM ({right.sql}) b)"
        test = self.pick(
            [
                f"{negated} EXISTS (SELECT 1 {inner})",
                f"{day} {negated} IN ({days} {self.pick(['', 'WHERE b.t IS NOT NULL', 'WHERE b.k = a.k'])})",
                f"{day} {self.pick(['>', '<='])} {self.pick(['ANY', 'ALL'])} ({days})",
                f"a.t {self.pick(['=', '>=', '<'])} {extreme}",
            ]
        )
        shapes = [
            *[left._replace(sql=f"SELECT * FROM ({left.sql}) a WHERE {test}")] * 2,
            left._replace(sql=f"SELECT k, t, u, ({test})::INTEGER AS v FROM ({left.sql}) a"),
            left._replace(sql=f"SELECT k, t, u, (SELECT count(*) {inner}) AS v FROM ({left.sql}) a"),
            Rows(f"SELECT k, t, (SELECT max(b.t) {inner}) AS u, v FROM ({left.sql}) a", left.t, right.t),
        ]
        return self.pick(shapes)


def _rows(table):
    return Counter(zip(*(column.cast(pa.string()).to_pylist() for column in table.columns), strict=True))


def sweep(seeds):
    """Yields each seed with its query, outcome and detail."""
    chance = random.Random(0)
    tables = tables_of(lambda: moments(chance, 40), chance)
    with ExitStack() as stack:

        @cache
        def connect(zone, partitioned):
            settings = {"time_zone": zone, "partitions": PARTITIONS if partitioned else {}}
            return stack.enter_context(gateway.connect(tables, engine="reference", policy="research", **settings))

        oracle = cache(lambda zone: stack.enter_context(local_duckdb(tables, zone)))
        for seed in seeds:
            zone, sql = ZONES[seed % len(ZONES)], ""
            try:
                sql = Generator(seed, oracle(zone)).query()
                expected = _rows(oracle(zone).sql(sql).to_arrow_table())
            except duckdb.Error as error:
                yield seed, sql, "skipped", str(error)
                continue
            outcome, detail = _outcome(connect(zone, True), sql, expected)
            if outcome in FAULTS and _outcome(connect(zone, False), sql, expected)[0] == outcome:
                detail = f"also with no partitions: {detail}"
            yield seed, sql, outcome, f"in {zone}: {detail}"


FAULTS = ("different", "crashed")


def _outcome(connection, sql, expected):
    try:
        result = connection.query(sql)
        got = _rows(result.to_arrow())
    except gateway.TranspilationError as error:
        return "crashed" if "InternalError" in str(error) else "refused", str(error.__cause__ or error)
    except gateway.GatewayError as error:
        return "failed", str(error)
    if got != expected:
        return (
            "different",
            f"after {len(result.jobs)} jobs it lacks {list(expected - got)[:2]}, adds {list(got - expected)[:2]}",
        )
    return "same" if got else "empty", ""


if __name__ == "__main__":
    count, first = (int(sys.argv[at]) if sys.argv[at:] else usual for at, usual in ((1, 3000), (2, 0)))
    tally = Counter()
    for seed, sql, outcome, detail in sweep(range(first, first + count)):
        tally[outcome] += 1
        if outcome in (*FAULTS, "failed"):
            print(f"{outcome} (seed {seed}) {detail.splitlines()[0]}\n    {sql}", flush=True)
    print(", ".join(f"{number} {outcome}" for outcome, number in tally.most_common()))
    sys.exit(any(tally[fault] for fault in FAULTS))
