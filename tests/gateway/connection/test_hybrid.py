"""The hybrid policy: DuckDB's answer, from as few fetched rows as can be."""

import pickle
from datetime import UTC, date, datetime, timedelta
from unittest import mock

import duckdb
import pyarrow as pa
import pytest

import gateway
import parity_fixtures
from gateway.parity.cases import read_cases
from gateway.parity.rows import rows_of, same_rows
from transpiler import HYBRID, InvalidQueryError, TranspilationError
from transpiler.hybrid import syntax

START = datetime(2026, 3, 1, tzinfo=UTC)
TRADES = pa.table(
    {
        "id": range(60),
        "ts": [START + timedelta(hours=2 * index) for index in range(60)],
        "symbol": [("ES", "NQ", "cl")[index * 7 % 3] for index in range(60)],
        "size": [index * 37 % 11 or None for index in range(60)],
        "price": [100.0 + index % 7 for index in range(60)],
        "note": [("12", "x")[index % 3 == 0] for index in range(60)],
    }
)
NAMES = pa.table({"symbol": ["ES", "NQ", "cl"], "name": ["e-mini", "nasdaq", "crude"]})
TABLES = {"trades": TRADES, "names": NAMES}
SHUFFLED = {"trades": TRADES.take([index * 13 % 60 for index in range(60)]), "names": NAMES}


def plain(tables=TABLES, zone="UTC"):
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    connection.execute(f"SET TimeZone = '{zone}'")
    for name, table in tables.items():
        connection.register("incoming", table).execute(f'CREATE TABLE "{name}" AS FROM incoming')
    return connection


def connect(tables=SHUFFLED, **settings):
    return gateway.connect(tables, **{"policy": "hybrid", "engine": "reference"} | settings)


@pytest.fixture(scope="module")
def gw():
    return connect()


@pytest.fixture(scope="module")
def duck():
    return plain()


def fetched_for(gw, duck, sql, parameters=None, *, ordered=False, **options):
    """Asserts DuckDB's names, types and rows, and counts the rows that came from the engine."""
    result = gw.query(sql, parameters, **options)
    got, wanted = result.to_arrow(), duck.sql(sql, params=parameters).to_arrow_table()
    assert got.schema == wanted.schema
    assert got.equals(wanted) if ordered else same_rows(rows_of(wanted), rows_of(got))
    return sum(job.rows_fetched for job in result.jobs)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT symbol, hash(sum(size)), format('{:,}', count(*)) FROM trades GROUP BY ALL", 3),
        ("SELECT symbol FROM trades GROUP BY 1 HAVING hash(max(id)) % 2 = 0 ORDER BY hash(symbol) LIMIT 1", 3),
        ("SELECT hash(id) FROM trades QUALIFY row_number() OVER (PARTITION BY symbol ORDER BY id) = 2", 3),
        (
            "WITH v AS (SELECT *, hash(note) h FROM trades) SELECT h FROM v WHERE ts::DATE = '2026-03-02' AND id > 0",
            12,
        ),
        ("SELECT hash(symbol) % 2, count(*), sum(size), avg(size), max(ts) FROM trades GROUP BY ALL", 3),
        ("SELECT count(*), sum(size) FILTER (hash(note) % 2 = 0) FROM trades WHERE symbol COLLATE nocase = 'CL'", 3),
        ("SELECT DISTINCT hash(note) FROM trades", 2),
        (
            "SELECT h, sum(size) FROM trades JOIN (SELECT symbol, hash(name) h FROM names) USING (symbol) GROUP BY h",
            3,
        ),
        ("SELECT sum(size) FROM trades WHERE symbol IN (SELECT symbol FROM names WHERE hash(name) % 2 = 0)", 6),
        ("SELECT histogram(symbol) FROM trades", 3),
        ("SELECT hash((SELECT max(size) FROM trades t WHERE t.symbol = n.symbol)) FROM names n", 3),
        ("SELECT count(*) FROM trades WHERE id < hash('a') % 50 AND ts < now() + INTERVAL 99 YEAR", 1),
        ("WITH RECURSIVE r(n) AS (SELECT max(id) FROM trades UNION SELECT n // 2 FROM r) FROM r", 1),
        ("SELECT column_name, min, max, count FROM (SUMMARIZE SELECT id, symbol FROM trades)", 2),
        ("SELECT hash(i), key FROM range(2) r(i), json_each('{\"a\": 1}')", 0),
        ("SELECT 1 + 1", 0),
    ],
)
def test_the_work_is_done_where_the_tables_are(gw, duck, sql, rows):
    assert fetched_for(gw, duck, sql) <= rows


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT hash(id) FROM trades ORDER BY price DESC, id LIMIT 4 OFFSET 1", 4),
        ("SELECT id FROM (FROM trades ORDER BY id DESC) WHERE hash(id) % 3 = 0 LIMIT 4", 60),
        ("SELECT hash(id) FROM (FROM trades ORDER BY id DESC) WHERE price > (SELECT avg(price) FROM trades)", 60),
        ("SELECT list([id]) FROM (FROM trades ORDER BY id DESC LIMIT 5)", 5),
    ],
)
def test_an_order_crosses_the_split(gw, duck, sql, rows):
    assert fetched_for(gw, duck, sql, ordered=True) <= rows


