import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
import parity_fixtures
from gateway.parity import read_cases
from gateway.parity.rows import rows_of, same_rows
from transpiler import InvalidQueryError, Table, TranspilationError, Transpiler

TIED = [
    "SELECT seq, row_number() OVER (PARTITION BY symbol ORDER BY ts{}), lag(px) OVER (ORDER BY ts DESC{}) FROM prints",
    "SELECT seq, sum(px) OVER (ORDER BY ts{} ROWS 2 PRECEDING), last_value(px ORDER BY ts{}) OVER (ORDER BY ts) FROM prints",
    "SELECT symbol, first(px ORDER BY ts{}), last(px ORDER BY ts{}), list(px ORDER BY lots{}) FROM prints GROUP BY symbol",
    "SELECT DISTINCT ON (symbol) symbol, px FROM prints WHERE px > $floor ORDER BY symbol, ts{}",
]


@pytest.fixture(scope="module")
def breaking_ties():
    return gateway.connect(parity_fixtures.tables(), policy="research", tiebreak={"prints": ["seq"]})


def rows(connection, sql):
    return sorted(connection.query(sql, {"floor": 101} if "$" in sql else None).rows(), key=repr)


@pytest.mark.parametrize("template", TIED)
def test_a_tiebreak_is_appended_to_each_order_on_every_engine(breaking_ties, fixtures, template):
    sql = template.replace("{}", "")
    assert rows(breaking_ties, sql) == rows(fixtures(), template.replace("{}", ", seq"))
    assert breaking_ties.parity(sql, {"floor": 101} if "$" in sql else None).outcome == "same"


@pytest.mark.parametrize(("operator", "pick"), [(">=", "max"), (">", "max"), ("<=", "min"), ("<", "min")])
def test_asof_takes_the_nearest_of_tied_rows(breaking_ties, fixtures, operator, pick):
    sql = f"SELECT f.id, p.px FROM fills f ASOF JOIN (SELECT symbol, ts, px FROM prints) p ON f.symbol = p.symbol AND f.ts {operator} p.ts"
    spelled_out = f"SELECT f.id, arg_{pick}(px, seq) FROM fills f JOIN prints p ON f.symbol = p.symbol AND f.ts {operator} p.ts GROUP BY 1"
    assert rows(breaking_ties, sql) == rows(fixtures(), spelled_out)
    assert breaking_ties.parity(sql).outcome == "same"


def test_arg_max_follows_the_tiebreak_and_peers_stay_peers(breaking_ties, fixtures):
    assert (
        breaking_ties.parity("SELECT symbol, arg_max(px, ts), arg_min(px, lots) FROM prints GROUP BY 1").outcome
        == "same"
    )
    peers = "SELECT seq, rank() OVER (ORDER BY ts), sum(px) OVER (ORDER BY ts) FROM prints"
    assert rows(breaking_ties, peers) == rows(fixtures(), peers)


def test_the_local_form_of_a_query_with_tiebreaks_gives_duckdbs_answer(fixtures):
    """Every relation is printed back as DuckDB SQL here, because one more window forces it."""
    keys = {"fills": ["id"], "quotes": ["seq"], "numbers": ["id"], "days": ["day", "symbol"], "prints": ["seq"]}
    tables = {
        name: Table(schema, tiebreak=tuple(keys.get(name, ()))) for name, schema in parity_fixtures.schemas().items()
    }
    transpiler = Transpiler(tables, "research")
    plain = duckdb.connect(config={"autoinstall_known_extensions": False})
    plain.execute("SET TimeZone = 'UTC'")
    for name, table in parity_fixtures.tables().items():
        plain.register(name, table)
    for case in read_cases(parity_fixtures.CASES):
        if not case.name.startswith("ties-"):
            sql = f"SELECT * FROM ({case.sql}\n), (SELECT first(px ORDER BY px) AS forced FROM prints)"
            local = transpiler.transpile(sql, encode=True).duckdb_sql
            assert local != sql
            got, wanted = (plain.sql(each).to_arrow_table() for each in (local, sql))
            assert got.schema == wanted.schema, case.name
            assert same_rows(rows_of(wanted), rows_of(got)), case.name


