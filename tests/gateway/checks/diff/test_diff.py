import datetime as dt
import json
import math
from collections import Counter, defaultdict
from contextlib import ExitStack
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import gateway
from gateway.checks.diff import diff_tables
from gateway.checks.diff.joining import Comparison

MOMENT = dt.datetime(2026, 3, 9, 14, tzinfo=dt.UTC)
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "ts": pa.timestamp("us", "UTC"),
        "symbol": pa.string(),
        "price": pa.float64(),
        "fee": pa.decimal128(9, 2),
        "tags": pa.list_(pa.string()),
    }
)
PLACES = ["embedded", "reference", "bigquery"]
PAIRS = [(each, each) for each in PLACES] + [("embedded", "reference"), ("bigquery", "embedded")]


def trades(count, **changes):
    """`changes` are by column: the new values of some rows."""
    rows = [
        {
            "id": n,
            "ts": MOMENT + dt.timedelta(hours=n),
            "symbol": "ES",
            "price": n / 8,
            "fee": Decimal("1.50"),
            "tags": ["a"],
        }
        for n in range(count)
    ]
    for column, values in changes.items():
        for number, value in values.items():
            rows[number][column] = value
    return pa.Table.from_pylist(rows, SCHEMA)


@pytest.fixture
def place(request):
    with ExitStack() as opened:

        def connect(where, rows, **options):
            if where != "bigquery":
                return opened.enter_context(gateway.connect({"t": rows}, engine=where))
            server = request.getfixturevalue("bigquery_proxy")
            dataset = server.create_dataset()
            server.load(f"{dataset}.t", rows, **options)
            return opened.enter_context(server.connect(dataset))

        yield connect


def counts(report):
    (found,) = report.tables
    return found.only_left, found.only_right, found.changed, dict(found.columns), found.repeated_keys


def comparable(report):
    return repr(report.to_dict()["tables"][0] | {"rows_fetched": None})


@pytest.mark.parametrize("places", PAIRS, ids="-".join)
def test_every_planted_difference_is_found_with_the_same_report_on_each_engine(place, places):
    left = trades(40, symbol={3: ""}, price={5: math.nan, 6: math.nan, 7: 0.0, 8: 0.1 + 0.2}).slice(1)
    right = trades(
        42,
        symbol={3: None},
        price={5: None, 6: math.nan, 7: -0.0, 8: 0.3},
        ts={9: MOMENT + dt.timedelta(hours=9, microseconds=1)},
        fee={9: Decimal("1.51")},
        tags={10: ["a", "a"]},
    )
    right = right[::-1].select(SCHEMA.names[::-1]).set_column(5, "ID", right["id"][::-1].cast(pa.int16()))
    report = diff_tables(place(places[0], left), place(places[1], right), key="id")
    assert counts(report) == (0, 3, 5, {"symbol": 1, "price": 2, "ts": 1, "fee": 1, "tags": 1}, 0)
    assert not report and not report.tables["t"].schema
    if "bigquery" not in places:  # whose NUMERIC shows nine places
        assert comparable(report) == comparable(diff_tables({"t": left}, {"t": right}, key="id"))
    changed = [row for row in report.tables[0].samples if row.kind == "changed"]
    assert [(row.key["id"], row.columns) for row in changed[:2]] == [(3, ("symbol",)), (5, ("price",))]
    assert (changed[0].left["symbol"], changed[0].right["symbol"]) == ("", None)
    assert diff_tables(place(places[0], left), place(places[1], left[::-1]), key="id").ok
    assert counts(diff_tables(place(places[0], left), place(places[1], right))) == (5, 8, 0, {}, 0)


ROWS = st.lists(
    st.tuples(
        st.sampled_from([None, 1, 2, 3, 4, 5]),
        st.sampled_from([None, "", "N", "a|1:b"]),
        st.sampled_from([None, math.nan, math.inf, 1.5]),
    ),
    max_size=7,
)


def modelled(left, right, has_key):
    left, right = ([(key, text, repr(number)) for key, text, number in rows] for rows in (left, right))
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate((left, right)):
        for row in rows:
            groups[row[0] if has_key else None][side].append(row)
    total, columns = Counter(), Counter()
    for ours, theirs in groups.values():
        if has_key and len(ours) == len(theirs) == 1:
            total["changed"] += ours != theirs
            columns.update(name for name, a, b in zip("kst", ours[0], theirs[0], strict=True) if a != b)
        else:
            total["left"] += (Counter(ours) - Counter(theirs)).total()
            total["right"] += (Counter(theirs) - Counter(ours)).total()
            total["repeated"] += has_key and max(len(ours), len(theirs)) > 1
    return total["left"], total["right"], total["changed"], dict(columns), total["repeated"]


