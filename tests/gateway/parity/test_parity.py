import datetime as dt
import math
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest

import gateway
from gateway.engines.embedded import EmbeddedEngine
from gateway.parity import read_cases
from gateway.parity.judging import Answer, judge, schema_difference
from transpiler import Transpiler

TABLE = pa.table({"id": [1, 2, 3, 4], "k": [1, 1, 2, None], "x": [0.1, 0.2, math.nan, None]})


@pytest.fixture(scope="module")
def gw():
    return gateway.connect({"t": TABLE}, policy="research")


@pytest.fixture
def emitting(monkeypatch):
    """Makes the transpiler emit the given GoogleSQL, so that parity has a fault to find."""

    def install(googlesql):
        transpile = Transpiler.transpile
        monkeypatch.setattr(Transpiler, "transpile", lambda *a, **k: replace(transpile(*a, **k), sql=googlesql))

    return install


@pytest.mark.parametrize(
    ("sql", "outcome"),
    [
        ("SELECT k, sum(x), count(*) FROM t GROUP BY k", "same"),
        ("SELECT id FROM t ORDER BY k", "same"),
        ("SELECT id FROM t WHERE false", "same"),
        ("SELECT id FROM (FROM t ORDER BY id DESC) LIMIT 2", "same"),
        ("SELECT id FROM t ORDER BY k LIMIT 1", "depends on ties"),
        ("SELECT id, row_number() OVER (ORDER BY k) FROM t", "depends on ties"),
        ("SELECT hash(id) FROM t", "refused"),
        ("SELECT nope FROM t", "skipped"),
        ("SELECT id * 9223372036854775807 FROM t", "skipped"),
        ("SELECT now()", "unjudged"),
    ],
)
def test_verdicts(gw, sql, outcome):
    verdict = gw.parity(sql)
    assert (verdict.outcome, verdict.ok) == (outcome, outcome in ("same", "depends on ties"))


def test_a_tiebreak_settles_ties():
    gw = gateway.connect({"t": TABLE}, policy="research", tiebreak={"t": ["id"]})
    assert gw.parity("SELECT id, row_number() OVER (ORDER BY k) FROM t").outcome == "same"


@pytest.mark.parametrize(
    ("sql", "googlesql", "outcome", "detail"),
    [
        ("SELECT id FROM t", "SELECT id FROM t WHERE id <> 3", "different", "DuckDB row 3: (3)"),
        ("SELECT k FROM t", "SELECT DISTINCT k FROM t", "different", "DuckDB has 4 rows"),
        ("SELECT k FROM t", "SELECT IFNULL(k, 0) FROM t", "different", "(NULL)"),
        ("SELECT x FROM t", "SELECT x + 1e-8 FROM t", "different", "0.10000001"),
        ("SELECT x FROM t", "SELECT x + 1e-12 FROM t ORDER BY id DESC", "same", ""),
        ("SELECT x FROM t", "SELECT IF(IS_NAN(x), NULL, x) FROM t", "different", "(nan)"),
        ("SELECT id FROM t ORDER BY k", "SELECT id FROM t ORDER BY k", "different", "another order"),
        ("SELECT id FROM t ORDER BY k", "SELECT id FROM t ORDER BY k NULLS LAST, id DESC", "same", ""),
        # No order of the input moves these ties.
        (
            "FROM (VALUES (1::BIGINT), (2)) v(a) ORDER BY a > 0;",
            "SELECT a FROM UNNEST([1, 2]) a ORDER BY -a",
            "same",
            "",
        ),
        ("(FROM (VALUES (1), (2)) v(a) ORDER BY a > 0)", "SELECT a FROM UNNEST([1, 2]) a ORDER BY -a", "same", ""),
        ("SELECT id, k FROM t ORDER BY k LIMIT 1", "SELECT 2, 1", "depends on ties", "tiebreak"),
        ("SELECT id, k FROM t ORDER BY k LIMIT 1", "SELECT 2, 5", "different", "column k"),
        ("SELECT id FROM t LIMIT 2", "SELECT id FROM t LIMIT 3", "different", "has 3"),
        ("SELECT id FROM t", "SELECT nope FROM t", "invalid", "nope"),
        ("SELECT max(id) FROM t", "SELECT MAX_BY(id, k) FROM t", "unjudged", "MAX_BY"),
    ],
)
def test_faults_are_found_and_freedoms_allowed(gw, emitting, sql, googlesql, outcome, detail):
    emitting(googlesql)
    verdict = gw.parity(sql)
    assert verdict.outcome == outcome
    assert detail in verdict.detail