def test_types_that_bigquery_lacks_are_restored_before_the_local_part(gw, duck):
    values = (
        "sum(size) AS h, max(id)::TINYINT AS t, row(1, max(symbol)) AS r, max(ts) - min(ts) AS i, to_json(max(id)) AS j"
    )
    fetched_for(
        gw, duck, f"SELECT hash(COLUMNS(*)), typeof(COLUMNS(*)), MAP {{1: h}} FROM (SELECT {values} FROM trades)"
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(note::INT) FROM trades WHERE hash(note) = hash('12')",
        "FROM (SELECT id, note FROM trades WHERE hash(note) = hash('12')) WHERE note::INT > 1",
        "SELECT CASE WHEN hash(note) = hash('12') THEN note::INT END, TRY(note::INT) FROM trades",
        "SELECT note::BIT FROM (SELECT replace(note, '2', '0') AS note FROM trades WHERE hash(note) = hash('12'))",
    ],
)
def test_an_expression_that_can_fail_meets_no_row_that_a_filter_drops(gw, duck, sql):
    fetched_for(gw, duck, sql)
    assert len(gw.query(sql).jobs) == 1


def test_a_part_that_is_read_twice_is_fetched_once(gw, duck):
    sql = (
        "WITH s AS (SELECT symbol, sum(price) AS p FROM trades GROUP BY ALL) FROM s a JOIN s b ON hash(a.p) < hash(b.p)"
    )
    assert fetched_for(gw, duck, sql) == 3


def test_the_local_part_has_the_time_zone_the_parameters_the_frames_and_the_macros():
    zone, like = "Asia/Tokyo", duckdb.connect()
    duck = plain({**TABLES, "w": NAMES}, zone)
    for each in (like, duck):
        each.execute(f"SET TimeZone = '{zone}'; CREATE MACRO tag(x) AS hash(x::VARCHAR)")
    sql = "SELECT tag(max(ts)), max(ts), (SELECT list([name]) FROM w), $n FROM trades WHERE id < $n"
    for engine in ("embedded", "reference"):
        assert fetched_for(connect(like=like, engine=engine), duck, sql, {"n": 9}, tables={"w": NAMES}) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT first(hash(price)), list([id]) FROM trades WHERE size > 5",
        "SELECT id, name FROM trades POSITIONAL JOIN names",
        "SELECT rowid FROM trades WHERE size = 3",
        "SELECT id FROM trades USING SAMPLE 20% (bernoulli, 7)",
        "SELECT string_agg(DISTINCT symbol) FROM trades",
    ],
)
def test_the_local_part_follows_a_row_order_and_invents_none(gw, duck, sql):
    fetched_for(connect(row_order={"trades": "id", "names": "symbol"}), duck, sql, ordered=True)
    if "DISTINCT" not in sql:
        with pytest.raises(TranspilationError, match="order of rows") as refusal:
            gw.query(sql)
        assert "row_order" in refusal.value.hint


