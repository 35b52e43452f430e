"""Checks that need no model, against values counted from the rows in conftest.py."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
from gateway.checks.quality import Check, Suite, SuiteError, check_quality

KINDS = {
    "rows": ({"row_count": True}, 10),
    "nulls": ({"not_null": "VENUE"}, 1),
    "nulls in either": ({"not_null": ["id", "symbol"]}, 3),
    "null percent": ({"not_null": "id", "fail": {"above": "50%"}}, 20),
    "null fraction": ({"not_null": "id", "unit": "fraction"}, 0.2),
    "repeats": ({"unique": "id"}, 1),
    "repeat percent": ({"unique": "symbol", "unit": "percent"}, 30),
    "repeated pairs": ({"unique": ["day", "venue"]}, 4),
    "range": ({"range": {"column": "price", "min": "0.1", "max": 6}}, 3),
    "NaN is in no range": ({"range": {"column": "price", "min": 0}}, 2),
    "a fraction on integers": ({"range": {"column": "size", "min": "0.4"}}, 3),
    "dates": ({"range": {"column": "day", "max": date(2026, 3, 2)}}, 6),
    "values": ({"accepted_values": {"column": "symbol", "values": ["ES", "O'N", None]}}, 6),
    "numbers": ({"accepted_values": {"column": "size", "values": ["1", 0, -3]}}, 6),
    "booleans": ({"accepted_values": {"column": "lit", "values": ["yes"]}}, 1),
    "pattern": ({"pattern": {"column": "symbol", "regex": "[A-Z]{2}"}}, 3),
    "reference": ({"references": {"column": "venue", "table": "venues", "to": "mic"}}, 1),
    "pairs": ({"references": {"column": ["venue", "symbol"], "table": "venues", "to": ["mic", "symbol"]}}, 3),
    "NULL breaks a condition": ({"condition": "size > 0 -- busts"}, 4),
    "window": ({"condition": "coalesce(size > lag(size) OVER (ORDER BY ts), true)"}, 3),
    'a "metric"': ({"metric": "sum(trades.size)"}, 25),
}


def run(gw, *checks, suite=None, **options):
    return check_quality(gw, {"table": "trades", "checks": list(checks), **(suite or {})}, **options)


def test_every_kind_shares_one_query(any_gw, queries):
    report = run(any_gw, *({"name": name, **check} for name, (check, _) in KINDS.items()), {"freshness": "ts"})
    assert [check.message for check in report.checks if check.status == "error"] == []
    values = report.metrics
    assert 5 * 3600 <= values.pop("ts_freshness") < 6 * 3600
    assert values == {name: value for name, (_, value) in KINDS.items()}
    assert len(queries) == 1
    scans = any_gw.transpile(queries[0], policy="research", encode=True).scans
    assert sum(scan.path.endswith("trades") for scan in scans) == 1


def test_a_filter_covers_checks_and_samples_but_not_a_referenced_table(any_gw):
    names = ["rows", "repeats", "repeated pairs", "reference", "window", "nulls"]
    checks = [{"name": name, **KINDS[name][0]} for name in names]
    checks.append({"table": "venues", "row_count": True})
    suite = {"filter": {"Trades": "day = DATE '2026-03-03' OR false", "venues": "mic = 'B'"}}
    report = run(any_gw, *checks, suite=suite, samples=9)
    assert list(report.metrics.values()) == [6, 0, 2, 1, 1, 1, 1]
    sampled = {check.name: sorted(str(row["size"]) for row in check.sample) for check in report.checks if check.sample}
    assert sampled == {"repeated pairs": ["10", "7", "9"], "reference": ["-8"], "window": ["-8"], "nulls": ["None"]}
    assert report.rows == {"trades": 6, "venues": 1}


def test_samples_are_capped_and_fetched_only_on_request(gw, queries):
    checks = [{"name": "bad", "condition": "size > 100"}, {"not_null": "day"}]
    assert not run(gw, *checks)["bad"].sample
    assert len(run(gw, *checks, samples=3)["bad"].sample) == 3
    assert len(queries) == 3
    with pytest.raises(SuiteError, match="samples"):
        run(gw, *checks, samples=10**6)


def test_a_file_with_nan_beside_its_statistics_and_a_column_that_bigquery_lacks():
    tags = pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int8()))
    pq.write_table(pa.table({"id": [1, 2], "price": [1.0, float("nan")], "tags": tags}), "trades.parquet")
    checks = [{"range": {"column": "price", "max": 5}}, {"name": "first", "condition": "id = min(id) OVER ()"}]
    with gateway.connect("trades.parquet") as gw:
        report = run(gw, *checks, samples=5)
    assert [(check.value, [row["id"] for row in check.sample]) for check in report.checks] == [(1, [2]), (1, [2])]


def test_spellings_of_one_table_share_its_query(gw, queries):
    report = run(gw, {"row_count": True}, {"table": "TRADES", "not_null": "id"}, filter="size < 0")
    assert (list(report.metrics.values()), len(queries)) == ([2, 0], 1)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"not_null": "vneue"}, "Did you mean venue"),
        ({"metric": "sum(sise)"}, "sise"),
        ({"metric": "size"}, "size"),
        ({"metric": "count(COLUMNS(*))"}, "one value"),
        ({"metric": "1) FROM venues --"}, "Not one SQL expression"),
        ({"metric": "1), (2"}, "Not one SQL expression"),
        ({"metric": "max('"}, "Not one SQL expression"),
        ({"metric": "1 /* "}, "Not one SQL expression"),
        ({"metric": "1; DROP TABLE trades"}, "(?i)syntax|statement|expecting"),
        ({"metric": "sum(random())"}, "random"),
        ({"metric": "sum(CAST(symbol AS BIGINT))"}, "(?i)convert"),
        ({"range": {"column": "symbol", "min": 1}}, "holds text"),
        ({"range": {"column": "size", "min": "1,5"}}, "no value for the BIGINT column"),
        ({"freshness": "size"}, "date or a timestamp"),
        ({"references": {"column": "size", "table": "venues", "to": "mic"}}, "BIGINT but venues.mic is VARCHAR"),
        ({"references": {"column": "venue", "table": "venuez"}}, "no table venuez"),
        ({"table": "quotes", "row_count": True}, "no table quotes"),
    ],
    ids=str,
)
def test_a_broken_check_is_an_error_and_the_others_run(gw, check, cause):
    report = run(gw, {"row_count": True}, {"name": "broken", **check}, {"not_null": "day"})
    assert [(check.status, check.value) for check in report.checks] == [("measured", 10), ("error", None), ("pass", 0)]
    with pytest.raises(AssertionError, match=cause):
        assert report.ok, report["broken"].message


def test_a_bad_filter_or_main_table_stops_the_suite(gw):
    for condition in ("dya = 1", "true) OR (true", ""):
        with pytest.raises(SuiteError, match="filter"):
            run(gw, {"row_count": True}, filter=condition)
    with pytest.raises(gateway.TableNotFoundError):
        run(gw, {"row_count": True}, suite={"table": "quotes"})


def test_a_dry_run_runs_nothing(gw, queries):
    report = run(gw, {"not_null": "venue"}, dry_run=True)
    assert (report.ok, report.checks, queries) == (True, (), [])
    assert "venue" in report.to_dict()["queries"][0]["googlesql"]
    assert not run(gw, {"not_null": "nothing"}, dry_run=True).ok


KEYS = st.tuples(st.sampled_from([None, "", "a", "a,b", "null"]), st.sampled_from([None, "", "b", ",b"]))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(KEYS, max_size=12), st.lists(KEYS, max_size=6))
def test_repeats_and_orphans_agree_with_python(children, parents):
    schema = pa.schema({"a": pa.string(), "b": pa.string()})
    tables = {
        name: pa.Table.from_pylist([{"a": a, "b": b} for a, b in rows], schema)
        for name, rows in {"child": children, "parent": parents}.items()
    }
    checks = [Check(unique=["a", "b"]), Check(references={"column": ["a", "b"], "table": "parent"})]
    with gateway.connect(tables) as gw:
        report = check_quality(gw, Suite(table="child", checks=checks))
    complete = [key for key in children if None not in key]
    expected = [len(complete) - len(set(complete)), sum(key not in parents for key in complete)]
    assert (list(report.metrics.values()), report.rows) == (expected, {"child": len(children)})
