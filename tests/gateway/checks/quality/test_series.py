"""Time-series checks, against planted faults and against a plain Python model."""

import itertools
import math
import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway
from gateway.checks.quality import SuiteError, check_quality

OPEN = datetime(2026, 3, 6, 23, 59, 50, tzinfo=UTC)  # 18:59:50 in New York, whose clocks change two days later
SCHEMA = pa.schema({"symbol": pa.string(), "seq": pa.int64(), "ts": pa.timestamp("us", "UTC"), "bid": pa.float64()})
BY = ["symbol", "ts::DATE AS day"]
CHECKS = [
    {"gap": "ts", "by": BY, "warn": {"above": 2}, "fail": {"above": 60}},
    {"sequence": "seq", "by": BY},
    {"increasing": {"column": "ts", "order": "seq"}, "by": BY[::-1]},
    {"jump": {"column": "bid", "order": "seq"}, "by": BY, "fail": {"above": "10%"}},
    {"stale": {"column": "bid", "order": ["ts", "seq"]}, "by": BY, "where": "symbol <> 'GAP'", "fail": {"above": "5s"}},
]


def feed():
    """Each symbol ticks once a second on two days, and on the second has the fault that it is named after."""
    rows = []
    for symbol, day in itertools.product(["OK", "GAP", "LOST", "BACK", "JUMP", "NAN", "STUCK", None], (0, 3)):
        ticks = [
            {"symbol": symbol, "seq": n, "ts": OPEN + timedelta(days=day, seconds=n), "bid": 100.0 + n % 2}
            for n in range(20)
        ]
        ticks[3]["ts"] = ticks[2]["ts"]  # a tie and a missing price are no faults of these kinds
        ticks[8]["bid"] = None
        for n, tick in enumerate(ticks if day else ()):
            if symbol == "GAP" and n >= 12:
                tick["ts"] += timedelta(minutes=2)
            if symbol in ("LOST", None) and n >= 12:
                tick["seq"] += 3 if symbol else 1
            if symbol == "BACK" and n in (12, 13):
                tick["ts"] += timedelta(seconds=1 if n == 12 else -1)
            if symbol == "JUMP" and n >= 9:  # just after the missing price
                tick["bid"] += 50
            if symbol == "NAN" and n == 19:
                tick["bid"] = math.nan
            if symbol == "STUCK" and n >= 12:  # to the end
                tick["bid"] = 100.5
        rows += ticks
    random.Random(1).shuffle(rows)
    return pa.Table.from_pylist(rows, SCHEMA)


def run(gw, *checks, **options):
    return check_quality(gw, {"table": "quotes", "checks": list(checks)}, **options)


def test_planted_faults_are_found_alike_on_every_engine(bigquery_server, queries):
    tables, zone = {"quotes": feed()}, {"time_zone": "America/New_York"}
    connections = [gateway.connect(tables, engine=engine, **zone) for engine in ("embedded", "reference")]
    reports = []
    for gw in [*connections, bigquery_server.connect(bigquery_server.create_dataset(tables), **zone)]:
        with gw:
            reports.append(run(gw, *CHECKS).to_dict()["checks"])
    assert reports[0] == reports[1] == reports[2]
    assert len(queries) == 3
    found = {
        check["name"]: [(group["key"]["symbol"], group["value"], group["at"]["ts"][11:19]) for group in check["groups"]]
        for check in reports[0]
    }
    assert found == {
        "ts_gap": [("GAP", 121, "20:02:02")],
        "seq_sequence": [("LOST", 3, "20:00:02"), (None, 1, "20:00:02")],
        "ts_increasing": [("BACK", 1, "20:00:02")],
        "bid_jump": [("NAN", "inf", "20:00:09"), ("JUMP", pytest.approx(5000 / 101), "19:59:59")],
        "bid_stale": [("STUCK", 7, "20:00:09")],
    }
    assert {group["key"]["day"] for check in reports[0] for group in check["groups"]} == {"2026-03-09"}
    assert reports[0][0]["message"].startswith("1 of 16 groups. Worst is symbol=GAP, day=2026-03-09: above 60 at ts=")