def test_a_fault_shared_by_both_emitted_queries_is_found(gw, monkeypatch):
    transpile = Transpiler.transpile
    monkeypatch.setattr(
        Transpiler, "transpile", lambda self, sql, *a, **k: transpile(self, f"{sql} AND id < 4", *a, **k)
    )
    assert gw.parity("SELECT id FROM t WHERE id > 1").outcome == "different"


def test_names_and_types_are_compared():
    wanted = pa.schema({"a": pa.int32()})
    assert not schema_difference(wanted, wanted)
    for got in ({"a": pa.int64()}, {"A": pa.int32()}, {"a": pa.int32(), "b": pa.int32()}):
        assert "Column" in schema_difference(wanted, pa.schema(got))


def test_nested_values_and_nanoseconds_are_compared():
    def answer(x, nanoseconds):
        return Answer(pa.table({"s": [{"xs": [x, math.nan]}], "at": pa.array([nanoseconds], pa.timestamp("ns"))}))

    outcomes = [
        judge([answer(1.0, 1)], got, ordered=False)[0] for got in (answer(1 + 1e-12, 1), answer(1.1, 1), answer(1.0, 2))
    ]
    assert outcomes == ["same", "different", "different"]


def test_both_sides_get_the_same_stated_sample(gw):
    verdict = gw.parity("SELECT id FROM t WHERE id > $n", {"n": 1}, rows=3)
    assert (verdict.outcome, verdict.rows) == ("same", 2)
    assert "first 3 rows" in repr(verdict)


def test_generated_rows_find_what_tidy_data_hides(emitting):
    gw = gateway.connect({"t": pa.table({"x": [1.0, 2.0]})})
    emitting("SELECT x FROM t WHERE x > 1")
    assert gw.parity("SELECT x FROM t WHERE x > 1").ok
    first, again = (gw.parity("SELECT x FROM t WHERE x > 1", generated=True, seed=1) for _ in range(2))
    assert "(nan)" in first.detail
    assert first == again


def test_case_files(tmp_path):
    (tmp_path / "a.sql").write_text(
        "-- About this file.\n\n-- first\nSELECT '\n-- text;'\n-- a remark\nFROM t\n-- second one\n"
        "WITH a AS (\n-- inner\nSELECT 1) FROM a;\nSELECT 3; SELECT 4\n\n-- bad\nDROP TABLE t"
    )
    assert [(case.name, case.line, case.sql) for case in read_cases(tmp_path)] == [
        ("first", 4, "SELECT '\n-- text;'\n-- a remark\nFROM t"),
        ("second one", 9, "WITH a AS (\n-- inner\nSELECT 1) FROM a"),
        ("line 12", 12, "SELECT 3"),
        ("line 12", 12, "SELECT 4"),
        ("bad", 15, "DROP TABLE t"),
    ]


TIED = pa.table({"id": [1, 2, 3, 4, 5], "day": [1, 2, 3, 4, 4], "n": [2, 3, 7, 4, 5]})
RUNNING = "SELECT id, day * 2 AS d, min(n * n) OVER (ORDER BY day DESC ROWS UNBOUNDED PRECEDING) AS low FROM t"


@pytest.mark.parametrize(
    ("low", "ending", "outcome"),
    [
        ([4, 9, 16, 16, 16], "", "depends on ties"),
        ([4, 9, 16, 16, 25], " ORDER BY id", "depends on ties"),
        ([4, 8, 16, 16, 16], "", "different"),  # in a row with no tie
        ([9, 4, 16, 16, 16], "", "different"),  # the right values, in the wrong rows
        ([4, 9, 16, 16, 24], "", "different"),  # what the tie gives in no order
        ([4, 9, 16, 16, 16], " ORDER BY id DESC", "different"),
    ],
)
def test_a_tie_excuses_only_what_it_can_change(emitting, low, ending, outcome):
    emitting(f"SELECT id, day * 2, {low}[OFFSET(id - 1)] FROM t ORDER BY id")
    assert gateway.connect({"t": TIED}, policy="research").parity(RUNNING + ending).outcome == outcome


def test_a_tiebreak_may_not_change_what_has_no_tie(monkeypatch):
    sql = "SELECT id, sum(n) OVER (ORDER BY day) AS total FROM t"
    transpile = Transpiler.transpile
    monkeypatch.setattr(
        Transpiler, "transpile", lambda self, _, *a, **k: transpile(self, sql.replace("day", "day, id"), *a, **k)
    )
    assert gateway.connect({"t": TIED}, policy="research", tiebreak={"t": ["id"]}).parity(sql).outcome == "different"


