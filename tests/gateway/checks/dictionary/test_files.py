import gzip

import pytest

from gateway import BadInputError
from gateway.checks.dictionary import check_data
from gateway.checks.dictionary.files import schema_named
from gateway.io import csv_cells, text_files
from tests.support.dictionaries import checked, dictionary, field, schema

NOTES = dictionary(schema("note", field("id", "integer", unique=True), field("text", "string", {"regex": "^[^!]*$"})))


@pytest.fixture(params=["whole", "in small blocks"])
def read(request, tmp_path, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(text_files, "BLOCK_CHARACTERS", 7)
        monkeypatch.setattr(csv_cells, "_BLOCKS_AT_ONCE", 1)
        monkeypatch.setattr(csv_cells, "_LINES_AT_ONCE", 1)

    def run(content, suffix="csv", **options):
        (path := tmp_path / f"note.{suffix}").write_bytes(content.encode() if isinstance(content, str) else content)
        return sorted((each.line, each.rule, each.value) for each in checked(NOTES, path, **options))

    return run


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("id,text\n1,a\n2,é!", 3),
        ("\ufeffid,text\r\n1,a\r\n2,é!\r\n\r\n", 3),
        ("id,text\r1,a\r2,é!\r", 3),
        ('"id";"text"\n"1";"a;""b"""\n"2";"é!"\n', 3),
        ('"id", "text"\n1, "a,b"\n2, "é!"\n', 3),
        ("sep=;\nid;text\n1;a\n2;é!\n", 4),
        ("My text,\n,\n id , text \n\n1,a\n , \n \n2,é!\n", 8),
        ("text,id,,\na,1,,\né!,2,,\n", 3),
        ("id|text\n1|a\n2|é!\n", 3),
        ('id,text\n1,"a\n\n3,b"\n2,é!\n', 5),
    ],
)
def test_files_as_spreadsheets_save_them(read, content, line):
    assert read(content) == [(line, "regex", "é!")]


def test_ragged_rows_are_named_and_the_rest_is_checked(read):
    assert read("id,text\n1\n2,a,b\nx,c\n") == [(2, "row", "1"), (3, "row", "2,a,b"), (4, "integer", "x")]


def test_an_unclosed_quote_swallows_no_rows(read):
    assert read('id,text\n1,"a\nx,b\n3,"c"\n4,"d') == [(2, "row", '1,"a'), (3, "integer", "x"), (5, "row", '4,"d')]


def test_stray_quotes_in_a_tsv_are_text(read):
    content = 'id\ttext\n1\t"a" b!\n2\t"c\nx\t5"\n4\t"d,""e""!"\n'
    assert read(content, "tsv") == [(2, "regex", '"a" b!'), (4, "integer", "x"), (5, "regex", 'd,"e"!')]


def test_a_cell_under_no_header_is_named(read):
    assert read("id,text,\n1,a,\n2,b,c\n") == [(3, "fields", "c")]
    assert read("other\n1\n") == [(2, "fields", "1")]


def test_bad_bytes_are_named_and_their_row_is_still_checked(read):
    content = "id,text\n1,a\nx,é\n".encode("cp1252")
    assert read(content) == [(3, "encoding", "x,\ufffd"), (3, "integer", "x")]
    assert read(content, encoding="cp1252") == [(3, "integer", "x")]


def test_other_encodings_and_gzip(read):
    assert read("id\ttext\nx\té\n".encode("utf-16"), "txt", encoding="utf-16") == [(2, "integer", "x")]
    assert read(gzip.compress(b"id\ttext\nx\ta\n"), "tsv.gz") == [(2, "integer", "x")]


def test_json_lines_may_differ_in_keys_and_types(read):
    lines = [
        '{"id": 9007199254740993, "text": null}',
        '{"id": 9007199254740992}',
        "",
        '{"id": "9007199254740993", "other": 1}',
        '{"id": true, "text": 5}',
        "[1]",
        '{"id": 1.5}',
    ]
    found = read("\n".join(lines), "jsonl")
    assert [each[:2] for each in found] == [
        (1, "unique"), (4, "fields"), (4, "unique"), (5, "integer"), (5, "string"), (6, "row"), (7, "integer"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ("", "csv", "is empty"),
        ("1,a\n", "csv", "has no header"),
        ("id,id\n", "csv", "line 1: the header has 2 columns named id"),
        ("id,text\n".encode("utf-16"), "csv", "line 1: not utf-8 text"),
        ("{}\n".encode("utf-16"), "jsonl", "line 1: not utf-8 text"),
        ("PAR1", "parquet", "Cannot read .*note.parquet"),
        (gzip.compress(b"id\n1\n", mtime=0)[:-9], "csv.gz", "Cannot read"),
        ("PK", "xlsx", "save it as"),
    ],
)
def test_an_unreadable_file_is_an_error(read, content, suffix, message):
    with pytest.raises(BadInputError, match=message):
        read(content, suffix)


def test_keys_span_a_schemas_files_and_a_file_given_twice_counts_once(tmp_path):
    for name, content in {
        "Notes_1.csv": "id\n1\n",
        "note-2.tsv": "id\n2\n1\n",
        "note.csv": "id\n",
        "x.csv": "id",
    }.items():
        (tmp_path / name).write_text(content)
    report = check_data(NOTES, [tmp_path, tmp_path / "note-2.tsv"])
    assert (report.records, report.counts) == ({"note": 3}, {"INVALID_BY_UNIQUE": 2, "UNRECOGNIZED_SCHEMA": 1})
    assert report.samples[0].matching_records == (f"{tmp_path}/Notes_1.csv:2", f"{tmp_path}/note-2.tsv:3")


def test_a_file_goes_to_the_closest_name():
    schemas = ["order", "orders", "order item", "Follow_Up", "followup"]
    found = [schema_named(name, schemas) for name in ("ORDERS", "order_2026-01", "OrderItems", "order_notes")]
    assert found == ["orders", "order", "order item", None]
    with pytest.raises(BadInputError, match="could be Follow_Up or followup"):
        schema_named("follow-up", schemas)
