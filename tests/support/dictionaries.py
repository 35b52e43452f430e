"""Short ways to write dictionaries and to compare findings."""

from collections import Counter
from pathlib import Path

from gateway.checks.dictionary import DictionaryValidator, check_data

EXAMPLES = Path(__file__).parents[2] / "examples/dictionary"
TRADING = EXAMPLES / "dictionary.json"


def field(name, value_type="string", restrictions=None, **more):
    return {"name": name, "valueType": value_type, **({"restrictions": restrictions} if restrictions else {}), **more}


def schema(name, *fields, **restrictions):
    return {"name": name, "fields": list(fields), "restrictions": restrictions}


def dictionary(*schemas, **more):
    return {"name": "test", "version": "1.0", "schemas": list(schemas), **more}


def foreign_key(parent, **mappings):
    return [{"schema": parent, "mappings": [{"local": local, "foreign": far} for local, far in mappings.items()]}]


def when(fields, match, then=None, otherwise=None, case="all"):
    conditions = [{"fields": fields, "match": match, "case": case}]
    return {"if": {"conditions": conditions}, "then": then or [], "else": otherwise or []}


def streamed(document, data):
    """The findings of one record at a time, with rows counted from 1, as a frame's are."""
    found = []
    with DictionaryValidator(document) as validator:
        for name, records in data.items():
            for row, record in enumerate(records, 1):
                found += validator.submit(name, record, str(row))
        found += validator.key_errors()
        assert validator.report().kinds == Counter(each.kind for each in found)
    for each in found:
        each.line = int(each.record)
    return found


def checked(document, data=(), **options):
    found = []
    report = check_data(document, data, on_finding=found.append, **options)
    assert report.kinds == Counter(each.kind for each in found)
    return found


def located(findings):
    return Counter(
        (f.schema, f.line, f.field, f.reason, f.rule, repr(f.value), repr(f.invalid_items)) for f in findings
    )


def unlocated(findings):
    """For tables, whose rows have no numbers and whose unknown columns are not read."""
    return Counter(
        (*f.kind, None if f.reason == "UNRECOGNIZED_FIELD" else repr(f.value), repr(f.invalid_items)) for f in findings
    )
