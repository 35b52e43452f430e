import datetime as dt

import duckdb
import pyarrow as pa
import pytest

import gateway

TRADES = pa.table({"ts": [dt.datetime(2026, 7, 1, 23, tzinfo=dt.UTC)], "size": [7]})


def answer(con, sql, **options):
    with gateway.connect({"trades": TRADES}, like=con, policy="research", **options) as gw:
        return list(gw.query(sql).rows())


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_the_time_zone_is_followed_unless_one_is_given(engine):
    con = duckdb.connect().execute("SET TimeZone = 'Asia/Tokyo'")
    assert answer(con, "SELECT hour(ts) FROM trades", engine=engine) == [(8,)]
    assert answer(con, "SELECT hour(ts) FROM trades", engine=engine, time_zone="UTC") == [(23,)]


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("SET integer_division = true", "integer_division"),
        ("SET default_order = 'DESC'", "default_order"),
        ("SET null_order = 'NULLS_FIRST'", "null_order"),
        ("SET default_collation = 'nocase'", "default_collation"),
        ("SET ieee_floating_point_ops = false", "ieee_floating_point_ops"),
        ("SET Calendar = 'japanese'", "calendar"),
        ("CREATE SCHEMA mine; USE mine", "search_path"),
        ("CREATE TABLE Trades AS SELECT 1 AS size", "Trades is a table"),
        ("CREATE TEMP TABLE trades (size INT); CREATE VIEW v AS FROM trades", "trades is a table"),
    ],
)
def test_what_would_change_the_answer_is_refused(statement, name):
    con = duckdb.connect().execute(statement)
    with pytest.raises(gateway.BadInputError, match=name):
        answer(con, "FROM v" if "VIEW" in statement else "FROM main.trades")


def test_a_database_files_tables_stand_for_the_targets(tmp_path):
    con = duckdb.connect(tmp_path / "copy.duckdb")
    con.execute("CREATE TABLE trades (size INT); CREATE VIEW v AS SELECT size FROM trades; SET default_order = 'ASC'")
    assert answer(con, "FROM v") == [(7,)]


def test_a_variable_is_not_read_as_null():
    with pytest.raises(gateway.TranspilationError, match="getvariable"):
        answer(duckdb.connect().execute("SET VARIABLE n = 5"), "SELECT getvariable('n')")
