"""What a check applies to: `where`, `by`, views, the clock and the schema. The rows are in conftest.py."""

import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway
from gateway.checks.quality import SuiteError, check_quality
from tests.gateway.checks.quality.test_declared import KINDS, run

METRICS = {
    "filtered": "count(*) FILTER (WHERE size < 0 OR price > 50) + count(*) FILTER (lit)",
    "nested": "round(sum(size) / nullif(count(DISTINCT venue), 0), 2) -- per venue",
    "ordered": "first(size ORDER BY ts DESC)",
    "subquery": "count(*) - (SELECT count(*) FROM venues)",
}


def test_each_where_gives_what_a_filter_would_in_one_scan(any_gw, queries):
    checks = [{"name": name, **check} for name, (check, _) in KINDS.items()]
    checks += [{"name": name, "metric": sql} for name, sql in METRICS.items()]
    wheres = ["venue = 'A' OR size < 0", "day > DATE '2026-03-02'"]
    together = run(
        any_gw, *({**c, "name": f"{n} {c['name']}", "where": w} for n, w in enumerate(wheres) for c in checks)
    )
    assert len(queries) == 1
    for number, where in enumerate(wheres):
        alone = run(any_gw, *checks, filter=where).metrics
        assert {name: together.metrics[f"{number} {name}"] for name in alone} == alone


def test_a_where_that_cannot_share_the_scan_still_holds(gw):
    checks = [
        {"name": "macro", "metric": "wavg(price, size)", "where": "id IN (1, 10)"},
        {"name": "guarded", "metric": "sum(CAST(CASE WHEN id > 2 THEN symbol ELSE '1' END AS INT))", "where": "id < 3"},
    ]
    assert list(run(gw, *checks, {"row_count": True}).metrics.values()) == [pytest.approx(61 / 11), 2, 10]


def test_limits_apply_to_each_group(any_gw, queries):
    levels = {"warn": {"below": 3}, "fail": {"below": 2}}
    report = run(
        any_gw,
        {"row_count": True, "by": "venue", **levels},
        {"name": "busts", "condition": "size > 0", "by": ["VENUE"], "where": "venue < 'C'", "fail": {"above": "25%"}},
        {"name": "volume", "metric": "sum(size)", "by": "venue"},
        {"name": "priced", "metric": "max(price)", "by": "venue", "fail": {"above": 1000}},
        {"not_null": "day", "by": "venue"},
    )
    assert len(queries) == 1 and report.rows == {"trades": 10}
    found = {c.name: (c.status, c.value, [(g.key["venue"], g.status) for g in c.groups]) for c in report.checks}
    assert found.pop("priced")[::2] == ("error", [("NO", "error"), (None, "error")])
    assert found == {
        "row_count": ("fail", 1, [("NO", "fail"), (None, "fail"), ("Z", "fail"), ("B", "warn")]),
        "busts": ("fail", 50, [("B", "fail")]),
        "volume": ("measured", 27, []),
        "day_not_null": ("pass", 0, []),
    }
    assert json.loads(report.to_json())["checks"][1]["groups"][0]["key"] == {"venue": "B"}


def test_groups_are_capped_and_only_suspects_come_back(gw):
    numbers = pa.table({"id": range(5000), "size": range(5000)})
    with gateway.connect({"trades": numbers}) as many:
        report = run(many, {"name": "size", "metric": "max(size)", "by": "id", "fail": {"above": 2499}})
        assert many.query(report.plan.groups[0].sql, policy="research").to_arrow().num_rows == 2501
    assert [group.value for group in report["size"].groups] == list(range(4999, 4899, -1))
    assert report["size"].message.startswith("2,500 of 5,000 groups")


