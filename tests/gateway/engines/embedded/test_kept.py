from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import gateway
from gateway.engines.embedded import kept

TEXTS = ["", None, "it's", "'); SELECT 1; --", "\0", "a\nb\\", '"', "é☃😀\u00a0", "$1", "null", "1e5", " x "]
AWKWARD = pa.table(
    {
        "packed": TEXTS,
        'a "b': [2**63 - 1, -(2**63), None, 2**53 + 1] * 3,
        "c0": [True, None, False] * 4,
    }
)


@pytest.fixture
def calls(monkeypatch):
    made, call = [], kept.call
    monkeypatch.setattr(kept, "call", lambda tables: made.append(tables) or call(tables))
    return made


@pytest.fixture
def gw():
    with gateway.connect({}, warm=False) as connection:
        yield connection


def run(gw, sql, rows):
    with gw.writer.stage(rows) as staged:
        return gw.query_own(sql, {"t": staged}).to_arrow()


def test_a_kept_plan_reads_each_call_s_own_rows(gw, calls):
    for rows in (AWKWARD, AWKWARD, AWKWARD.slice(3, 4), AWKWARD.slice(0, 0), pa.concat_tables([AWKWARD] * 300)):
        assert run(gw, "SELECT * FROM t -- all", rows).equals(rows)
    assert len(calls) == 4


def test_other_columns_get_another_plan(gw):
    for values in ([1], [2], ["1"], ["2"], [3]):
        assert run(gw, "FROM t", pa.table({"x": values}))["x"].to_pylist() == values


@pytest.mark.parametrize("values", [[float("nan"), -0.0], [b"\xff"], ["x" * (kept.MAX_BYTES + 1)]])
def test_other_types_and_large_tables_are_scanned(gw, calls, values):
    for _ in range(3):
        assert repr(run(gw, "FROM t", pa.table({"x": values}))["x"].to_pylist()) == repr(values)
    assert not calls


def test_a_failure_leaves_the_next_call_alone(gw):
    sql = "SELECT x::INT AS x FROM t"
    for _ in range(3):
        with pytest.raises(gateway.QueryFailedError, match="'a'"):
            run(gw, sql, pa.table({"x": ["a"]}))
        assert run(gw, sql, pa.table({"x": ["1"]})).to_pylist() == [{"x": 1}]


def test_threads_get_their_own_answers(gw):
    def pairs(count):
        sql = "SELECT count(*) FROM t a JOIN t b USING (x)"
        return run(gw, sql, pa.table({"x": [count] * count})).column(0)[0].as_py()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pairs, range(1, 40))) == [count**2 for count in range(1, 40)]
