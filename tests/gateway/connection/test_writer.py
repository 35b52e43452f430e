import duckdb
import pyarrow as pa
import pytest

import gateway
from gateway import File, Merge

OLD = pa.table({"k": [1, 2, None], "group": ["a", "a", "b"], "v": [10, 20, 30]})


def contents(gw, table="t"):
    return list(gw.query(f"FROM {table} ORDER BY ALL").rows())


def rows(*records):
    return pa.table(list(zip(*records, strict=True)), schema=OLD.schema)


@pytest.fixture(params=["frames", "file"])
def gw(request, tmp_path):
    if request.param == "frames":
        return gateway.connect({"t": OLD})
    with duckdb.connect(tmp_path / "store.duckdb") as store:
        store.from_arrow(OLD).create("t")
    return gateway.connect(tmp_path / "store.duckdb")


@pytest.mark.parametrize("engine", ["embedded", "reference"])
@pytest.mark.parametrize("form", [lambda: OLD, OLD.to_reader, lambda: iter(OLD.to_batches(1)), OLD.to_pydict])
def test_a_staged_table_can_be_queried_until_it_is_dropped(engine, form):
    gw = gateway.connect({}, engine=engine)
    with gw.writer.stage(form()) as staged:
        assert gw.query(f"SELECT sum(v) AS v FROM {staged.name}").to_pylist() == [{"v": 60}]
        assert gw.query("SELECT count(k) AS n FROM x", tables={"x": staged}).to_pylist() == [{"n": 2}]
    with pytest.raises(gateway.TableNotFoundError):
        gw.query(f"FROM {staged.name}")


def test_an_empty_stream_needs_its_schema():
    gw = gateway.connect({})
    assert contents(gw, gw.writer.stage(iter(()), schema=OLD.schema).name) == []
    with pytest.raises(gateway.BadInputError, match="schema="):
        gw.writer.stage(iter(()))


def test_a_streams_own_error_comes_through():
    def batches():
        yield from OLD.to_batches()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gateway.connect({}).writer.stage(batches())


@pytest.mark.parametrize("engine", ["embedded", "reference"])
def test_a_file_is_read_with_its_own_options(tmp_path, engine):
    (tmp_path / "it's.txt").write_text("code\n007\n1.50\n")
    gw = gateway.connect({}, engine=engine)
    gw.writer.stage(File(tmp_path / "it's.txt", "csv", {"all_varchar": True}), name="codes")
    assert contents(gw, "codes") == [("007",), ("1.50",)]


def test_merging_twice_is_merging_once(gw):
    for _ in range(2):
        gw.writer.merge(
            [Merge("t", rows((2, "a", None), (None, "b", 31), (4, "c", 40)), ["k"]), Merge("d.new", OLD, ["k"])]
        )
        assert contents(gw) == [(1, "a", 10), (2, "a", None), (4, "c", 40), (None, "b", 31)]
        assert len(contents(gw, "d.new")) == 3


@pytest.mark.parametrize(
    ("incoming", "options", "expected"),
    [
        ([(2, "a", None)], {"keep_on_null": True}, [(1, "a", 10), (2, "a", 20)]),
        ([(5, "a", 50)], {"replace_by": ["group"]}, [(5, "a", 50)]),
        ([(2, "a", 1), (2, "a", 2)], {"repeats": True}, [(1, "a", 10), (2, "a", 1), (2, "a", 2)]),
    ],
)
def test_kinds_of_merge(gw, incoming, options, expected):
    gw.writer.merge([Merge("t", rows(*incoming), ["k"], **options)])
    assert contents(gw) == [*expected, (None, "b", 30)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"k": [7, 7]}, "repeat the key"),
        ({"k": [7], "v": [2.5]}, "cannot hold 2.5"),
        ({"k": [7], "v": ["many"]}, "many"),
        ({"k": [7], "other": [1]}, "no column other"),
        ({"v": [1]}, "no key column k"),
    ],
)
def test_a_failing_merge_writes_nothing_anywhere(gw, bad, message):
    before = contents(gw)
    good = [Merge("first", OLD, ["k"]), Merge("t", rows((1, "z", 0)), ["k"])]
    with pytest.raises(gateway.GatewayError, match=message):
        gw.writer.merge([*good, Merge("t", pa.table(bad), ["k"])])
    assert (contents(gw), gw.tables()) == (before, ["t"])


def test_a_database_file_is_made_only_when_asked(tmp_path):
    path = tmp_path / "new.duckdb"
    with pytest.raises(gateway.BadInputError):
        gateway.connect(path)
    with gateway.connect(path, create=True) as gw:
        gw.writer.merge([Merge("t", OLD, ["k"])])
    assert len(contents(gateway.connect(path))) == 3


def test_a_folder_cannot_be_merged_into(tmp_path):
    with pytest.raises(gateway.UnsupportedError, match="atomically"):
        gateway.connect(tmp_path).writer.merge([Merge("t", OLD, ["k"])])


def test_one_merge_takes_both_streams_and_tables():
    rows = pa.table({"n": [1]})
    with gateway.connect({}) as gw:
        gw.writer.merge([gateway.Merge("a", rows.to_reader(), ["n"]), gateway.Merge("b", rows, ["n"])])
        assert gw.query("FROM a").to_arrow() == gw.query("FROM b").to_arrow() == rows
