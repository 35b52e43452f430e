import datetime as dt
import math
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gateway


@pytest.fixture(params=["embedded", "reference"])
def engine(request):
    return request.param


@pytest.fixture(params=["target", "passed"])
def ask(request, engine):
    """Makes a function that queries one frame, as t, again and again on one connection."""

    def over(frame, **settings):
        tables = {"t": frame}
        is_passed = request.param == "passed"
        gw = gateway.connect({} if is_passed else tables, engine=engine, policy="research", **settings)
        return lambda sql: list(gw.query(sql, tables=tables if is_passed else None).rows())

    return over


def edit_pandas(values):
    frame = pd.DataFrame({"x": values})
    return frame, lambda value: frame.iloc.__setitem__((0, 0), value)


def edit_polars(values):
    frame = pl.DataFrame({"x": values})
    return frame, lambda value: frame.__setitem__((0, "x"), value)


def edit_under(wrap):
    return lambda values: (wrap({"x": values}), lambda value: values.__setitem__(0, value))


@pytest.mark.parametrize(
    "make",
    [
        edit_pandas,
        edit_polars,
        edit_under(pa.table),
        edit_under(dict),
        edit_under(lambda x: pd.DataFrame(x, copy=False)),
    ],
    ids=["pandas", "polars", "numpy under arrow", "numpy in a dict", "numpy under pandas"],
)
def test_a_frame_that_is_edited_in_place_is_read_again(ask, make):
    frame, edit = make(np.array([2.0]))
    query = ask(frame)
    for value, inverse in ((2.0, 0.5), (4.0, 0.25), (0.0, math.inf), (-0.0, -math.inf)):
        edit(value)
        assert query("SELECT 1 / x FROM t") == [(inverse,)]


def test_new_columns_types_and_categories_are_seen(ask):
    frame = pd.DataFrame({"x": pd.Series([1], dtype=object), "c": pd.Categorical(["a"], ["a", "b"])})
    query = ask(frame)
    assert query("FROM t") == [(1, "a")]
    frame.loc[0, "x"] = "one"
    assert query("FROM t") == [("one", "a")]
    frame["y"] = 2.5
    assert query("SELECT y FROM t") == [(2.5,)]
    frame["c"] = frame["c"].cat.reorder_categories(["b", "a"])
    with pytest.raises((gateway.BadInputError, gateway.TranspilationError), match="order of their own"):
        query("SELECT max(c) FROM t")


MOMENTS = ["2026-01-06 02:00:00.000000001", None]


@pytest.mark.parametrize(
    ("values", "expression"),
    [
        (pd.to_datetime(MOMENTS, utc=True), "x >= DATE '2026-01-06'"),
        (pd.to_datetime(MOMENTS).as_unit("s"), "hour(x)"),
        (pd.to_timedelta([36, None], unit="h"), "day(x) * 100 + hour(x)"),
        (pd.Categorical([20, 3], [20, 3]), "x + 1"),
        (pd.Categorical(["b", None]), "x || '!'"),
        (pd.Series([1, "a"], dtype=object), "x"),
        (pd.Series([1, None], dtype=object), "x"),
        ([Decimal("1.5"), None], "x"),
        ([dt.date(2026, 1, 5), None], "x"),
        (pd.array([1, None], "Int8"), "x"),
        (pd.array([True, None], "boolean"), "x"),
        ([math.nan, 1.0], "x IS NULL"),
        (pd.array(pa.array([math.nan, None]), pd.ArrowDtype(pa.float64())), "x IS NULL"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(getattr(value, "dtype", "list")),
)
def test_pandas_is_read_as_duckdb_reads_it(ask, values, expression):
    frame, sql = pd.DataFrame({"i": [1, 2], "x": values}), f"SELECT {expression} FROM t ORDER BY i"
    plain = duckdb.connect().execute("SET TimeZone = 'America/New_York'").register("t", frame)
    assert ask(frame, time_zone="America/New_York")(sql) == plain.execute(sql).fetchall()


def test_a_stream_in_a_target_can_be_queried_twice():
    gw = gateway.connect({"t": pa.table({"x": [1]}).to_reader()})
    assert gw.query("FROM t").to_pylist() == gw.query("FROM t").to_pylist() == [{"x": 1}]


def test_a_merge_does_not_cut_nanoseconds():
    gw, frame = gateway.connect({}), pd.DataFrame({"i": [1, 2], "at": pd.to_datetime(MOMENTS, utc=True)})
    with pytest.raises(gateway.BadInputError, match="at has nanoseconds"):
        gw.writer.merge([gateway.Merge("t", frame, ["i"])])
    gw.writer.merge([gateway.Merge("t", frame.assign(at=frame["at"].dt.floor("us")), ["i"])])
    assert len(gw.query("FROM t").to_arrow()) == 2
