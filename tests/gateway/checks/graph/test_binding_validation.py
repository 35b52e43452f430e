from types import SimpleNamespace

import pyarrow as pa
import pytest
from google.api_core import exceptions

import gateway
from gateway.checks import graph as checks
from tests.gateway.checks.graph.builders import documents, example_yaml

TEXT, INTEGER, INSTANT = pa.string(), pa.int64(), pa.timestamp("us", "UTC")


def table(**types):
    return pa.schema({"session_id": TEXT, "extracted_at": INSTANT} | types).empty_table()


def tables(**changed):
    return {
        "instruments": table(TICKER=TEXT, isin=TEXT, lot_size=pa.int32(), listed_on=pa.date32()),
        "trades": table(venue=TEXT, seq=INTEGER, px=pa.decimal128(18, 4), traded_at=INSTANT),
        "trade_of": table(venue=TEXT, seq=INTEGER, instrument_ticker=TEXT, qty=INTEGER),
    } | changed


def validate(data, binding=None, **options):
    ontology, binding = documents(example_yaml()[0], binding or example_yaml()[1])
    return checks.validate_binding(ontology=ontology, binding=binding, on=gateway.connect(data), **options)


def test_nullable_keys_warn_or_fail_if_strict():
    lenient, strict = validate(tables()), validate(tables(), strict=True)
    assert lenient.ok and not strict.warnings
    assert [each.bq_ref for each in lenient.warnings] == [each.bq_ref for each in strict.failures]
    assert len(strict.failures) == 6


def test_drift_in_local_tables():
    data = tables(trades=table(venue=pa.list_(TEXT), seq=TEXT, traded_at=pa.timestamp("us"), extracted_at=TEXT))
    del data["instruments"]
    assert [(f.code, f.binding_path.removeprefix("binding."), f.observed) for f in validate(data).failures] == [
        ("missing_table", "entities[0].source", None),
        ("unexpected_repeated_mode", "entities[1].properties[0].column", "REPEATED"),
        ("type_mismatch", "entities[1].properties[1].column", "STRING"),
        ("missing_column", "entities[1].properties[2].column", None),
        ("type_mismatch", "entities[1].properties[3].column", "DATETIME"),
        ("unexpected_repeated_mode", "entities[1].properties[0].column", "REPEATED"),
        ("type_mismatch", "entities[1].<metadata>.extracted_at", "STRING"),
        ("endpoint_type_mismatch", "relationships[0].from_columns[1]", "INT64"),
    ]


def test_endpoint_types_follow_the_mapping_not_the_position():
    binding = example_yaml()[1]
    binding["relationships"][0]["from_columns"] = [{"seq": "seq"}, {"venue": "venue"}]
    assert validate(tables(), binding).ok


def codes_when(table_error, dataset_error=None):
    def get_table(_):
        raise table_error

    def get_dataset(_):
        if dataset_error:
            raise dataset_error

    ontology, binding = documents(*example_yaml())
    client = SimpleNamespace(get_table=get_table, get_dataset=get_dataset)
    report = checks.validate_binding_against_bigquery(ontology=ontology, binding=binding, bq_client=client)
    return {failure.code for failure in report.failures}


def test_errors_are_told_apart_by_type_whatever_they_say():
    assert codes_when(exceptions.NotFound("Not found: Table my_dataset.denied")) == {"missing_table"}
    assert codes_when(exceptions.NotFound("?"), exceptions.NotFound("?")) == {"missing_dataset"}
    assert codes_when(exceptions.NotFound("?"), exceptions.Forbidden("?")) == {"missing_table"}
    assert codes_when(exceptions.Forbidden("dataset not found, or perhaps")) == {"insufficient_permissions"}
    for error in (TimeoutError("not found"), exceptions.Forbidden("?", errors=[{"reason": "quotaExceeded"}])):
        with pytest.raises(type(error)):
            codes_when(error)