@pytest.mark.parametrize("engine", ["embedded", "reference"])
@settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(common=ROWS, left=ROWS, right=ROWS, has_key=st.booleans())
def test_against_a_plain_model(engine, common, left, right, has_key):
    schema = pa.schema({"k": pa.int64(), "s": pa.string(), "t": pa.float64()})
    left, right = common + left[:3], right[:3] + common
    tables = [
        {"t": pa.Table.from_pylist([dict(zip("kst", row, strict=True)) for row in rows], schema)}
        for rows in (left, right)
    ]
    with gateway.connect(tables[1], engine=engine) as other:
        assert counts(diff_tables(tables[0], other, key=["k"] * has_key)) == modelled(left, right, has_key)


def test_across_engines_only_buckets_that_differ_are_fetched(place):
    left, right = trades(3000), trades(3000, price={17: -1.0, 2500: -1.0})
    report = diff_tables(place("embedded", left), place("reference", right), key="id")
    assert counts(report) == (0, 0, 2, {"price": 2}, 0)
    assert report.tables[0].rows_fetched < 200


def test_after_the_first_checksums_only_the_days_that_differ_are_read(place, bigquery_proxy):
    right = trades(600, ts={30: MOMENT + dt.timedelta(days=20)})
    remote = place("bigquery", right, partition="ts", require_filter=True)
    report = diff_tables({"t": trades(600)}, remote, key="id", where="ts >= '2026-01-01'")
    assert counts(report) == (0, 0, 1, {"ts": 1}, 0)
    assert len(bigquery_proxy.jobs[-1].reads[0].partitions) == 2
    assert report.bytes_billed == sum(job.bytes_billed for job in bigquery_proxy.jobs)
    with pytest.raises(gateway.OverCapError, match="This run has used"):
        diff_tables({"t": trades(600)}, remote, key="id", where="ts >= '2026-01-02'", max_bytes="25MiB")


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_a_tolerance_and_columns_left_out(place, engine):
    left = place("embedded", trades(9, price={1: 1e300, 2: math.nan}))
    right = place(engine, trades(9, price={1: 1.0000001e300, 2: math.nan, 3: 3 / 8 + 1e-9, 4: 0.6}, symbol={5: "x"}))
    assert counts(diff_tables(left, right, key="id", tolerance=1e-6, exclude="SYMBOL"))[2:4] == (2, {"price": 2})


def test_one_nanosecond_counts(place):
    def moments(*ticks):
        return pa.table({"id": range(len(ticks)), "at": pa.array(ticks, pa.timestamp("ns"))})

    assert counts(diff_tables({"t": moments(1000, 2001)}, {"t": moments(1000, 2002)}, key="id"))[2] == 1
    coarse = moments(1000, 2000).cast(pa.schema({"id": pa.int64(), "at": pa.timestamp("us")}))
    assert counts(diff_tables({"t": moments(1000, 2001)}, place("reference", coarse), key="id"))[2] == 1


@pytest.mark.parametrize("zone", ["UTC", None])
@pytest.mark.parametrize("where", PLACES)
def test_nanoseconds_compare_with_a_copy_in_zoned_microseconds(place, where, zone):
    fine = pa.table({"id": [1, 2, 3], "at": pa.array([-1000, 2000, 3001], pa.timestamp("ns", zone))})
    coarse = pa.table({"id": [1, 2, 3], "at": pa.array([-1, 2, 3], pa.timestamp("us", "UTC"))})
    assert counts(diff_tables({"t": fine}, place(where, coarse), key="id")) == (0, 0, 1, {"at": 1}, 0)


def test_a_pandas_frame_keeps_its_nanoseconds_and_its_named_index(tmp_path):
    def frame(tick):
        return pd.DataFrame({"px": [1.5, 2.5]}, index=pd.to_datetime([1000, tick], utc=True).rename("at"))

    assert counts(diff_tables({"t": frame(2001)}, {"t": frame(2002)}, key="px")) == (0, 0, 1, {"at": 1}, 0)
    frame(2001).to_parquet(tmp_path / "t.parquet")
    assert diff_tables({"t": frame(2001)}, tmp_path).ok
    waits = {"t": pd.DataFrame({"wait": pd.to_timedelta([1001])})}
    with pytest.raises(gateway.BadInputError, match=r"t\.wait has nanoseconds"):
        diff_tables(waits, waits)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_a_subquery_in_the_condition_reads_each_sides_own_tables(place, left, right):
    latest = "id = (SELECT max(id) FROM t)"
    assert counts(diff_tables(place(left, trades(2)), place(right, trades(3)), key="id", where=latest))[:3] == (1, 1, 0)