def model(rows):
    def steps(*names):
        present = sorted(tuple(row[name] for name in names) for row in rows if None not in map(row.get, names))
        return list(itertools.pairwise(present))

    quotes = [pair[0] for pair in steps("ts", "bid")] + [pair[1] for pair in steps("ts", "bid")[-1:]]
    marks = [next(run)[0] for _, run in itertools.groupby(quotes, key=lambda quote: quote[1])] + [quotes[-1][0]]
    return {
        "ts_gap": max((b[0] - a[0]).total_seconds() for a, b in steps("ts")),
        "seq_sequence": sum(max(b[0] - a[0] - 1, 0) for a, b in steps("seq")),
        "ts_increasing": sum(b[1] < a[1] for a, b in steps("seq", "ts")),
        "bid_jump": pytest.approx(max(abs(b[1] / a[1] - 1) * 100 for a, b in steps("seq", "bid"))),
        "bid_stale": max((b - a).total_seconds() for a, b in itertools.pairwise(marks)),
    }


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_each_group_has_the_value_of_a_plain_loop_whatever_the_spacing(engine):
    rng, rows = random.Random(7), {}
    for symbol in range(5):
        steps = [0, 0, 1, 2, 2**20, 2**21, 2**30, 2**42, 2**43][: rng.randint(3, 9)]
        times, numbers = (list(itertools.accumulate(rng.choices(steps, k=15), initial=-(2**22))) for _ in "ab")
        ticks = [
            {"seq": seq, "ts": OPEN + timedelta(microseconds=rng.choice([micros] * 5 + times[:1])), "bid": bid}
            for seq, micros, bid in zip(numbers, times, rng.choices([1.0, 1.0, 1.0, 2.5, -4.0], k=16), strict=True)
        ]
        rows[str(symbol)] = [{name: None if rng.random() < 0.1 else v for name, v in t.items()} for t in ticks * 2]
    table = pa.Table.from_pylist([{"symbol": key, **row} for key, each in rows.items() for row in each], SCHEMA)
    kinds = [dict([next(iter(check.items()))]) for check in CHECKS[:4]] + [{"stale": {"column": "bid", "order": "ts"}}]
    checks = [{**kind, "by": "symbol", "validator": lambda _: False} for kind in kinds]
    with gateway.connect({"quotes": table}, engine=engine) as gw:
        report, whole = run(gw, *checks), run(gw, *kinds)
    for symbol, ticks in rows.items():
        values = {c.name: next(g.value for g in c.groups if g.key == {"symbol": symbol}) for c in report.checks}
        assert values == model(ticks)
    assert whole.metrics == model(table.to_pylist())


def test_no_window_sorts_a_whole_series_on_bigquery():
    with gateway.connect({"quotes": feed()}) as gw:
        [query] = run(gw, {"gap": "ts"}, dry_run=True).to_dict()["queries"]
    windows = query["sql"].split("OVER (")[1:]
    assert len(windows) == 5 and all("// 2097152" in each.partition("ORDER BY")[0] for each in windows)


def test_a_move_equal_to_its_limit_passes_and_one_from_zero_fails():
    table = pa.table({"symbol": list("aabbcc"), "seq": [1, 2] * 3, "bid": [1.0, 1.1, 0.0, 0.0, 0.0, 0.1]})
    [check] = run({"quotes": table}, {**CHECKS[3], "by": "symbol"}).checks
    assert [(group.key, group.value) for group in check.groups] == [({"symbol": "c"}, math.inf)]


def test_failures_holds_the_rows_after_each_fault(tmp_path):
    with gateway.connect({"quotes": feed()}, time_zone="America/New_York") as gw:
        report = run(gw, *CHECKS, failures=tmp_path / "out", samples=1)
    written = {
        check.name: {(row["symbol"], row["seq"]) for row in pq.read_table(check.failures_file).to_pylist()}
        for check in report.checks
    }
    assert written == {
        "ts_gap": {("GAP", 12)},
        "seq_sequence": {("LOST", 15), (None, 13)},
        "ts_increasing": {("BACK", 13)},
        "bid_jump": {("JUMP", 9), ("NAN", 19)},
        "bid_stale": {("STUCK", 19)},
    }
    assert all(list(check.sample[0]) == SCHEMA.names for check in report.checks)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"gap": "seq"}, "needs a date or a time, but seq is BIGINT"),
        ({"sequence": "symbol"}, "needs a number"),
        ({"gap": "tss"}, "Did you mean ts?"),
        ({"increasing": {"column": "ts", "order": "sqe"}}, "Did you mean seq?"),
        ({"increasing": {"column": "ts", "order": "TS"}}, "an order or a group of its own"),
        ({"increasing": {"column": "ts", "order": "seq"}, "by": "ts"}, "an order or a group of its own"),
        ({"increasing": {"column": "ts", "order": "symbol"}}, "to order by"),
        ({"sequence": "seq", "by": ["symbol", "ts", "seq + 0"]}, "no two rows to compare"),
        ({"sequence": "seq", "where": "symbol = 'NONE'"}, "no two rows to compare under its `where`"),
        ({**CHECKS[3], "where": "bid IS NULL", "by": "symbol"}, "The value is NULL"),
    ],
    ids=str,
)
def test_what_checks_nothing_is_an_error(check, cause):
    [result] = run({"quotes": feed()}, check).checks
    assert result.status == "error" and cause in result.message


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"jump": {"column": "bid", "order": "seq"}, "fail": {"above": 0.1}}, "written like 5%"),
        ({"gap": "ts", "fail": {"above": "5%"}}, "written like 90s"),
        ({"gap": "ts", "fail": {"below": "0s"}}, "No value can cross"),
        ({"stale": {"column": "bid", "ordr": "ts"}}, "did you mean `order`"),
    ],
)
def test_a_mistake_stops_the_suite(check, cause):
    with pytest.raises(SuiteError, match=cause):
        run({"quotes": feed()}, check)
