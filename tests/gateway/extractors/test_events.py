import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from gateway import BadInputError
from gateway.extractors import read_events

EVENTS = [{"event_type": "fill", "content": {"qty": 1}}, {"event_type": "fill", "content": {"qty": 1.5, "note": "é"}}]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]


def same_as_events(source):
    return json.dumps(list(read_events(source))) == json.dumps(EVENTS)  # as text, 1 is not 1.0


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_gzipped_lines_with_any_ending(tmp_path, ending):
    (path := tmp_path / "events.jsonl.gz").write_bytes(gzip.compress(ending.join(LINES).encode("utf-8-sig")))
    assert same_as_events(path)


def test_parquet(tmp_path):
    table = pa.Table.from_pylist([event | {"content": json.dumps(event["content"])} for event in EVENTS])
    pyarrow.parquet.write_table(table, path := tmp_path / "events.parquet")
    assert same_as_events(path)


def test_dicts_in_a_frame_keep_their_types():
    assert same_as_events(pd.DataFrame(EVENTS, index=[7, 3]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("events.jsonl.gz", gzip.compress("\n".join(LINES).encode())[:-12], "Cannot read .*ended before"),
        ("events.parquet", b"PAR1", "Cannot read .*events.parquet"),
        ("events.jsonl", "\n".join(LINES).encode("cp1252"), "line 2: not one JSON object in UTF-8"),
    ],
    ids=["cut short", "no footer", "cp1252"],
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInputError, match=message):
        list(read_events(tmp_path / name))
