import pandas as pd
import pyarrow as pa
import pytest

import gateway
from gateway import dbapi

TABLES = {"t": pa.table({"n": [1, 2, 3, 4], "s": ["a", "b", "c", None]})}


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_through_it():
    with dbapi.connect(TABLES) as connection:
        frame = pd.read_sql("SELECT n FROM t WHERE n > ? ORDER BY n", connection, params=[2])
        assert frame.to_dict("list") == {"n": [3, 4]}
        assert [len(chunk) for chunk in pd.read_sql("FROM t", connection, chunksize=3)] == [3, 1]


def test_fetching():
    cursor = dbapi.connect(TABLES).cursor()
    assert (cursor.description, cursor.rowcount) == (None, -1)
    with pytest.raises(dbapi.ProgrammingError):
        cursor.fetchone()
    cursor.execute("FROM t ORDER BY n")
    assert [column[:2] for column in cursor.description] == [("n", dbapi.NUMBER), ("s", dbapi.STRING)]
    assert cursor.description[0][1] != dbapi.STRING
    assert (cursor.fetchone(), cursor.fetchmany(2), cursor.fetchall()) == ((1, "a"), [(2, "b"), (3, "c")], [(4, None)])
    assert (cursor.fetchone(), cursor.rowcount) == (None, 4)


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("DELETE FROM t", dbapi.NotSupportedError),
        ("SELECT nope FROM t", dbapi.ProgrammingError),
        ("SELECT 9223372036854775807 + n FROM t", dbapi.DataError),
    ],
)
def test_errors(sql, error):
    with pytest.raises(error):
        dbapi.connect(TABLES).cursor().execute(sql)


def test_closing_leaves_a_borrowed_gateway_open():
    gw = gateway.connect(TABLES)
    with dbapi.connect(gw) as connection:
        cursor = connection.cursor()
    with pytest.raises(dbapi.InterfaceError):
        cursor.execute("SELECT 1")
    assert gw.tables() == ["t"]