@pytest.mark.parametrize(
    ("sql", "parameters", "sent"),
    [
        ("SELECT id FROM fills WHERE symbol = $s AND qty > $q", {"s": "ES", "q": 0}, {"s": "ES", "q": 0}),
        ("SELECT price * ?, ? FROM fills", [0.5, "it's"], {"p1": 0.5, "p2": "it's"}),
        (
            "SELECT id FROM fills WHERE ts >= $1 AND price < $2",
            ["2026-03-08", Decimal("99.5")],
            {"p1": dt.datetime(2026, 3, 8, tzinfo=dt.UTC), "p2": Decimal("99.5")},
        ),
        ("SELECT id FROM fills WHERE symbol IN $names", {"names": ["ES", "Zürich"]}, {"names": ["ES", "Zürich"]}),
        ("SELECT id FROM fills WHERE symbol = ANY($names)", {"names": ["ES"]}, {"names": ["ES"]}),
        (
            "SELECT day FROM days WHERE day > $d ORDER BY day LIMIT $n",
            {"d": dt.date(2026, 2, 1), "n": 3},
            {"d": dt.date(2026, 2, 1)},
        ),
        ("SELECT qty + $n, price + $n, $flag FROM fills", {"n": -2, "flag": True}, None),
        (
            "SELECT ts + $lag, $nothing, $raw FROM fills",
            {"lag": dt.timedelta(hours=30), "nothing": None, "raw": b"\0'"},
            None,
        ),
    ],
)
def test_parameters_are_sent_as_parameters(strict, fixtures, sql, parameters, sent):
    verdict = fixtures().parity(sql, parameters)
    assert verdict.outcome == "same", verdict
    if sent:
        query = strict.transpile(sql, parameters, policy="research")
        assert {each.name: each.value for each in query.parameters} == sent


def test_a_cached_query_is_not_served_for_other_values_or_tables(strict):
    assert [strict.transpile("SELECT $1", [value]).schema.types for value in (1, 1.0, True)] == [
        [pa.int32()],
        [pa.float64()],
        [pa.bool_()],
    ]
    for type_ in (pa.int8(), pa.string()):
        assert strict.transpile("FROM extra", tables={"extra": pa.schema({"v": type_})}).schema.types == [type_]
    with pytest.raises(InvalidQueryError, match="extra"):
        strict.transpile("FROM extra")
    with pytest.raises(InvalidQueryError, match=r"\$missing"):
        strict.transpile("SELECT $missing", {})


@pytest.mark.parametrize(
    "clock", ["now()", "current_timestamp", "localtimestamp + INTERVAL 1 DAY", "stamp()", "(FROM stamped)"]
)
def test_a_query_that_reads_the_clock_is_never_cached(clock):
    definitions = ["CREATE MACRO stamp() AS now()", "CREATE VIEW stamped AS SELECT current_timestamp"]
    transpiler = Transpiler(policy="research", definitions=definitions)
    first, second = (transpiler.transpile(f"SELECT {clock}") for _ in range(2))
    assert first.reads_clock
    assert first.sql != second.sql


def test_the_clock_shows_one_instant_throughout_a_query(research):
    assert research.transpile("SELECT now() + INTERVAL 0 DAY = current_timestamp AS same").sql == "SELECT TRUE AS same"


def test_views_and_macros_are_defined_only_when_reached():
    definitions = [
        "CREATE VIEW big AS SELECT * FROM bought WHERE notional(price, qty) > 500;",
        "CREATE VIEW \"bought\" AS FROM fills WHERE side = 'B'",
        "CREATE MACRO notional(p, q) AS p * q",
        "CREATE MACRO since(n) AS TABLE (FROM big WHERE id > n)",
        "CREATE VIEW broken AS FROM read_parquet('gone.parquet')",
    ]
    transpiler = Transpiler(parity_fixtures.schemas(), "research", definitions=definitions)
    assert transpiler.table_names("SELECT id FROM since(3)") == [("fills",)]
    assert (
        "side = 'B' AND price * qty > NUMERIC '500' AND id > 3" in transpiler.transpile("SELECT id FROM since(3)").sql
    )
    with pytest.raises(TranspilationError, match="read_parquet"):
        transpiler.transpile("FROM broken")