def test_an_answer_that_no_order_changes_needs_none(gw, duck):
    fetched_for(gw, duck, "SELECT symbol, first(lower(symbol)) FROM trades GROUP BY ALL")
    fetched_for(gw, duck, "SELECT mode(note) FROM trades")
    with pytest.raises(TranspilationError, match="order of rows"):
        gw.query("SELECT mode(symbol) FROM trades")  # all three are as frequent


@pytest.mark.parametrize(
    ("sql", "drawn"),
    [
        ("SELECT count(*) = 7 FROM trades USING SAMPLE 7", "a sample"),
        ("SELECT count(*) BETWEEN 1 AND 59 FROM trades USING SAMPLE 50% (bernoulli)", "a sample"),
        ("WITH s AS (FROM trades USING SAMPLE 9) SELECT count(*) = 9 FROM s a JOIN s b USING (id)", "a sample"),
        (
            "SELECT count(DISTINCT r) = 60 AND bool_and(r + 0 = r AND r < 1) FROM (SELECT random() AS r FROM trades)",
            "random",
        ),
        ("SELECT bool_and(r < 0.5) FROM (SELECT random() AS r FROM trades) WHERE r < 0.5", "random"),
        ("SELECT bool_or(a <> b) FROM (SELECT random() AS a, random() AS b FROM trades)", "random"),
        ("SELECT approx_count_distinct(symbol) = 3 FROM trades", "approx_count_distinct"),
        ("SELECT approx_quantile(id, 0.5) BETWEEN 28 AND 31 FROM trades", "approx_quantile"),
    ],
)
def test_estimates_and_draws_are_made_remotely_and_once(gw, sql, drawn):
    result = gw.query(sql)
    assert list(result.rows()) == [(True,)]
    assert sum(job.rows_fetched for job in result.jobs) == 1
    assert gw.explain(sql).draws == (drawn,)
    with pytest.raises(TranspilationError):
        gw.query(sql, policy="research")


def test_a_result_is_not_drawn_again_when_it_is_read_again(gw):
    result = gw.query("SELECT uuid(), hash(id) FROM trades")
    assert pa.Table.from_batches(list(result)) == pa.Table.from_batches(list(result))


def test_a_job_that_fails_where_duckdb_answers_runs_locally(gw, duck):
    assert fetched_for(gw, duck, "SELECT price * 1e308 FROM trades WHERE id < 3") == 3
    assert fetched_for(gw, duck, "SELECT hash(sum(('0b1' || id % 2)::INT)) FROM trades WHERE id < 3") == 3


@pytest.mark.parametrize("value", ["note::INT", "note::DATE", "(SELECT id FROM trades)", "error('no ' || id)"])
def test_a_failure_that_duckdb_shares_fetches_nothing(gw, value):
    log = []
    with pytest.raises(gateway.QueryFailedError):
        gw._connection.query(f"SELECT {value} FROM trades", log=log)
    assert sum(job.rows_fetched for job in log) == 0


def test_max_download_refuses_before_the_download():
    small, log = connect(max_download="400B"), []
    with pytest.raises(gateway.OverCapError, match=r"hash has to run .* 60 rows .* max_download.* Filter") as refusal:
        small._connection.query("SELECT hash(id) FROM trades", log=log)
    assert [job.rows_fetched for job in log] == [0]
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
    assert small.query("SELECT hash(id) FROM trades WHERE id < 5").to_arrow().num_rows == 5
    assert small.query("FROM trades").to_arrow().num_rows == 60
    with pytest.raises(gateway.OverCapError, match="max_download"):
        connect({"t": pa.table({"s": ["x" * 1000]})}, max_download=400).query("SELECT hash(s) FROM t")


