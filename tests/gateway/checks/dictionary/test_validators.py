import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from gateway import BadInputError, ClosedError
from gateway.checks.dictionary import (
    CrossRecordValidator,
    CrossSchemaValidator,
    DictionaryValidator,
    SchemaValidator,
    key_index,
    load_dictionary,
)
from tests.support.dictionaries import TRADING, field, schema

DICTIONARY = load_dictionary(TRADING)
TRADE = DICTIONARY.schema("trade")
BAD = {"id": "1", "symbol": "ES", "side": "HOLD"}
FIELD, KEY, FOREIGN = "INVALID_BY_RESTRICTION", "INVALID_BY_UNIQUE_KEY", "INVALID_BY_FOREIGNKEY"


@pytest.mark.parametrize(
    ("make", "source", "names", "reasons"),
    [
        (CrossRecordValidator, TRADE, (), [KEY]),
        (SchemaValidator, TRADE, (), [FIELD, KEY]),
        (CrossSchemaValidator, DICTIONARY, ("trade",), [FOREIGN]),
        (DictionaryValidator, TRADING, ("trade",), [FIELD, KEY, FOREIGN]),
    ],
)
def test_each_validator_does_its_own_part(make, source, names, reasons):
    with make(source) as validator:
        at_once = validator.submit(*names, BAD, "a") + validator.submit_batch(
            *names, pa.Table.from_pylist([BAD]), ["b"]
        )
        report, later = validator.report(), list(validator.key_errors())
    assert [(each.reason, each.record) for each in at_once + later] == [(r, name) for r in reasons for name in "ab"]
    assert (report.ok, report.counts, report.records) == (False, dict.fromkeys(reasons, 2), {"trade": 2})
    assert report.samples == []


def test_a_parent_may_come_after_its_child_and_after_a_report():
    validator = DictionaryValidator(DICTIONARY)
    assert validator.report().ok
    assert validator.submit("trade", {"id": 1, "symbol": "ES", "side": "buy"}, "child") == []
    assert validator.report().counts == validator.report().counts == {FOREIGN: 1}
    validator.submit("instrument", {"symbol": "ES", "lot_sizes": [1]}, "parent")
    assert validator.report().ok
    assert list(validator.key_errors()) == []


def test_ids_default_to_positions():
    validator = CrossRecordValidator(TRADE)
    validator.submit({"id": 7})
    validator.submit_batch(pa.record_batch({"id": [8.0, 7.0]}))
    assert [(each.record, each.value, each.matching_records) for each in validator.key_errors()] == [
        ("0", 7, ("0", "2")),
        ("2", 7, ("0", "2")),
    ]


def test_keys_spill_to_files_that_closing_removes(monkeypatch, tmp_path):
    monkeypatch.setattr(key_index, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with CrossRecordValidator(TRADE) as validator:
        for start in (0, 100, 199):
            validator.submit_batch(pa.table({"id": range(start, start + 100)}))
        validator.submit({"id": "0"}, "last")
        assert [each.record for each in validator.key_errors()] == ["0", "last", "199", "200"]
        assert len(list(tmp_path.rglob("*.parquet"))) == 4
    assert [path.name for path in tmp_path.rglob("*")] == [f"duckbq-of-{os.geteuid()}"]  # shared, and empty
    with pytest.raises(ClosedError):
        validator.submit({"id": "1"})


def test_a_key_repeated_throughout_lists_each_record_once_with_a_few_others():
    validator = CrossRecordValidator(TRADE)
    validator.submit_batch(pa.table({"id": [1] * 30_000}))
    found = list(validator.key_errors())
    assert [each.record for each in found] == list(map(str, range(30_000)))
    assert {(each.matches, len(each.matching_records)) for each in found} == {(30_000, 10)}


def test_threads_may_share_a_validator():
    validator = CrossRecordValidator(TRADE)
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda start: [validator.submit({"id": n}) for n in range(start, start + 5001)], range(0, 40_000, 5000)
            )
        )
    assert (validator.report().records, validator.report().counts) == ({"trade": 40_008}, {KEY: 14})


def test_an_unknown_schema_is_a_finding():
    validator = DictionaryValidator(DICTIONARY)
    assert [(each.reason, each.record) for each in validator.submit("quote", {}, "q")] == [("UNRECOGNIZED_SCHEMA", "q")]
    assert validator.report().counts == {"UNRECOGNIZED_SCHEMA": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda validator: validator.submit(["a"]), "this is a list"),
        (lambda validator: validator.submit({}, 5), "must be a string"),
        (lambda validator: validator.submit({"x": "\ud800"}), "broken Unicode"),
        (lambda validator: validator.submit({"x": "a"}, "\ud800"), "broken Unicode"),
        (lambda validator: validator.submit_batch(pa.table({"x": ["a"]}), ["1", "2"]), "2 record ids for 1"),
        (lambda validator: validator.submit_batch(pa.table([["a"], ["b"]], ["x", "x"])), "2 columns named x"),
    ],
)
def test_a_bad_call_is_refused_and_loses_nothing(call, message):
    validator = SchemaValidator(schema("t", field("x", unique=True)))
    validator.submit({"x": "a"})
    with pytest.raises(BadInputError, match=message):
        call(validator)
    assert (validator.report().ok, validator.report().records) == (True, {"t": 1})


@pytest.mark.parametrize(
    ("cells", "value_type"),
    [
        (pa.array(["a", "b", "a"]).dictionary_encode(), "string"),
        (pa.array(["a", "b", "a "], pa.string_view()), "string"),
        (pa.array([1, 2, 1], pa.timestamp("ns")), "string"),
        (pa.array([1000, 2000, 1000], pa.timestamp("ns", "Asia/Tokyo")), "string"),
        (pa.array([1, 2, 1], pa.time32("s")), "string"),
        (pa.array([2**64 - 1, 2**64 - 2, 2**64 - 1], pa.uint64()), "integer"),
        (pa.array([1, 2, 1], pa.int8()), "number"),
        (pa.array([0.1, 0.2, 0.1], pa.float32()), "number"),
    ],
)
def test_arrows_other_types(cells, value_type):
    validator = SchemaValidator(schema("t", field("x", value_type, unique=True)))
    assert validator.submit_batch(pa.table({"x": cells})) == []
    assert [each.record for each in validator.key_errors()] == ["0", "2"]