@pytest.mark.parametrize(
    ("sql", "outcome"),
    [
        ("SELECT arg_max(n, day) FROM t", "depends on ties"),
        ("SELECT n FROM t ORDER BY day DESC LIMIT 1", "depends on ties"),
        ("SELECT arg_max(n, id) FROM t", "same"),
        ("SELECT sum(n) FROM t", "same"),
    ],
)
def test_ties_past_the_sample(sql, outcome):
    assert gateway.connect({"t": TIED}, policy="research").parity(sql, rows=3).outcome == outcome


@pytest.mark.parametrize("is_passed", [False, True])
def test_duckdb_reads_the_users_own_frame(monkeypatch, is_passed):
    frame = pd.DataFrame({"n": [1, 2]})
    gw, tables = gateway.connect({} if is_passed else {"t": frame}), {"t": frame} if is_passed else None
    assert gw.parity("SELECT n FROM t WHERE n > 1", tables=tables).rows == 1
    frame.loc[0, "n"] = 5
    assert gw.parity("SELECT n FROM t WHERE n > 1", tables=tables).rows == 2
    misread = pa.table({"n": [7, 7]})
    monkeypatch.setattr("gateway.connection.tables.to_table", lambda _: misread)
    monkeypatch.setattr(EmbeddedEngine, "head", lambda self, info, rows: misread)
    assert gw.parity("SELECT n FROM t WHERE n > 1", tables=tables).outcome == "different"


def test_bigquery_is_sampled_without_a_scan(bigquery_server, bigquery_proxy):
    dataset = bigquery_server.create_dataset({})
    ticks = pa.table({"day": [dt.date(2026, 1, day) for day in (5, 6, 6)], "n": [1, 2, 3]})
    bigquery_server.load(f"{dataset}.t", ticks, partition="day", require_filter=True, size=2**40)
    gw = bigquery_server.connect(dataset, policy="research")
    sql = "SELECT {} FROM t WHERE day >= DATE '2026-01-01'"
    outcomes = [
        gw.parity(sql.format(value), rows=rows, engine="reference").outcome
        for value, rows in (("sum(n)", 2), ("arg_max(n, day)", 2), ("arg_max(n, day)", 3))
    ]
    assert outcomes == ["same", "same on the sample", "depends on ties"]
    assert not bigquery_proxy.jobs


def test_a_tie_after_a_sort_is_found(emitting):
    sql = "SELECT id, lag(n) OVER (ORDER BY day) AS before FROM (FROM t ORDER BY id LIMIT 5)"
    outcomes = set()
    for before in ("7, 4", "5, 7"):
        emitting(f"SELECT id, [NULL, 2, 3, {before}][OFFSET(id - 1)] FROM t")
        outcomes.add(gateway.connect({"t": TIED}, policy="research").parity(sql).outcome)
    assert outcomes == {"same", "depends on ties"}


def test_a_view_is_queried_for_its_sample_only_if_that_is_cheap(bigquery_server, bigquery_proxy):
    dataset = bigquery_server.create_dataset({"small": TIED})
    bigquery_server.load(f"{dataset}.large", TIED, size=2**33)
    bigquery_server.run("CREATE VIEW dear AS SELECT * FROM large; CREATE VIEW cheap AS SELECT * FROM small", dataset)
    gw, before = bigquery_server.connect(dataset, max_bytes="1TB"), len(bigquery_proxy.jobs)
    dear = gw.parity("SELECT n FROM dear", engine="reference")
    assert (dear.outcome, len(bigquery_proxy.jobs)) == ("same", before)
    assert "generated rows for dear" in dear.summary
    assert gw.parity("SELECT n FROM cheap", engine="reference").rows == 5


def test_a_tie_of_many_rows_may_go_a_way_that_no_order_tried(emitting):
    gw = gateway.connect({"t": pa.table({"id": range(300), "day": [1] * 300})}, policy="research")
    for chosen in (17, 101):
        emitting(f"SELECT id, id = {chosen} FROM t")
        assert gw.parity("SELECT id, row_number() OVER (ORDER BY day) = 1 AS a FROM t").outcome == "depends on ties"


def test_a_table_partitioned_by_arrival_is_listed(bigquery_server, bigquery_proxy):
    dataset = bigquery_server.create_dataset({})
    bigquery_server.run("CREATE TABLE t (id INT64) PARTITION BY _PARTITIONDATE; INSERT INTO t (id) VALUES (7)", dataset)
    gw, before = bigquery_server.connect(dataset), len(bigquery_proxy.jobs)
    verdict = gw.parity("SELECT id FROM t WHERE id = 7 OR _PARTITIONDATE = DATE '2001-01-01'", engine="reference")
    assert (verdict.outcome, verdict.rows, len(bigquery_proxy.jobs)) == ("same", 1, before)
