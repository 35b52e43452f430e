"""What the parity cases cannot show: failures at run time, the clock, and the size of the SQL."""

import pyarrow as pa
import pytest

import gateway
import parity_fixtures
from transpiler import TranspilationError, Transpiler


@pytest.fixture(scope="module")
def reference():
    with gateway.connect(parity_fixtures.tables(), policy="research", engine="reference") as connection:
        yield connection


@pytest.mark.parametrize(
    ("expression", "text", "message"),
    [
        ("TRY_CAST(text AS DATE)", "infinity", "years 1 to 9999"),
        ("TRY_CAST(text AS DATE)", "12026-01-05", "years 1 to 9999"),
        ("TRY_CAST(text AS TIMESTAMP)", "0044-03-15 (BC)", "years 1 to 9999"),
        ("TRY_CAST(text AS TIME)", "24:00:00", "years 1 to 9999"),
        ("TRY_CAST(text AS TIMESTAMPTZ)", "2026-01-05 10:00:00 PST", "time zone name"),
        ("TRY_CAST(text AS INTERVAL)", "1.5 hours", "Write intervals like"),
        ("try_strptime(text, '%Y%m%d')", "00000105", "years 1 to 9999"),
        ("text::DATE", "2026-02-30", "Cannot read as DATE: 2026-02-30"),
        ("strptime(text, '%Y')", "x", "Cannot read as TIMESTAMP: x"),
        ("moment AT TIME ZONE text", "+05:00", "time zone name"),
        ("make_time(23, 59, text::DOUBLE)", "60", "out of range"),
        ("time_bucket(text::INTERVAL, moment)", "1 month 1 day", "does not mix"),
        ("time_bucket(INTERVAL 1 MONTH, text::TIMESTAMPTZ, 'America/Havana')", "2020-11-01 00:30-04", "go back"),
        ("time_bucket(INTERVAL 1 DAY, text::TIMESTAMPTZ, 'America/Havana')", "1993-10-10 00:30-04", "go back"),
    ],
)
def test_a_value_that_cannot_be_matched_fails_the_query(reference, expression, text, message):
    sql = f"SELECT {expression} FROM (SELECT moment, replace(zone, 'UTC', '{text}') AS text FROM moments WHERE id = 1)"
    with pytest.raises(gateway.QueryFailedError, match=message):
        reference.query(sql).to_arrow()


@pytest.mark.parametrize("expression", ["age(moment)", "age(DATE '2020-01-01')", "ago(INTERVAL 1 DAY)", "localtime"])
def test_reads_the_clock(research, expression):
    assert research.transpile(f"SELECT {expression} FROM moments").reads_clock


@pytest.mark.parametrize(
    "template",
    [
        "({} + gap)",
        "(moment + ({} - moment))",
        "date_trunc('quarter', {})",
        "time_bucket(INTERVAL 1 DAY, {}, 'Europe/London')",
        "(moment + to_days(date_diff('month', {}, moment)))",
        "strptime(strftime({}, '%c%z'), '%c%z')",
    ],
)
@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_nesting_grows_linearly(template, zone):
    transpiler = Transpiler(parity_fixtures.schemas(), policy="research", time_zone=zone)

    def size(depth):
        expression = "moment"
        for _ in range(depth):
            expression = template.format(expression)
        return len(transpiler.transpile(f"SELECT {expression} AS x FROM moments").sql)

    assert size(12) < 2.5 * size(6)


@pytest.mark.parametrize("use", ["strftime(z, '%H')", "z::TIMESTAMP_MS", "z::DATE::TIMESTAMPTZ_NS"])
def test_zoned_nanoseconds_are_refused_where_duckdb_ignores_the_session_zone(use):
    tables = {"ticks": pa.schema({"z": pa.timestamp("ns", "UTC")})}
    Transpiler(tables, "research").transpile(f"SELECT {use} FROM ticks")
    with pytest.raises(TranspilationError, match="TIMESTAMPTZ_NS"):
        Transpiler(tables, "research", time_zone="Asia/Tokyo").transpile(f"SELECT {use} FROM ticks")