def test_first_jobs_find_the_columns_of_a_pivot(gw, duck):
    sql = "PIVOT (SELECT symbol, note, size FROM trades WHERE id > 3) ON symbol USING sum(size) GROUP BY note"
    assert fetched_for(gw, duck, sql) == 5


def test_a_table_macro_takes_a_table_by_name(gw, duck):
    fetched_for(gw, duck, "FROM histogram_values(trades, size)")
    assert fetched_for(gw, duck, "SELECT count(*) FROM query_table('trades')") == 1


def test_parity_compares_the_split(gw):
    assert gw.parity("SELECT symbol, hash(sum(size)) FROM trades GROUP BY 1").outcome == "same"
    assert gw.parity("SELECT price * 1e308 FROM trades").outcome == "same"
    assert gw.parity("SELECT first(hash(id)) FROM trades").outcome == "refused"
    assert connect(row_order={"trades": "id"}).parity("SELECT first(hash(id)) FROM trades").outcome == "same"
    drawn = gw.parity("SELECT id FROM trades USING SAMPLE 3")
    assert drawn.outcome == "unjudged" and "no single answer in DuckDB either: a sample" in drawn.detail
    with mock.patch(
        "transpiler.hybrid.partial._second_step", lambda measure, send, keep: syntax.cast(syntax.integer(0), "BIGINT")
    ):
        assert gw.parity("SELECT hash(symbol), count(*) FROM trades GROUP BY 1").outcome == "different"


def test_the_embedded_engine_reads_columns_that_bigquery_cannot_hold():
    table = pa.table(
        {"id": [2, 1, 3], "m": pa.array([[("a", n)] for n in (2, 1, 3)], pa.map_(pa.string(), pa.int64()))}
    )
    sql = "SELECT m, m['a'] FROM t WHERE id < 3"
    local = connect({"t": table}, engine="embedded", row_order={"t": "id"})
    assert fetched_for(local, plain({"t": table.sort_by("id")}), sql, ordered=True) == 2
    with pytest.raises(TranspilationError, match="Type MAP"):
        connect({"t": table}).query(sql)


@pytest.mark.parametrize("states", [[1, 1], [1, 2], [None]])
def test_the_parts_see_one_state_of_a_table(bigquery_server, duck, states):
    sql = "SELECT a.id FROM trades a JOIN trades b ON hash(a.id) = hash(b.size) WHERE b.id < 9"
    with bigquery_server.connect(bigquery_server.create_dataset(TABLES), policy="hybrid") as gw:
        with mock.patch.object(gw._connection.engine, "state_of", side_effect=[*states, 3, 3]):
            result = gw.query(sql)
        assert same_rows(rows_of(duck.sql(sql).to_arrow_table()), rows_of(result.to_arrow()))
        assert ["SYSTEM_TIME" in job.sql for job in result.jobs[-2:]] == [states != [1, 1]] * 2


def test_explain_says_what_runs_where_and_why(gw):
    explained = gw.explain("SELECT hash(sum(size)) FROM trades WHERE symbol = 'ES'")
    assert "SUM(" in explained.sql and "hash" in explained.local_sql
    assert explained.tables == {"trades": ("symbol", "size")}
    assert "Runs on this machine because of hash: DuckDB's hash is its own." in repr(explained)
    assert gw.explain("SELECT sum(size) FROM trades").local_sql is None


