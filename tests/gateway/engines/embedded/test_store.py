import duckdb
import pyarrow as pa
import pytest

import gateway


def stored(path, statements):
    with duckdb.connect(path) as own:
        own.execute(statements)
    return gateway.connect(path, policy="research")


def merge(gw, **columns):
    gw.writer.merge([gateway.Merge("t", pa.table({"id": [1], **columns}), key=["id"])])


@pytest.mark.parametrize(
    ("type_", "fits", "rounds"),
    [
        ("INTEGER", "2.0", "2.5"),
        ("BIGINT", "9007199254740993", "9007199254740993.5"),
        ("DECIMAL(9, 2)", "1.5", "1.555"),
        ("FLOAT", "0.1", "16777217"),
        ("DATE", "2026-01-05", "2026-01-05 10:00:00"),
        ("TIMESTAMP", "2026-01-05T10:00:00.5", "2026-01-05 10:00:00.123456789"),
        ("TIMESTAMP", "2026-01-05", "2026-01-05 10:00:00+02"),
        ("INTEGER[]", ["1", None], ["1", "2.5"]),
        ("INTEGER[]", "[1, 2]", "[1, 2.5]"),
        ("STRUCT(side VARCHAR, size INTEGER)", {"size": 2.0, "side": "b"}, {"side": "b", "size": 2.5}),
        ("STRUCT(size INTEGER)", {"size": "2"}, {"size": 2, "side": "b"}),
        ("STRUCT(n INTEGER[])[]", [{"n": ["1"]}], [{"n": ["1.5"]}]),
    ],
)
def test_a_merge_stores_only_what_fits(tmp_path, type_, fits, rounds):
    with stored(tmp_path / "s.duckdb", f"CREATE TABLE t (id BIGINT, held {type_})") as gw:
        with pytest.raises(gateway.BadInputError, match=r"t\.held is .* cannot hold"):
            merge(gw, held=[rounds])
        assert gw.query("SELECT id FROM t").to_pylist() == []
        merge(gw, held=[fits])
        assert gw.query("SELECT id FROM t WHERE held IS NOT NULL").to_pylist() == [{"id": 1}]


def test_a_file_with_no_bytes_becomes_a_database(tmp_path):
    (path := tmp_path / "s.duckdb").touch(0o600)
    with gateway.connect(path, create=True) as gw:
        merge(gw)
    assert duckdb.connect(path).sql("FROM t").fetchall() == [(1,)]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_merge_waits_for_no_open_result_and_harms_none(tmp_path):
    with stored(tmp_path / "s.duckdb", "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(300000)") as gw:
        batches = iter(gw.query("FROM t"))
        first = next(batches)
        with pytest.raises(gateway.BadInputError, match="while a result is being read"):
            merge(gw, v=[1])
        assert len(first) + sum(map(len, batches)) == 300_000
        merge(gw, v=[1])
        assert gw.query("SELECT sum(v) AS v FROM t").to_pylist() == [{"v": 1}]


def test_a_primary_key_is_the_tiebreak(tmp_path):
    rows = "CREATE TABLE t (id INT PRIMARY KEY, ts INT); INSERT INTO t VALUES (2, 0), (1, 0)"
    with stored(tmp_path / "s.duckdb", rows) as gw:
        assert gw.query("SELECT id FROM t ORDER BY ts LIMIT 1").to_pylist() == [{"id": 1}]
