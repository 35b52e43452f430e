"""Subqueries and joins give DuckDB's rows, read each table once and join on equalities."""

import random
import re
from collections import Counter

import pytest
import sqlglot
from sqlglot import exp

import gateway
import parity_fixtures
from gateway.parity import read_cases
from tests.transpiler.passes.subqueries import SCHEMA, Subqueries, tables
from transpiler import RESEARCH, Transpiler, passes
from transpiler.ir import relations as rel
from transpiler.pipeline import checked

CORRELATIONS = [case for case in read_cases(parity_fixtures.CASES) if case.path.stem == "correlations"]


@pytest.fixture(scope="module")
def gw():
    with gateway.connect(tables(), policy="research") as connection:
        yield connection


def test_generated_subqueries_give_duckdbs_answer(gw, monkeypatch):
    optimizations, verdicts = passes.OPTIMIZE, {}
    for seed in range(120):
        chance = random.Random(seed)
        monkeypatch.setattr(passes, "OPTIMIZE", [each for each in optimizations if seed % 4 or chance.random() < 0.6])
        verdicts[sql] = gw.parity(sql := Subqueries(seed).query())
    assert {sql: each for sql, each in verdicts.items() if each.outcome not in ("same", "skipped")} == {}
    assert sum(each.outcome == "same" for each in verdicts.values()) > 0.9 * len(verdicts)


def legalized(transpiler, sql):
    return passes.run([*passes.OPTIMIZE, *passes.LEGALIZE], checked(transpiler.transpile(sql).plan, RESEARCH))


def scans(relation):
    """As BigQuery counts them: a CTE runs again for each reference."""
    nodes = list(rel.descend(relation))
    own = Counter(node.path[-1] for node in nodes if isinstance(node, rel.Read))
    return sum((scans(node.shared.body.relation) for node in nodes if isinstance(node, rel.Reference)), own)


@pytest.mark.parametrize("case", CORRELATIONS, ids=lambda case: case.name)
def test_a_table_is_read_once_for_each_time_that_it_is_named(research, case):
    named = Counter(re.findall(r"(?:FROM|JOIN) (fills|quotes|products|days|numbers)\b", case.sql))
    assert scans(legalized(research, case.sql).relation) == named


def test_subqueries_side_by_side_do_not_multiply_the_scans(research):
    items = (f"(SELECT max(qty) FROM fills f WHERE f.symbol = p.symbol AND f.price > p.tick + {n})" for n in range(8))
    assert scans(legalized(research, f"SELECT {', '.join(items)} FROM products p").relation) == {
        "products": 1,
        "fills": 8,
    }


def test_a_subquery_that_nothing_reads_is_not_run(research):
    sql = "SELECT symbol FROM (SELECT symbol, (SELECT max(qty) FROM fills WHERE symbol = p.symbol) FROM products p)"
    assert scans(legalized(research, sql).relation) == {"products": 1}


@pytest.mark.parametrize(
    "joins",
    [
        "a JOIN b ON a.x = b.x",
        "a FULL JOIN b ON a.x = b.x",
        "a LEFT JOIN b ON a.k IS NOT DISTINCT FROM b.k",
        "a FULL JOIN b ON a.x IS NOT DISTINCT FROM b.x",
        "a JOIN b ON a.l = b.l",
        "a FULL JOIN b ON 9 % a.m = b.n AND a.id < b.id",
        "a, b WHERE 9 % a.m = b.n AND a.id < b.id",
        "a, b, c WHERE a.k = c.k AND b.n = c.n",
        "a LEFT JOIN b ON (a.k = b.k AND a.n > 1) OR (a.k = b.k AND b.n > 2)",
        "a LEFT JOIN b ON a.k = b.k AND list_has_any(a.l, b.l) AND list_contains([a.x], b.x)",
        "a LEFT JOIN b ON a.n < b.n",
        "a ANTI JOIN b ON a.x = b.x",
    ],
)
def test_every_join_has_a_plain_equality_and_no_exists(gw, joins):
    sql = f"SELECT a.id FROM {joins}"
    assert gw.parity(sql).outcome == "same"
    found = list(sqlglot.parse_one(gw.transpile(sql).sql, "bigquery").find_all(exp.Join))
    assert found
    for join in found:
        on = join.args["on"]
        terms = on.flatten() if isinstance(on, exp.And) else [on]
        sides = [
            [{c.table for c in side.find_all(exp.Column)} for side in (t.left, t.right)]
            for t in terms
            if isinstance(t, exp.EQ)
        ]
        assert any(left and right and left != right and {join.alias_or_name} in (left, right) for left, right in sides)
        assert not on.find(exp.Exists)


@pytest.mark.parametrize("link", ["b.k = a.k", "b.n > a.n", "b.n BETWEEN a.n AND a.m"])
def test_a_scalar_subquery_with_two_rows_is_an_error(link):
    with gateway.connect(tables(), engine="reference", policy="research") as gw:
        with pytest.raises(gateway.QueryFailedError, match="More than one row"):
            gw.query(f"SELECT (SELECT b.id FROM b WHERE {link}) FROM a").to_arrow()
        assert gw.query(f"SELECT (SELECT b.id FROM b WHERE {link}) FROM a WHERE id < 0").to_arrow().num_rows == 0


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("SELECT k FROM flow WHERE s = (SELECT max(s) FROM flow)", 1),
        ("SELECT k FROM flow f WHERE m < 7 AND s = (SELECT max(s) FROM flow o WHERE o.k = f.k)", 1),
        (
            "SELECT k, max(id) FROM a GROUP BY k HAVING sum(x) >= (SELECT avg(s) FROM (SELECT sum(x) s, count(k) FROM a GROUP BY k))",
            1,
        ),
        (
            "SELECT k FROM a GROUP BY k HAVING sum(x) > (SELECT min(s) FROM (SELECT sum(x) s FROM a WHERE n > 1 GROUP BY k))",
            2,
        ),
        ("SELECT k FROM a GROUP BY k HAVING sum(x) > (SELECT min(s) FROM (SELECT sum(x) s FROM a GROUP BY m))", 2),
        ("SELECT k FROM a GROUP BY k HAVING sum(x) > (SELECT min(s) FROM (SELECT sum(x + 1) s FROM a GROUP BY k))", 1),
        (
            "SELECT sum(l.x) FROM a l JOIN a r ON l.n = r.m GROUP BY l.k "
            "UNION ALL SELECT sum(l.x) FROM a l JOIN a r ON l.n = r.m GROUP BY r.k",
            4,
        ),
    ],
)
def test_float_sums_over_the_same_groups_are_computed_together(sql, reads):
    flow = "SELECT k, m, sum(x) AS s FROM a GROUP BY ALL"
    transpiler = Transpiler(dict.fromkeys("abc", SCHEMA), "research", definitions=[f"CREATE VIEW flow AS {flow}"])
    assert len(transpiler.transpile(sql).scans) == reads
    with gateway.connect(tables(), policy="research") as gw:
        assert gw.parity(sql.replace("FROM flow", f"FROM ({flow})")).outcome == "same"