def test_no_table_is_passed_over_for_its_name():
    with pytest.raises(gateway.BadInputError, match="needs the name duckbq_right"):
        diff_tables({"duckbq_right": trades(1)}, {"duckbq_right": trades(2)})
    with gateway.connect({"t": trades(1)}) as both:
        both.tables = lambda: ["T", "t"]  # as a BigQuery dataset may
        with pytest.raises(gateway.BadInputError, match="T and t differ only in case"):
            diff_tables(both, {"t": trades(1)})
        assert diff_tables(both, {"t": trades(1)}, table="t").ok


def test_differences_of_schema_and_of_tables(tmp_path):
    with duckdb.connect(tmp_path / "right.duckdb") as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS id, '1' AS size, 2.5::DOUBLE AS px, 0 AS extra")
        con.execute("CREATE TABLE u AS FROM range(3)")
    left = {"T": pa.table({"id": [1], "size": [1], "px": [2], "mine": [0]})}
    first, second = diff_tables(left, tmp_path / "right.duckdb", key={"t": "id"}).tables
    assert first.schema == [
        "mine is only on the left",
        "extra is only on the right",
        "size is integer on the left and text on the right, so its values are not compared",
        "px is integer on the left and float on the right",
    ]
    assert (first.columns, second.only_right, second.schema) == ({"px": 1}, 3, ["the table is only on the right"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "ids"}, "the left t has no column ids. Did you mean id"),
        ({"key": {"tt": "id"}}, "no table tt. Did you mean t"),
        ({"table": "tt"}, "On the left: There is no table tt. Did you mean t"),
        ({"exclude": ["prize"]}, "Did you mean price"),
        ({"exclude": SCHEMA.names}, "no column of t is left"),
        ({"exclude": "id", "key": "id"}, "t.id is left out"),
        ({"where": "prize > 1"}, 'where: on the left t.*"price"'),
        ({"where": "id < 0"}, "nothing was compared"),
        ({"where": "true) OR (true"}, "Not one SQL expression"),
        ({"tolerance": 0.1}, "needs a key"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(gateway.GatewayError, match=message):
        diff_tables({"t": trades(2)}, {"t": trades(2)}, **options)


def test_the_command(duckbq, tmp_path):
    files = tmp_path / "monday.parquet", tmp_path / "copy.parquet"
    for path, rows in zip(files, (trades(5), trades(5, symbol={2: "\x1b[2J"})), strict=True):
        parquet.write_table(rows, path)
    assert duckbq("diff", files[0], files[0]).code == 0
    shown = duckbq("diff", *files, "--key", "id")
    assert (shown.code, "id=2" in shown.out, "\x1b" in shown.out) == (1, True, False)
    (table,) = json.loads(duckbq("diff", *files, "--key", "id", "--json").out)["tables"]
    assert (table["only_left"], table["only_right"], table["changed"], table["columns"]) == (0, 0, 1, {"symbol": 1})
    assert 'failures="1"' in duckbq("diff", *files, "--junit").out
    (tmp_path / "empty").mkdir()
    assert duckbq("diff", tmp_path / "empty", tmp_path / "empty").code == 2


@pytest.mark.parametrize("where", [None, "id < 90"])
@pytest.mark.parametrize("key", ["id", "symbol", ["ts", "tags"], None])
def test_a_join_that_runs_out_of_memory_is_done_in_slices(monkeypatch, key, where):
    left, right = trades(100, symbol={n: f"S{n // 2}" for n in range(40)}), trades(97, price={5: 1.0, 60: None})
    right = right.set_column(0, "id", right["id"].cast(pa.decimal128(24, 2)))
    whole = diff_tables({"t": left}, {"t": right}, key=key, where=where, samples=2)
    run = Comparison._run

    def in_little_memory(self, side, *rest):
        if "hash(" not in side.select:
            raise gateway.QueryFailedError("Out of Memory Error: failed to pin block")
        run(self, side, *rest)

    monkeypatch.setattr(Comparison, "_run", in_little_memory)
    sliced = diff_tables({"t": left}, {"t": right}, key=key, where=where, samples=2)
    assert counts(sliced) == counts(whole) and any(counts(whole))
    kinds = [Counter(row.kind for row in report.tables[0].samples) for report in (sliced, whole)]
    assert kinds[0] == kinds[1]


def test_a_join_that_no_slice_fits_is_an_error(monkeypatch):
    def in_no_memory(*_):
        raise gateway.QueryFailedError("Out of Memory Error: failed to pin block")

    monkeypatch.setattr(Comparison, "_run", in_no_memory)
    with pytest.raises(gateway.QueryFailedError, match="Out of Memory"):
        diff_tables({"t": trades(3)}, {"t": trades(3)}, key="id")
