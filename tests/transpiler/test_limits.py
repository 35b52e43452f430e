import pytest

from transpiler import TranspilationError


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