def test_a_key_is_unique_within_its_group(gw):
    check = run(gw, {"unique": "venue", "by": "day", "where": "venue = 'A' AND id <> 1"}, samples=9).checks[0]
    assert ([group.key for group in check.groups], len(check.sample)) == ([{"day": date(2026, 3, 3)}], 3)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"not_null": "id", "where": "venue = 'a'"}, "Nothing was checked"),
        ({"not_null": "id", "where": "venue = 'a'", "by": "day"}, "Nothing was checked"),
        ({"metric": "count(*) FILTER (size < 0)", "where": "false", "fail": {"above": 0}}, "Nothing was checked"),
        ({"not_null": "id", "by": "vneue"}, "Did you mean venue"),
        ({"not_null": "id", "by": "lower(vneue)"}, '"venue"'),
        ({"not_null": "id", "by": "1"}, "names no column"),
        ({"not_null": "id", "by": "max(size)"}, "GROUP BY"),
        ({"not_null": "id", "where": "vneue = 'A'"}, '"venue"'),
        ({"not_null": "id", "where": "true) OR (true"}, "Not one SQL expression"),
        ({"metric": "0", "fail": {"above": 0}}, "checks nothing"),
        ({"metric": "count(*) * 0", "fail": {"above": 0}}, "checks nothing"),
        ({"condition": "'size' <> ''"}, "checks nothing"),
        ({"references": {"column": "id", "table": "TRADES"}}, "in itself"),
        ({"schema": {"id": "BIGNIT"}}, "not one of DuckDB's"),
    ],
    ids=str,
)
def test_nothing_passes_because_it_checked_nothing(gw, check, cause):
    broken, other = run(gw, {"name": "broken", **check}, {"not_null": "day"}).checks
    assert (broken.status, other.status) == ("error", "pass") and cause in broken.message


def test_a_count_may_find_no_row(gw):
    assert run(gw, {"row_count": True, "where": "size > 99", "fail": {"above": 0}})


@pytest.mark.parametrize(
    "check",
    [
        {"row_count": True, "fail": {"below": 0}},
        {"name": "n", "metric": "COUNT(*)", "warn": {"below": -1}},
        {"not_null": "id", "fail": {"above": "100%"}},
        {"not_null": "id", "unit": "fraction", "fail": {"above": 5}},
    ],
)
def test_a_limit_that_nothing_can_cross_is_refused(gw, check):
    with pytest.raises(SuiteError, match="No value can cross"):
        run(gw, check)


def test_the_rows_to_refer_to_can_be_picked(any_gw):
    reference = {"column": "venue", "table": "venues", "to": "mic"}
    assert run(any_gw, {"references": {**reference, "where": "mic <> 'B'"}}).checks[0].value == 3
    assert run(any_gw, {"references": reference}, suite={"filter": {"venues": "mic <> 'B'"}}).checks[0].value == 3
    with pytest.raises(SuiteError, match="`filter` names 'venues'"):
        run(any_gw, {"row_count": True}, suite={"tables": ["venues"], "filter": {"venues": "false"}})


def test_views_are_tables_to_checks_and_to_later_views(any_gw):
    views = {"lots": "SELECT venue, sum(size) AS lots FROM trades GROUP BY venue;", "Busy": "FROM lots WHERE lots > 2"}
    checks = [
        {"table": "busy", "row_count": True},
        {"references": {"column": "venue", "table": "busy"}},
        {"name": "share", "metric": "sum(size) - (SELECT max(lots) FROM lots)"},
        {"table": "lots", "range": {"column": "lots", "min": 0}},
    ]
    report = run(any_gw, *checks, suite={"views": views}, samples=1)
    assert list(report.metrics.values()) == [2, 3, -2, 1]
    assert report["lots_lots_range"].sample == [{"venue": "Z", "lots": -8}]
    assert (
        "Did you mean Busy?" in run(any_gw, {**checks[0], "table": "bussy"}, suite={"views": views}).checks[0].message
    )


