import datetime as dt
import math
import re
import signal
from decimal import Decimal
from itertools import pairwise
from string import ascii_lowercase

import duckdb
import pytest

import gateway
import parity_fixtures
from transpiler import Parameter, TranspilationError, Transpiler
from transpiler.binding.growth import BUILT_IN_MACROS, Growth


def nested(template, depth, inner="x"):
    for _ in range(depth):
        inner = template.format(inner)
    return f"SELECT id, {inner} FROM numbers"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT id FROM fills WHERE qty IN ({', '.join(map(str, range(10_000)))})",
        f"SELECT {' + '.join(['qty'] * 200)} FROM fills",
        f"SELECT {' + '.join(['bid - ask * 2'] * 100)} FROM quotes",
        f"SELECT id FROM fills WHERE {' OR '.join(f'qty = {n}' for n in range(1000))}",
        f"SELECT CASE {' '.join(f'WHEN qty = {n} THEN {n}' for n in range(500))} END FROM fills",
        " UNION ALL ".join(f"SELECT {n} AS n" for n in range(150)),
        "WITH c0 AS (SELECT id AS n FROM fills), "
        + ", ".join(f"c{i + 1} AS (SELECT n + n - n AS n FROM c{i})" for i in range(60))
        + " FROM c60",
    ],
    ids=["in-list", "sum", "mixed-sum", "ors", "case", "union", "ctes"],
)
def test_large_queries_work(fixtures, sql):
    assert fixtures().parity(sql).outcome == "same"


@pytest.mark.parametrize(
    "template",
    [
        "greatest({}, d)",
        "least({}, x, n)",
        "round({}, 1)",
        "({} > x)::DOUBLE",
        "(x <= {})::DOUBLE",
        "sqrt({})",
        "TRY_CAST({} AS INTEGER)::DOUBLE",
        "({} % 3)",
    ],
)
def test_output_grows_linearly_with_nesting(research, fixtures, template):
    shallow, deep = (len(research.transpile(nested(template, depth)).sql) for depth in (15, 30))
    assert deep < min(100_000, 2.3 * shallow)
    assert fixtures().parity(nested(template, 8)).outcome == "same"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT '" + "x" * 1_000_000 + "'",
        nested("abs({})", 300),
        nested("abs({})", 5000),
        nested("nullif({}, 1)", 40),
        nested("split_part({}, ',', 1)", 30, "'a'"),
        nested("({} BETWEEN 0 AND 1)::INTEGER", 40),
        "SELECT id AS a0, " + ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in range(40)) + " FROM fills",
        "FROM range(1000000000000)",
    ],
    ids=["text", "nesting", "deep-nesting", "nullif", "macros", "between", "aliases", "series"],
)
def test_past_a_limit_the_refusal_says_so(research, sql):
    with pytest.raises(TranspilationError, match="QueryTooLarge"):
        research.transpile(sql)


SLOW = "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))"
DOUBLING_DEFINITIONS = [
    "CREATE MACRO m0(x) AS x + x + x + x",
    *(f"CREATE MACRO m{i + 1}(x) AS m{i}(m{i}(x))" for i in range(8)),
    "CREATE VIEW v0 AS FROM numbers",
    *(f"CREATE VIEW v{i + 1} AS FROM v{i} UNION ALL FROM v{i}" for i in range(30)),
]


def chained(step, count=40):
    steps = (f"c{i + 1} AS ({step.format(f'c{i}')})" for i in range(count))
    return f"WITH c0 AS (FROM numbers), {', '.join(steps)} SELECT count(*) FROM c{count}"


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (
            "SELECT id a, " + ", ".join(f"{a}+{a} {b}" for a, b in pairwise(ascii_lowercase)) + " FROM fills",
            "expressions",
        ),
        ("SELECT (SELECT 1) AS a0, " + ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in range(40)), "expressions"),
        (nested("CASE {} WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40), "expressions"),
        (nested("m0({})", 12), "expressions"),
        (nested("m8({})", 1), "expressions"),
        ("FROM v30", "expressions"),
        (chained("SELECT *, * FROM {0}"), "columns"),
        (chained("FROM {0} a, {0} b"), "columns"),
        (chained("FROM {0} UNION ALL FROM {0}"), "steps"),
        ("SELECT id::VARCHAR = repeat('x', 900000000) FROM numbers", "constants"),
        ("SELECT id + len(rpad('x', (2 * 10 ** 9)::INT, 'y')) FROM numbers", "constants"),
        ("SELECT replace(repeat('x', 100000), 'x', repeat('y', 100000))", "constants"),
        ("SELECT printf('%2000000000d', 1)", "constants"),
        ("SELECT list_contains(range(5000000), id) FROM numbers", "constants"),
        ("SELECT range(now(), now() + INTERVAL 1 YEAR, INTERVAL 1 MICROSECOND)", "constants"),
        ("SELECT len([range(100000) FOR x IN range(100000)])", "constants"),
        ("SELECT " + ", ".join(f"repeat('{letter}', 4000000)" for letter in "abc"), "constants"),
    ],
    ids=lambda value: value[:40],
)
def test_a_short_query_that_would_grow_is_refused_with_its_limit(sql, limit):
    transpiler = Transpiler(parity_fixtures.schemas(), "research", definitions=DOUBLING_DEFINITIONS)
    with pytest.raises(TranspilationError, match=f"QueryTooLarge.* {limit}"):
        transpiler.transpile(sql)