@pytest.mark.parametrize(
    ("denied", "sql"),
    [
        ("Join", "SELECT hash(id) FROM trades JOIN names USING (symbol)"),
        ("ln", "SELECT ln(hash(id)) FROM trades"),
        ("+", "SELECT hash(id) // 2 + 1 FROM trades"),
        ("Sort", "SELECT id FROM trades ORDER BY hash(id)"),
        ("WindowFunction", "SELECT TRY(note::INT), rank() OVER (ORDER BY id) FROM trades"),
        ("ln", "SELECT ln(price) FROM trades"),
    ],
)
def test_a_policys_refusal_is_never_split_around(gw, denied, sql):
    with pytest.raises(TranspilationError, match="the policy 'narrow'") as refusal:
        gw.query(sql, policy=HYBRID.derive("narrow", deny=[denied]))
    assert refusal.value.construct == denied


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT column_name, column_type FROM (DESCRIBE trades)",
        "FROM (DESCRIBE SELECT price * 2, hash(id) FROM trades)",
    ],
)
def test_a_description_in_a_query_fetches_no_rows(gw, duck, sql):
    assert fetched_for(gw, duck, sql) == 0


@pytest.mark.parametrize(
    "call",
    [
        "var_pop(huge)",
        "stddev(huge)",
        "sem(huge)",
        "corr(huge, id)",
        "covar_pop(huge, huge)",
        "regr_r2(id, huge)",
        "regr_slope(id, huge)",
        "max(list_stddev_pop([huge, -huge]))",
        "arg_max(id, id % 2, 3)",
        "arg_min(id, tiny > 0, 1)",
    ],
)
def test_what_only_duckdbs_own_steps_decide_is_loud_or_local(call):
    huge, tiny = [1e308, -1e308, 1e200, 3e200, 1.0], [1e-200, 2e-200, 4e-200, 0.0, 0.0]
    tables = {"t": pa.table({"id": range(5), "huge": huge, "tiny": tiny})}
    gw, sql = connect(tables, row_order={"t": "id"}), f"SELECT {call} FROM t"
    with pytest.raises(gateway.QueryFailedError, match="cannot give DuckDB's answer"):
        gw.query(sql, policy="research").to_arrow()
    assert fetched_for(gw, plain(tables), sql) == 5


@pytest.mark.parametrize("call", ["corr(tiny, id)", "regr_r2(tiny, id)", "arg_max(id, tiny, 2)"])
def test_tiny_values_and_later_ties_need_no_local_part(call):
    tables = {"t": pa.table({"id": range(5), "tiny": [1e-200, 2e-200, 4e-200, 0.0, 0.0]})}
    assert fetched_for(connect(tables, row_order={"t": "id"}), plain(tables), f"SELECT {call} FROM t") == 1


@pytest.mark.parametrize("call", ["current_query()", "stats(size)", "vector_type(size)"])
def test_what_would_describe_the_local_part_is_refused(gw, call):
    with pytest.raises(TranspilationError, match="describe the local part"):
        gw.query(f"SELECT {call} FROM trades")


def test_a_stored_time_of_24_00_is_not_read_as_midnight():
    gw = connect({"t": plain({}).sql("SELECT TIME '24:00' AS closes").to_arrow_table()})
    with pytest.raises(gateway.UnsupportedError, match=r"could not hold t\.closes"):
        gw.query("SELECT hour(closes) FROM t")


def test_a_row_order_decides_what_a_trial_of_orders_would_miss():
    trades = TRADES.take([index * 7 % 60 for index in range(60)]).append_column("place", [range(60)])
    tables = {"trades": trades, "names": NAMES.sort_by("name")}
    marked = "SELECT id, TRY(note::INT) AS number, lag(id, 7) OVER () = 23 AS hit FROM trades JOIN names USING (symbol)"
    ((wanted,),) = plain(tables).sql(f"SELECT id FROM ({marked}) WHERE hit").fetchall()
    sql = f"SELECT count(*), max(number) FROM ({marked}) WHERE hit AND id = {wanted}"
    stored = {**tables, "trades": trades.sort_by("id")}
    fetched_for(connect(stored, row_order={"trades": "place", "names": "name"}), plain(tables), sql)


