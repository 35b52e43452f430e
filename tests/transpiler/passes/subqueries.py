"""Generated subqueries and joins, over tables with NULL keys, repeated rows, NaN and both zeros."""

import math
import random

import pyarrow as pa

SCHEMA = pa.schema(
    {"id": pa.int64(), "k": pa.string(), "n": pa.int64(), "m": pa.int64(), "x": pa.float64(), "l": pa.list_(pa.int64())}
)


def tables():
    chance = random.Random(1)
    pools = [
        ["a", "a", "b", "c", "", None],
        [0, 1, 2, 3, 3, 5, None],
        [1, 2, 2, 4, 7],
        [0.0, -0.0, 1.0, 2.0, 2.5, math.nan, math.inf, None],
        [[], [1], [2, 3], [1, 1, 5], None],
    ]
    made = {}
    for name, count in {"a": 14, "b": 12, "c": 7}.items():
        columns = [range(count), *([chance.choice(pool) for _ in range(count)] for pool in pools)]
        made[name] = pa.table(list(map(list, columns)), schema=SCHEMA)
    return made


class Subqueries:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.aliases = 0

    def pick(self, *options):
        option = self.chance.choice(options)
        return option() if callable(option) else option

    def alias(self):
        self.aliases += 1
        return f"t{self.aliases}"

    def link(self, i, o):
        order = self.pick("<", "<=", ">", ">=", "!=")
        return self.pick(
            *[f"{i}.k = {o}.k"] * 5,
            *(f"{i}.{c} = {o}.{c}" for c in "nxl"),
            f"{o}.n + 1 = {i}.m",
            f"{i}.{(c := self.pick(*'knx'))} IS NOT DISTINCT FROM {o}.{c}",
            *(f"{i}.{c} {order} {o}.{c}" for c in ("id", "n", "x")),
            f"{i}.n BETWEEN {o}.m - 1 AND {o}.m + 1",
            f"({i}.k = {o}.k OR {i}.n = {o}.m)",
            f"list_contains({i}.l, {o}.m)",
            f"{i}.m::VARCHAR::INT = {o}.n",
            f"{o}.m > 1",
            f"{i}.m < 7",
        )

    def source(self, outers, depth):
        """Its alias, and FROM with WHERE."""
        i, j = self.alias(), self.alias()
        table = self.pick(*"abc")
        source = self.pick(
            *[f"{table} {i}"] * 9,
            f"{table} {i} JOIN c {j} ON {i}.m = {j}.m",
            f"c {j} LEFT JOIN {table} {i} ON {self.link(i, self.pick(j, *outers))}",
            f"{table} {i} JOIN c {j} ON {self.link(j, outers[-1])}",
            f"(SELECT k, min(id) id, max(n) n, count(*) m, min(x) x, [1] l FROM {table} GROUP BY k) {i}",
            f"(SELECT *, m + {outers[-1]}.m AS y FROM {table}) {i}",
        )
        terms = [self.link(i, self.pick(*outers)) for _ in range(self.pick(0, 1, 1, 1, 2, 2, 3))]
        if depth < 2 and self.chance.random() < 0.2:
            terms.append(self.test([*outers, i], depth + 1))
        return i, f"FROM {source} WHERE {' AND '.join(terms) or 'true'}"

    def measure(self, i, o):
        return self.pick(
            *("count(*)", f"count({i}.n)", f"sum({i}.n)", f"max({i}.id)", f"min({i}.n)", f"count(DISTINCT {i}.k)"),
            *(f"sum({i}.m * {o}.m)", f"coalesce(max({i}.n), {o}.m)", f"count(*) FILTER ({i}.n > 1) + 1"),
        )

    def order(self, i, o):
        return f"ORDER BY {self.pick('', f'{i}.n, ', f'{i}.x DESC, ', f'abs({i}.m - {o}.m), ')}{i}.id {self.pick('', 'DESC')}"

    def scalar(self, outers, depth=0):
        o, (i, rows) = outers[-1], self.source(outers, depth)
        return self.pick(
            *[f"(SELECT {self.measure(i, o)} {rows})"] * 4,
            f"(SELECT {self.measure(i, o)} {rows} HAVING count(*) > {self.pick(1, f'{o}.n')})",
            *[f"(SELECT {self.pick(f'{i}.n', f'coalesce({i}.n, {o}.m)')} {rows} {self.order(i, o)} LIMIT 1)"] * 2,
            f"(SELECT {i}.n {rows} {self.order(i, o)} LIMIT 1 OFFSET 1)",
            f"(SELECT DISTINCT 1 {rows})",
            f"(SELECT sum(n) FROM (SELECT {i}.n {rows} {self.order(i, o)} LIMIT 3))",
            f"(SELECT {i}.m FROM b {i} WHERE {i}.id {self.pick('=', '- 1 =')} {o}.n AND {self.link(i, o)})",
            f"(SELECT max(s) FROM (SELECT sum({i}.m) s {rows} GROUP BY {i}.k))",
            f"(SELECT {self.pick('count(*)', 'sum(e)')} FROM unnest({o}.l) u(e) WHERE e >= {o}.m)",
            f"(SELECT {o}.m + 1 WHERE {o}.n > 1)",
        )

    def test(self, outers, depth=0):
        o, (i, rows) = outers[-1], self.source(outers, depth)
        no, c = self.pick("", "NOT "), self.pick(*"nnkx")
        return self.pick(
            *[f"{no}EXISTS (SELECT 1 {rows})"] * 3,
            *[f"{o}.{c} {no}IN (SELECT {i}.{c} {rows})"] * 2,
            f"({o}.n, {o}.k) {no}IN (SELECT n, k FROM {self.pick(*'bc')})",
            f"{o}.{c} {self.pick('>', '<=', '!=', '=')} {self.pick('ANY', 'ALL')} (SELECT {i}.{c} {rows})",
            f"{o}.m {no}IN (SELECT {self.measure(i, o)} {rows} GROUP BY {i}.k)",
            f"{no}EXISTS (SELECT 1 {rows} UNION ALL SELECT 1 FROM c WHERE c.id = {o}.n)",
            f"{o}.n {no}IN (SELECT unnest({o}.l))",
            f"{o}.n {no}IN (SELECT n FROM b WHERE k = {o}.k UNION ALL SELECT m FROM c WHERE k = {o}.k AND id > 1)",
            f"{o}.n {no}IN (SELECT {i}.n {rows} {self.order(i, o)} LIMIT 2)",
            lambda: f"{o}.m > {self.scalar(outers, depth)}",
        )

    def lateral(self, o):
        i, rows = self.source([o], 1)
        body = self.pick(
            f"SELECT {i}.n v, {o}.m + 1 w {rows}",
            f"SELECT {i}.id v, 1 w {rows} {self.order(i, o)} LIMIT {self.pick(1, 2)}",
            f"SELECT {self.measure(i, o)} v, count(*) w {rows}",
            f"SELECT {i}.m v, count(*) w {rows} GROUP BY ALL",
            f"FROM (VALUES ({o}.n, 1), ({o}.m + 1, 2)) pair(v, w)",
            f"SELECT {o}.n v, 1 w UNION ALL SELECT {o}.m, 2 WHERE {o}.k = 'a'",
            f"SELECT e v, {i}.id w FROM (SELECT {i}.id, {i}.l {rows}) {i}, unnest({self.pick(i, o)}.l) u(e)",
            f"SELECT {i}.m v, rank() OVER (ORDER BY {i}.n) w {rows}",
        )
        return f"{self.pick('', 'LEFT ')}JOIN LATERAL ({body}) s ON {self.pick('true', 'true', f's.v = {o}.m')}"

    def own_aggregate(self):
        body = self.pick("FROM a", "SELECT k, m, min(id) id, sum(n) n, max(x) x FROM a GROUP BY ALL")
        link = self.pick("true", "i.k = o.k", "i.x IS NOT DISTINCT FROM o.x", "i.k = o.k AND i.m > 1", "i.m = o.n")
        value = f"(SELECT {self.measure('i', 'o')} FROM w i WHERE {link})"
        grouped = f"(SELECT k, {self.pick('count(*)', 'sum(n)', '(max(x) > 1)', 'min(m)')}::BIGINT v FROM w GROUP BY k {self.pick('', 'HAVING count(*) > 2')}) g"
        return f"WITH w AS ({body}) " + self.pick(
            f"SELECT id, {value} FROM w o WHERE m < 7",
            f"SELECT id FROM w o WHERE n {self.pick('=', '<', 'IN')} {value}",
            f"SELECT id, v FROM w o {self.pick('', 'LEFT ')}JOIN {grouped} ON g.k = o.k AND {self.pick('true', 'v > n')}",
            f"SELECT o.id, v FROM c {self.pick('', 'LEFT ')}JOIN w o USING (id) JOIN {grouped} ON g.k = o.k",
        )

    def query(self):
        outer = self.pick(
            "a o",
            "a o",
            "(SELECT DISTINCT k, n, m, 1.0::DOUBLE x, m id, [m] l FROM a) o",
            "(FROM a UNION ALL FROM a) o",
        )
        join = self.pick("", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
        return self.pick(
            lambda: f"SELECT o.id, o.x, o.l, {self.scalar(['o'])} FROM {outer}",
            lambda: f"SELECT o.id, {self.test(['o'])}, {self.scalar(['o'], 1)} FROM {outer} WHERE m > 1",
            lambda: f"SELECT o.id FROM {outer} WHERE {self.test(['o'])} {self.pick('AND', 'OR')} {self.test(['o'], 1)}",
            lambda: f"SELECT o.id FROM {outer} WHERE {self.test(['o'])}",
            lambda: f"SELECT o.id, s.* FROM {outer} {self.lateral('o')}",
            lambda: (
                f"SELECT COLUMNS('^id') FROM {outer} {join} JOIN b ON {self.link('b', 'o')} AND {self.link('b', 'o')}"
            ),
            lambda: f"SELECT o.id, b.id, c.id FROM {outer}, b, c WHERE {self.link('c', 'o')} AND {self.link('b', 'c')}",
            self.own_aggregate,
        )
