import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

import gateway
from gateway.core.googlesql import check_one_select


@pytest.mark.parametrize(
    "sql",
    [
        "# note\n(SELECT 1) /* ; DROP TABLE t */ ;  -- end",
        "with a AS (SELECT ';x', \"it's; \", '''a\n'; b''', r'\\'; c', `d;e`) SELECT * FROM a",
        "FROM t |> WHERE drop_count > 0",
    ],
)
def test_one_select_passes(sql):
    assert check_one_select(sql) is None


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "DELETE FROM t WHERE true",
        "/* SELECT */ DROP TABLE t",
        "SELECT 1; DROP TABLE t",
        "SELECT 1 -- x\r; DROP TABLE t",
        "SELECT '\\\\'; DROP TABLE t -- '",
        "SELECT 1 /* /* */; DROP TABLE t -- */",
        "FROM t |> /**/ INSERT INTO u",
        "EXPORT DATA OPTIONS (uri = 'x') AS SELECT 1",
    ],
)
def test_anything_else_is_refused(sql):
    with pytest.raises(gateway.TranspilationError, match="one SELECT"):
        check_one_select(sql)


def test_native_runs_googlesql_with_typed_parameters():
    gw = gateway.connect({"d.t": pa.table({"n": [1, 2, 3]})}, engine="reference")
    values = {"on": dt.date(2026, 1, 5), "price": Decimal("1.5"), "ns": [1, 3]}
    sql = "SELECT COUNTIF(n IN UNNEST(@ns)), @`on` AS day, @price AS price FROM `d`.t"
    assert gw.native(sql, values).to_pylist() == [{"f0_": 2, "day": values["on"], "price": values["price"]}]
    with pytest.raises(gateway.BadInputError, match="@x"):
        gw.native("SELECT @x", {"x": [1, "a"]})


def test_the_embedded_engine_says_that_it_has_no_googlesql():
    with pytest.raises(gateway.UnsupportedError, match="reference"):
        gateway.connect({}).native("SELECT 1")