def test_one_transpiler_serves_many_threads():
    queries = [case.sql for case in read_cases(parity_fixtures.CASES / "joins.sql")] * 3
    alone, shared = (Transpiler(parity_fixtures.schemas(), "research") for _ in range(2))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda sql: shared.transpile(sql).sql, queries)) == [
            alone.transpile(sql).sql for sql in queries
        ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)
    | st.text("'\"`\\\n;-/*@$", min_size=1)
)
def test_any_text_stays_text_as_a_value_an_alias_and_a_field(fixtures, text):
    value, name = text.replace("'", "''"), text.replace('"', '""')
    sql = f"SELECT symbol || '{value}' AS \"{name}\", {{'{value}': id}}, concat(side, $1) FROM fills WHERE id = 1"
    verdict = fixtures().parity(sql, [text])
    assert verdict.outcome == "same", verdict


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data())
def test_a_damaged_query_is_transpiled_or_refused_and_never_crashes(research, data):
    words = data.draw(st.sampled_from(read_cases(parity_fixtures.CASES / "subqueries.sql"))).sql.split()
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.sampled_from([*words, "", "NULL", "*", "(", "é"]))
    try:
        research.transpile(" ".join(words), encode=True)
    except TranspilationError as error:
        assert error.construct != "InternalError", error.__cause__


def test_a_parameter_that_is_not_unicode_is_named(research):
    with pytest.raises(InvalidQueryError, match=r"\$name is not valid Unicode"):
        research.transpile("SELECT $name", {"name": "\ud800"})


def test_a_column_may_have_its_tables_odd_name():
    with gateway.connect({"a.b": pa.table({"a.b": [1, 2], "$x": [3, 4]})}, policy="research") as connection:
        assert connection.parity('SELECT "a.b" FROM "a.b" WHERE "a.b" = 1').outcome == "same"
        assert connection.parity('SELECT "$x" FROM "a.b"').outcome == "refused"


def test_an_unsupported_column_of_local_rows_is_refused():
    rows = pa.table({"id": [1], "shape": ["POINT(0 0)"]})
    transpiler = Transpiler(
        {"t": Table(rows.schema, unsupported={"shape": "It is a geography"}, rows=rows)}, "research"
    )
    transpiler.transpile("SELECT id FROM t")
    with pytest.raises(TranspilationError, match="geography"):
        transpiler.transpile("SELECT shape FROM t")


@pytest.mark.parametrize("text", ["it's", "\xa0'\u3000", "\\'\xa0", "$$\xa0--\xa0", "'); SELECT ('", "a'\n'b", "? $1"])
@pytest.mark.parametrize("padding", [0, 400])
def test_text_reaches_the_binder_as_it_is(text, padding):
    spelled = text.replace("'", "''")
    query = Transpiler(policy="research").transpile(f"SELECT /* {'.' * padding} */ hex('{spelled}') AS x -- it's $$")
    assert f"'{text.encode().hex().upper()}'" in query.sql


def test_tables_under_ever_new_names_are_not_all_kept():
    transpiler = Transpiler(
        {"first": pa.schema({"a": pa.int64()})}, "research", definitions=["CREATE VIEW v AS FROM first"]
    )
    transpiler.transpile("SELECT a FROM v")
    for index in range(300):
        transpiler.transpile(f"FROM t{index}", tables={f"t{index}": pa.schema({"b": pa.string()})})
    assert transpiler._connection.execute("SELECT count(*) FROM duckdb_tables()")[0][0] < 260
    assert transpiler.transpile("SELECT a + 1 FROM v").schema.types == [pa.int64()]
