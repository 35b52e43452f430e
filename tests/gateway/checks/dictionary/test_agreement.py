"""One record at a time, batches, files, tables and the reference engine all give the same findings."""

import csv
import json

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
from benchmarks.dictionary_support.cases import random_case
from gateway.checks.dictionary import check_data, generate_data, row_sql
from gateway.checks.dictionary.values import CONVERTERS, CONVERTERS_SQL, fold, fold_sql, key_text, key_text_sql
from gateway.core.text import WHITE_SPACE
from tests.support.dictionaries import TRADING, checked, located, streamed, unlocated

DUCKDB = duckdb.connect()
SIDE = {"name": "side", "valueType": "string", "restrictions": {"codeList": ["BUY", "SELL"]}}
PIECES = [*"0011259+-..eExXob_ fF", "00", "e-", "e30", "0x", "9" * 17, "7" * 15, "true", "FALSE"]
NUMBERS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.floats().map(repr) | st.integers().map(hex)


def frames(data):
    return {name: pa.Table.from_pylist(records) for name, records in data.items()}


@pytest.mark.parametrize("value_type", ["integer", "number", "boolean"])
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(NUMBERS, min_size=100, max_size=100))
def test_python_and_sql_read_a_cell_alike(value_type, cells):
    cells = [cell.strip(WHITE_SPACE) for cell in cells]
    values = f"SELECT {CONVERTERS_SQL[value_type]('cell')} AS value FROM unnest(?) AS cells(cell)"
    keys = DUCKDB.execute(f"SELECT {key_text_sql('value', value_type)} FROM ({values})", [cells]).fetchall()
    assert [key for (key,) in keys] == [key_text(CONVERTERS[value_type](cell)) for cell in cells]


def test_python_and_sql_ignore_case_alike():
    letters = "".join(chr(code) for code in range(1, 0x20000) if chr(code).isalpha()) + " ΟΔΟΣ"
    assert DUCKDB.execute(f"SELECT {fold_sql('?', ['σ'])}", [letters]).fetchall() == [(fold(letters),)]


@pytest.mark.parametrize("seed", range(8))
def test_records_and_frames(seed):
    document, data = random_case(seed, 120)
    expected = located(streamed(document, data))
    assert expected
    assert located(checked(document, frames(data))) == expected


@pytest.mark.parametrize("seed", [8, 10])
def test_tables_where_they_lie(seed):
    document, data = random_case(seed, 60, lookaround=seed == 8)
    expected = streamed(document, data)
    with gateway.connect(frames(data)) as tables:
        assert unlocated(checked(document, on=tables)) == unlocated(expected)
        report = check_data(document, on=tables, samples=2)
    assert sum(report.kinds.values()) == len(expected)
    assert len(report.samples) == sum(min(count, 2) for count in report.kinds.values())


def test_a_schema_too_wide_for_one_query(monkeypatch):
    monkeypatch.setattr(row_sql, "_QUERY_CHARACTERS", 1)
    document, data = random_case(20, 40, lookaround=False)
    expected = streamed(document, data)
    assert located(checked(document, frames(data))) == located(expected)
    with gateway.connect(frames(data)) as tables:
        assert unlocated(checked(document, on=tables)) == unlocated(expected)


@pytest.mark.parametrize("seed", [11])
def test_the_reference_engine(seed):
    document, data = random_case(seed, 24, lookaround=False)
    with gateway.connect(frames(data), engine="reference") as tables:
        assert unlocated(checked(document, on=tables)) == unlocated(streamed(document, data))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    made = generate_data(TRADING, tmp_path_factory.mktemp("generated"), rows=120, faults=40, seed=1)
    texts = {name: path.read_text().splitlines() for name, path in made.files.items()}
    return made, {name: list(csv.DictReader(lines, delimiter="\t")) for name, lines in texts.items()}


@pytest.mark.parametrize("way", ["records", "tsv", "reference", "parquet", "jsonl", "pandas", "polars"])
def test_every_way_finds_the_planted_faults(generated, way, tmp_path):
    made, data = generated
    for name, table in frames(data).items():
        pyarrow.parquet.write_table(table, tmp_path / f"{name}.parquet")
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in data[name]))
    if way in ("tsv", "reference"):
        found, header = checked(TRADING, made.files, engine="reference" if way == "reference" else None), 0
    elif way in ("pandas", "polars"):
        library = pytest.importorskip(way)
        found, header = checked(TRADING, {name: library.DataFrame(records) for name, records in data.items()}), 1
    else:
        found, header = streamed(TRADING, data) if way == "records" else checked(TRADING, tmp_path.glob(f"*.{way}")), 1
    assert sorted((f.schema, f.line + header, f.field, f.reason) for f in found) == made.faults
    assert len({fault.reason for fault in made.faults}) == 5


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("space", ["\t", " ", "\xa0", "\u3000"])
def test_spaces_are_trimmed_in_every_slice_of_a_frame(space, arrow_type):
    document = {"name": "d", "version": "1.0", "schemas": [{"name": "s", "fields": [SIDE]}]}
    cells = pa.array(["BUY", None, f"SELL{space}", "", f"{space}BUY", "HOLD"], arrow_type)
    slices = pa.chunked_array([cells[start:stop] for start, stop in ((0, 2), (2, 2), (2, 3), (3, 4), (4, 6))])
    assert [finding.value for finding in checked(document, {"s": pa.table({"side": slices})})] == ["HOLD"]