@pytest.mark.parametrize("call", ["max(TRY_CAST(finest AS TIMESTAMP_S))", "mode(span ORDER BY id)"])
def test_what_bigquery_would_spell_otherwise_runs_locally(call):
    spans = "unnest([INTERVAL 30 DAY, INTERVAL 1 MONTH, INTERVAL 720 HOUR])"
    rows = f"SELECT unnest([1, 2, 3]) AS id, {spans} AS span, TIMESTAMP_NS '2026-01-05' AS finest"
    tables = {"t": plain({}).sql(rows).to_arrow_table()}
    gw, sql = connect(tables), f"SELECT {call} FROM t"
    with pytest.raises(TranspilationError):
        gw.query(sql, policy="research")
    fetched_for(gw, plain(tables), sql)


def test_files_and_other_statements_stay_out_of_reach(gw, tmp_path):
    (path := tmp_path / "secret.txt").write_text("a\n1\n")
    reads = [f"FROM {name}('{path}')" for name in ("read_csv", "read_text", "glob", "sniff_csv", "query_table")]
    for sql in [*reads, f"FROM query('FROM read_text(''{path}'')')", "DROP TABLE trades", "FROM enable_logging()"]:
        with pytest.raises(TranspilationError) as refusal:
            gw.query(sql)
        assert "hybrid" not in (refusal.value.hint or "")


def test_a_typo_is_duckdbs_own_message(gw):
    with pytest.raises(InvalidQueryError, match='"sise" not found'):
        gw.query("SELECT TRY(sise) FROM trades")


def test_the_timeout_stops_the_local_part(gw):
    with pytest.raises(gateway.QueryTimeoutError):
        gw.query("SELECT sum(hash(i + id)) FROM trades, range(100_000_000_000) r(i)", timeout=0.5)


@pytest.mark.parametrize("policy", ["strict", "research"])
def test_a_refusal_that_hybrid_lifts_says_so(gw, policy):
    with pytest.raises(TranspilationError, match="DuckDB's hash is its own") as refusal:
        gw.query("SELECT hash(id) FROM trades", policy=policy)
    assert "policy='hybrid'" in refusal.value.hint


def test_what_research_refuses_gets_duckdbs_answer():
    tables = parity_fixtures.tables()
    place = {name: table.append_column("place", pa.array(range(len(table)))) for name, table in tables.items()}
    gw, duck, refused = connect(place, row_order=dict.fromkeys(place, "place")), plain(place), set()
    duck.execute("SET enable_external_access = false")
    for case in read_cases(parity_fixtures.REFUSALS):
        try:
            duck.sql(case.sql).to_arrow_table()
            if case.name != "time-with-zone" and not gw.explain(case.sql).draws:
                fetched_for(gw, duck, case.sql)
        except duckdb.Error:
            continue
        except TranspilationError:
            refused.add(case.name)
    assert refused == {"catalog-function", "pivot-without-values"}  # the last has nothing to explain yet


def test_on_bigquery_the_parts_are_pruned_and_share_one_cap(bigquery_server, bigquery_proxy, duck):
    dataset = bigquery_server.create_dataset({"names": NAMES})
    days = date(2021, 3, 6), date(2026, 3, 5)
    bigquery_server.load(f"{dataset}.trades", SHUFFLED["trades"], partition="ts", size=2**40, days=days)
    sql = "SELECT id, name FROM trades JOIN names ON hash(id) % 3 = hash(name) % 3 WHERE ts::DATE = '2026-03-02'"
    with bigquery_proxy.connect(dataset, policy="hybrid") as gw:
        assert fetched_for(gw, duck, sql) == 15
        assert 0 < gw.bytes_billed < 2**30
        with pytest.raises(gateway.OverCapError):
            gw.query(sql, max_bytes=gw.bytes_billed - 1)
        billed = gw.bytes_billed
        with pytest.raises(TranspilationError, match="order of rows"):
            gw.query("SELECT first(price) FROM trades")
        assert gw.bytes_billed == billed