@pytest.mark.parametrize("select", ["SELECT sise FROM trades", "FROM tradez", "DELETE FROM trades", "FROM 'a.csv'"])
def test_a_broken_view_stops_the_suite(gw, select):
    with pytest.raises(SuiteError, match=r"views\.broken: "):
        run(gw, {"row_count": True}, suite={"views": {"broken": select}})


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_as_of_fixes_every_reading_of_the_clock(engine):
    stamps = [datetime(2026, 3, day, 20, tzinfo=UTC) for day in (1, 2, 3)] + [datetime(2026, 3, 2, 21, 1, tzinfo=UTC)]
    checks = [
        {"freshness": "ts"},
        {"name": "today", "row_count": True, "where": "ts::DATE = current_date AND 'now()' = 'now' || '()'"},
        {"name": "recent", "row_count": True, "where": "ts BETWEEN ago(INTERVAL 2 DAY) AND NOW ( )"},
        {"table": "past", "row_count": True},
        {"name": "aged", "metric": "max(age(ts))"},
    ]
    suite = {"views": {"past": "FROM trades WHERE ts::TIMESTAMP < localtimestamp"}}
    with gateway.connect({"trades": pa.table({"ts": stamps})}, engine=engine, time_zone="America/New_York") as gw:
        for as_of in ("2026-03-02 16:00", "2026-03-02T21:00Z", datetime(2026, 3, 2, 21, tzinfo=UTC)):
            report = run(gw, *checks, suite=suite, as_of=as_of)
            assert list(report.metrics.values()) == [3600, 2, 2, 2, None]
        assert "as_of cannot fix" in report["aged"].message
        with pytest.raises(SuiteError, match="as_of"):
            run(gw, *checks, suite=suite, as_of="02/03/2026")


def test_the_future_is_no_sign_of_life():
    now = datetime.now(UTC)

    def check(*offsets, as_type=lambda moment: moment, **limits):
        table = pa.table({"ts": [as_type(now + timedelta(hours=hours)) for hours in offsets]})
        return run({"trades": table}, {"freshness": "ts", "fail": {"above": "2d"}, **limits}).checks[0]

    for as_type in (lambda moment: moment, datetime.date, lambda moment: moment.replace(tzinfo=None)):
        dead = check(-720, 99, as_type=as_type)
        assert dead.status == "fail" and "rows in the future=1" in dead.message
        assert (check(-1, 99, as_type=as_type).status, check(99, as_type=as_type).status) == ("pass", "error")
    assert check(-1, 99, warn={"below": 0}).status == "warn"
    assert check(-720, 99, warn={"below": 0}).status == "fail"


def test_a_schema_check_runs_no_query(any_gw, queries):
    good = {"ID": "integer", "ts": "TIMESTAMP WITH TIME ZONE", "price": "FLOAT64", "venue": "string", "lit": None}
    bad = {"szie": None, "day": "TIMESTAMP", "ts": "TIMESTAMP"}
    report = run(any_gw, {"schema": good}, {"name": "names", "schema": ["id"]}, {"name": "bad", "schema": bad})
    assert (report.metrics, queries) == ({"schema": 0, "names": 0, "bad": 3}, [])
    assert report["bad"].message.startswith("szie is missing. Did you mean size? day is DATE, not TIMESTAMP.")


def test_failures_are_written_replaced_and_never_over_other_files(any_gw):
    checks = [{"name": "../a b", "condition": "size > 0"}, {"name": "..\\A B", "unique": "id"}, {"not_null": "day"}]
    run(any_gw, *checks, failures="out")
    assert {path.name: pq.read_table(path).num_rows for path in Path("out").iterdir()} == {
        "_a_b.parquet": 4,
        "_A_B_1.parquet": 2,
    }
    run(any_gw, *checks, failures="out", filter="id = 2")
    assert [path.name for path in Path("out").iterdir()] == ["_a_b.parquet"]
    pq.write_table(pa.table({"mine": [1]}), "out/day_not_null.parquet")
    with pytest.raises(SuiteError, match="would overwrite"):
        check_quality(any_gw, {"table": "trades", "checks": checks}, failures="out")
    assert len(list(Path("out").iterdir())) == 2