SIZING_DEFINITIONS = [
    "CREATE MACRO text_of(n, letter := 'x') AS repeat(letter, n)",
    "CREATE MACRO padded(a VARCHAR, width := 11000000) AS rpad(a, width, '.')",
    "CREATE MACRO twice(n) AS text_of(2 * n), (n, m) AS text_of(n * m)",
    "CREATE MACRO texts(n) AS TABLE SELECT repeat('x', n) AS s",
    "CREATE VIEW long_text AS SELECT repeat('x', 11000000) AS s",
]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 11000000 AS n, n AS m, len(repeat('x', m))",
        "SELECT 600000 AS n FROM numbers WHERE id = len(range(n))",
        "SELECT len(text_of(6000000, letter := 'xy'))",
        "SELECT len(text_of($1))",
        "SELECT len(padded('a'))",
        "SELECT len(twice(4000, 4000))",
        "FROM numbers LIMIT len(twice(6000000))",
        "FROM texts(11000000)",
        "FROM long_text",
        "SELECT [len(range(n)) FOR n IN [1, 600000]]",
        "SELECT [len(text_of(n + 1000000)) FOR n IN range(11)]",
        "SELECT [[len(repeat('x', a * b)) FOR a IN [4000]] FOR b IN [4000]]",
    ],
)
def test_a_size_is_followed_through_names_before_duckdb_builds_it(monkeypatch, sql):
    transpiler = Transpiler(parity_fixtures.schemas(), "research", definitions=SIZING_DEFINITIONS)
    monkeypatch.setattr("transpiler.binding.connection.SealedConnection.plan", lambda *_: pytest.fail("it was bound"))
    with pytest.raises(TranspilationError, match=r"QueryTooLarge.* 10 MB"):
        transpiler.transpile(sql, [11_000_000] if "$" in sql else None)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT padded('a', width := 3)",
        "SELECT 11000000 AS n, [repeat('x', n) FOR n IN [3]]",
        "SELECT text_of(id), twice(2) FROM numbers",
        "SELECT now(), [replace(s, 'a', 'b') FOR s IN ['a', NULL]][1], len([range(n) FOR n IN [2, 3]][1])",
        "SELECT now() AS t, len(range(t, t + INTERVAL 1 DAY, INTERVAL 1 HOUR))",
        "SELECT now(), [CASE WHEN s <> 'a' THEN repeat('x', s::INT) END FOR s IN ['a', '2']][2]",
    ],
)
def test_a_small_size_behind_a_name_is_translated(sql):
    assert Transpiler(parity_fixtures.schemas(), "research", definitions=SIZING_DEFINITIONS).transpile(sql).sql


def test_modest_growth_is_translated():
    transpiler = Transpiler(parity_fixtures.schemas(), "research", definitions=DOUBLING_DEFINITIONS)
    assert len(transpiler.transpile("SELECT m1(id), len(repeat('ab', 5000)), len(range(10000)) FROM v3").scans) == 8


def test_every_macro_of_duckdbs_that_copies_an_argument_is_known():
    macros = "SELECT function_name, parameters, macro_definition FROM duckdb_functions() WHERE function_type = 'macro'"
    for name, parameters, body in duckdb.connect().sql(macros).fetchall():
        copies = max((len(re.findall(rf"\b{each}\b", body)) for each in parameters), default=1)
        assert copies <= BUILT_IN_MACROS.get(name, Growth()).copies, name


def test_a_long_list_is_one_array_parameter(research):
    ids = list(range(100_000))
    query = research.transpile("SELECT count(*) FROM fills WHERE id IN $ids", {"ids": [*ids, None]})
    assert "id IN UNNEST(@ids)" in query.sql
    assert query.parameters == (Parameter("ids", "INT64", ids),)
    with pytest.raises(TranspilationError, match=r"QueryTooLarge.* 500,000 values"):
        research.transpile("FROM fills WHERE id IN $ids", {"ids": ids * 6})


@pytest.mark.parametrize(
    "items",
    [
        ["", " a ", "NULL", "it's", "a\\", '"', "[x, y]", "\n", "\0", "é"],
        [0.1, -0.0, 1e-320, math.inf, math.nan],
        [Decimal("-1.50"), Decimal("0.05")],
        [dt.date(1969, 12, 31), dt.date(2026, 3, 8)],
        [dt.datetime(2026, 3, 8, 2, 30, 0, 1)],
        [dt.datetime(2026, 11, 1, 5, 30, tzinfo=dt.UTC)],
        [b"\x00'", b""],
    ],
    ids=lambda items: type(items[0]).__name__,
)
def test_a_long_list_keeps_its_values(fixtures, items):
    sql = "SELECT $items, list_reverse($items), id < len($items), $items[id] FROM numbers WHERE id < 12"
    assert fixtures("America/New_York").parity(sql, {"items": [*items, None] * 30}).outcome == "same"


def test_a_slow_constant_meets_its_limit_or_the_timeout():
    with gateway.connect({}, policy="research") as gw:
        with pytest.raises(TranspilationError, match=r"QueryTooLarge.* seconds"):
            gw.query(SLOW)
        with pytest.raises(gateway.QueryTimeoutError):
            gw.query(SLOW, timeout=1)
        assert gw.query("SELECT 1 + 1").to_arrow()[0].to_pylist() == [2]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_ctrl_c_stays_a_keyboard_interrupt(research):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            research.transpile(f"{SLOW}, current_date")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert research.transpile("SELECT current_date").sql
