import gzip
import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import gateway
from gateway.checks.dictionary import check_data
from tests.support.dictionaries import dictionary, field, schema

ONE, TWO = "n\n1\n", "n\n2\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Text, bytes, a link's target, or columns for Parquet."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                parquet.write_table(pa.table(content), path)
            elif isinstance(content, Path):
                path.symlink_to(content.absolute())
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


def read(source, sql="FROM t ORDER BY ALL"):
    return list(gateway.connect({"t": source}).query(sql).rows())


@pytest.mark.parametrize(
    "files",
    [
        {"t/ES.csv": ONE, "t/_VIX.csv": TWO, "t/_SUCCESS": "", "t/_temporary/0.csv": ONE, "t/README.txt": "About"},
        {"t/1.csv": ONE, "t/2.CSV.GZ": gzip.compress(TWO.encode()), "t/3.csv": "", "t/4.csv": "n\n"},
        {"t/1.csv": ONE, "t/2.txt": TWO, "t/1.xlsx": "its workbook", "t/.tmp-day=5/1.csv": ONE},
        {"t/1.jsonl": '{"n": 1}', "t/2.json": '{"n": 2}', "t/3.jsonl": "\n", "t/schema.json": "{}"},
        {"t/part-0.json": '{"n": 1}', "t/part-1.json": '{"n": 2}'},
        {"t/a/0.parquet": {"n": [1]}, "far/0.parquet": {"n": [2]}, "t/b": Path("far")},
        {"t/0.parquet": {"n": [1]}, "t/1.parquet": {"n": pa.array([2], pa.int8())}},
    ],
    ids=["underscores", "empty parts", "text", "json", "spark", "link", "narrower"],
)
def test_every_part_counts_once(write, files):
    write(files)
    assert read("t") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t/1.csv": ONE, "t/1.csv.gz": gzip.compress(ONE.encode())}, "1.csv.gz are the same part"),
        ({"t/a/1.csv": ONE, "t/latest": Path("t/a")}, "latest/1.csv are the same part"),
        ({"t/1.csv": ONE, "t/again": Path("t")}, "again is a link"),
        ({"t/1.csv": ONE, "t/2.csv.bz2": "BZh"}, "2.csv.bz2: unpack it"),
        ({"t/1.csv": ONE, "t/2.xlsx": "PK"}, "2.xlsx"),
        ({"t/1.csv": ONE, "t/_old/2.csv": TWO}, "_old"),
        ({"t/0.parquet": {"n": [1]}, "t/_delta_log/0.json": "{}"}, "Delta table"),
        ({"t/1.csv": "s,n\nES,1\n", "t/2.csv": "NQ,2\nGC,3\n"}, "2.csv would be one table"),
        ({"t/1.csv": "NQ,2\nGC,3\n", "t/2.csv": "s,n\nES,1\n"}, "2.csv would be one table"),
        ({"t/trades/0.parquet": {"ts": [1], "px": [2]}, "t/quotes/0.parquet": {"ts": [1], "bid": [2]}}, "has bid"),
        ({"t/trades.jsonl": '{"px": 1}', "t/quotes.jsonl": '{"bid": 1}'}, "has bid"),
        ({"t/1.jsonl": '{"px": 1}', "t/2.jsonl": '{"px": 1}\n\n{px: 2}'}, r"2\.jsonl, line 3"),
        ({"t/1.parquet": {"n": [10]}, "t/2.parquet": {"N": ["9"]}}, "1.parquet: column n is BIGINT there, and text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_folder_is_refused(write, files, message):
    write(files)
    with pytest.raises(gateway.BadInputError, match=message):
        read("t")


def test_a_column_of_two_types_stops_only_the_queries_that_read_it(write):
    write({"t/1.parquet": {"n": [1], "m": [1], "s": [None]}, "t/2.parquet": {"n": ["x"], "m": [2], "s": ["a"]}})
    assert read("t", "SELECT m, s FROM t ORDER BY m") == [(1, None), (2, "a")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_keys_come_from_the_tables_own_folders(write, suffix):
    content = {"csv": ONE, "jsonl": '{"n": 1}', "parquet": {"n": [1]}}[suffix]
    write({f"{folder}/0.{suffix}": content for folder in ("n=7/t", "run=7/t/year=2026/month=1", "n=8/t/day=1")})
    assert read("n=7/t") == read("n=7/t/*") == [(1,)]
    for source in ("run=7/t", "run=7/t/year=2026", "run=7/t/year=2026/*/*"):
        assert gateway.connect({"t": source}).query("FROM t").to_pylist() == [{"n": 1, "year": 2026, "month": 1}]
    with pytest.raises(gateway.BadInputError, match="hides its column n"):
        read("n=8/t")


def test_a_folder_takes_options(write):
    write({"t/1.csv": "n,px\n1,NA\n", "t/2.csv": 'n,px\n2,"1,200.5"\n'})
    assert read(gateway.File("t", options={"types": {"N": "VARCHAR"}})) == [("1", None), ("2", 1200.5)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("note_2.csv.zst", pa.compress(b"n\nmany\n", "zstd", asbytes=True)),
        ("notes.txt", "n\nmany\n"),
        ("note.2.json", '{"n": "many"}'),
        ("_old/note.csv", "n\nmany\n"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_check_passes_over_no_file_of_a_schema(write, name, content):
    write({"data/note_1.csv": ONE, "data/README.txt": "About", f"data/{name}": content})
    report = check_data(dictionary(schema("note", field("n", "integer"))), "data")
    assert (report.records, report.counts) == ({"note": 2}, {"INVALID_VALUE_TYPE": 1})


def test_a_dictionary_that_is_named_after_its_schema_is_no_data(write):
    write({"data/note.json": json.dumps(dictionary(schema("note", field("n", "integer")))), "data/note_1.csv": ONE})
    assert check_data("data/note.json", "data").ok


def test_json_parts_named_alike_need_a_key_in_common(write):
    write({"t/1.jsonl": '{"a": 1}', "t/2.jsonl": '{"z": 2, "a": 3}'})
    assert read("t") == [(1, None), (3, 2)]
    write({"t/2.jsonl": '{"z": 2}'})
    with pytest.raises(gateway.BadInputError, match=r"1\.jsonl and .*2\.jsonl would be one table"):
        read("t")
