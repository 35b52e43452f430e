"""Each case states the right verdict, and runs both one record at a time and as SQL."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.dictionaries import checked, dictionary, field, foreign_key, schema, streamed, when


@pytest.fixture(params=["record", "sql"])
def find(request):
    def run(document, **data):
        if request.param == "sql":
            found = checked(document, {name: pa.table(columns) for name, columns in data.items()})
        else:
            found = streamed(document, {name: pa.table(columns).to_pylist() for name, columns in data.items()})
        return sorted(found, key=lambda each: (each.schema, each.line))

    return run


def one(*arguments, **more):
    return dictionary(schema("t", field("x", *arguments, **more)))


def rows(findings):
    return [each.line for each in findings]


BIG = 2**63
LONG_LIST = [f"C{n}" for n in range(600)]
CASES = {
    "integer": (one("integer"), ["+5", "007", "5.", "1.0", "1e3", "0x1F", "0b11", "0o7", "-0", " 1\xa0", "", "1e30"],
                [".5", "NaN", "1e400", "1,000", "1_000", "-0x1F", "٣", "1e-1", f"{BIG}.5", "1\x85", "9" * 400]),
    "number": (one("number"), [".5", "5.", "1E-3", "0X1f", "1e-400"], ["Infinity", "inf", "1e400", "+-5", "1e", "."]),
    "boolean": (one("boolean"), ["true", "FALSE", " True "], ["1", "0", "t", "yes"]),
    "array": (one("integer", isArray=True, delimiter="::"), ["", "1", "1 :: 2"], ["1::::2", "1::", "1,2", "1::x"]),
    "required": (one("string", {"required": True}), ["NULL", "0", "\x85"], ["", " \t\ufeff", None]),
    "required array": (one("string", {"required": True}, isArray=True), ["a"], ["", None]),
    "empty": (one("integer", {"empty": True}), ["", None], ["0"]),
    "switched off": (one("integer", {"empty": False, "required": False}), ["", "1"], ["x"]),
    "code list": (one("string", {"codeList": ["Buy", " it's ", "οδος"]}), ["BUY", "IT'S", "ΟΔΟΣ", ""], ["buys"]),
    "code list spelling": (one("string", {"codeList": ["AB", "ab", "cd"], "regex": "^[A-Z]+$"}), ["ab", "aB"], ["CD"]),
    "numeric code list": (one("number", {"codeList": [1, 0.1]}), ["1.0", "1e-1"], ["0.10000001"]),
    "referenced numbers": (one("integer", {"codeList": "#/n"}) | {"references": {"n": ["1", "2"]}}, ["2.0"], ["3"]),
    "range": (one("number", {"range": {"exclusiveMin": 0, "max": 0.3}}), ["0.3", "1e-300"], ["0", "0.30000001"]),
    "large range": (one("integer", {"range": {"min": -BIG, "exclusiveMax": BIG}}), [str(BIG - 1), str(-BIG), "9e18"],
                    [str(BIG), str(-BIG - 1), "1e19"]),
    "patterns": (one("string", {"regex": ["a", r"\d$"]}), ["xa1", ""], ["a", "1", "A1", "a٣"]),
    "lookahead": (one("string", {"regex": r"^(?![Dd][Oo])\w+$"}, isArray=True), ["a,od", ""], ["a,Do1"]),
    "typed integers": (one("integer", {"range": {"max": 2**53}}), [2**53, None], [2**53 + 1]),
    "floats as integers": (one("integer"), [1.0, 1e20], [1.5, float("nan"), float("inf")]),
    "decimals": (one("integer", {"codeList": [2]}), [Decimal("2.00")], [Decimal("2.50"), Decimal("3.00")]),
    "dates": (one("string", {"regex": "^2026-01"}), [dt.date(2026, 1, 5)], [dt.date(2026, 2, 5)]),
    "instants": (one("string", {"codeList": ["2026-01-05 00:00:00.25+00"]}),
                 [dt.datetime(2026, 1, 5, 0, 0, 0, 250_000, dt.UTC)], [dt.datetime(2026, 1, 5, tzinfo=dt.UTC)]),
    "number as string": (one("string"), [None], [5]),
    "boolean as integer": (one("integer"), [None], [True]),
    "struct as string": (one("string"), [None], [{"a": 1}]),
    "list as scalar": (one("integer"), [None], [[1], []]),
    "scalar as list": (one("integer", isArray=True), [None], [1]),
    "typed list": (one("integer", {"range": {"min": 1}}, isArray=True), [[], [1, 2], None], [[1, 0], [None]]),
    "list of text": (one("integer", isArray=True), [[" 1"]], [["1,2"], [""]]),
    "list of another type": (one("string", isArray=True), [[], None], [[1]]),
    "long code list": (one("string", {"codeList": LONG_LIST}, unique=True), ["C1"], ["c", "c2", "C2"]),
    "many checks": (one("integer", [{"range": {"min": n}} for n in range(70)]), ["69"], ["68", "x", "-1"]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_field(find, name):
    document, passing, failing = CASES[name]
    found = find(document, t={"x": passing + failing})
    assert rows(found) == list(range(len(passing) + 1, len(passing + failing) + 1))


def test_a_wrong_type_is_the_only_error_and_other_failures_come_together(find):
    document = one("integer", {"range": {"min": 5}, "codeList": [1, 7]}, isArray=True)
    wrong, failed = find(document, t={"x": [" 1,x", "7,1,9"]})
    assert (wrong.reason, wrong.value, wrong.rule) == ("INVALID_VALUE_TYPE", " 1,x", "integer[]")
    assert (failed.reason, failed.value) == ("INVALID_BY_RESTRICTION", [7, 1, 9])
    assert (failed.restrictions, failed.invalid_items) == (["codeList", "range"], [1, 2])


@pytest.mark.parametrize(
    ("other", "match", "holding", "not_holding"),
    [
        (field("y"), {"value": " Limit"}, ["LIMIT"], ["", "limits"]),
        (field("y", "integer"), {"value": 1}, ["1.0"], ["2"]),
        (field("y"), {"codeList": ["a"]}, ["a"], ["A"]),
        (field("y", "string", {"codeList": ["a", "A"]}), {"codeList": ["a"]}, ["A"], [""]),
        (field("y", "integer"), {"exists": True}, ["0", "oops"], [""]),
        (field("y", "integer"), {"exists": False}, ["", None], ["oops"]),
        (field("y", "integer"), {"regex": "o(?=p)"}, ["oops"], ["1", "oo"]),
        (field("y", "integer"), {"range": {"min": 1.5}}, ["2"], ["1", "2.5"]),
        (field("y", isArray=True), {"value": ["a", "b", "a"]}, ["B,a,a"], ["a,b,b", "a,b", ""]),
        (field("y", isArray=True), {"regex": ["a", "b"]}, ["c,ab"], ["a,b"]),
        (field("y", isArray=True), {"count": 0}, [""], ["a", None]),
    ],
)
def test_a_condition(find, other, match, holding, not_holding):
    document = dictionary(schema("t", field("x", "string", when(["y"], match, {"required": True})), other))
    found = find(document, t={"y": holding + not_holding})
    assert rows(each for each in found if each.field == "x") == list(range(1, len(holding) + 1))


def test_with_any_different_fields_may_satisfy_different_rules(find):
    rule = when(["y", "z"], {"value": "a", "regex": "b"}, {"required": True}, case="any")
    document = dictionary(schema("t", field("x", "string", rule), field("y"), field("z")))
    assert rows(find(document, t={"y": ["a", "a"], "z": ["b", "c"]})) == [1]


def test_an_unknown_column_is_reported_on_every_record(find):
    found = find(one(), t={"X": ["a", ""]})
    assert [(each.reason, each.value) for each in found] == [("UNRECOGNIZED_FIELD", "a"), ("UNRECOGNIZED_FIELD", "")]
    assert "did you mean x?" in found[0].message


@pytest.mark.parametrize(
    ("document", "cells", "repeated"),
    [
        (one("integer", unique=True), ["1", "", "1.0", "", "2", "0x1"], [1, 3, 6]),
        (one("integer", unique=True), ["9007199254740993", "9007199254740992", "1" + "0" * 30, "1e30"], [3, 4]),
        (one("number", unique=True), ["0", "-0", "1e22", "0.1"], [1, 2]),
        (one("string", {"codeList": ["BUY"]}, unique=True), ["buy", "BUY", "x", "X"], [1, 2]),
        (one("string", isArray=True, unique=True), ["a,b", "b,a", "a, b", "", "", "ab"], [1, 3]),
    ],
)
def test_unique(find, document, cells, repeated):
    found = [each for each in find(document, t={"x": cells}) if each.reason == "INVALID_BY_UNIQUE"]
    assert rows(found) == repeated
    assert {each.matching_records for each in found} == {tuple(map(str, repeated))}


def test_in_a_unique_key_missing_equals_missing(find):
    document = dictionary(schema("t", field("x"), field("y", "integer"), uniqueKey=["x", "y"]))
    found = find(document, t={"x": ["a", "a", "a", "", None], "y": ["", None, "1", "", ""]})
    assert [(each.line, each.value) for each in found[::2]] == [(1, {"x": "a", "y": None}), (4, {"x": None, "y": None})]
    assert rows(found) == [1, 2, 4, 5]


def test_a_composite_foreign_key_is_a_tuple_of_the_values_given(find):
    fields = field("n", "integer"), field("s")
    document = dictionary(schema("p", *fields), schema("t", *fields, foreignKey=foreign_key("p", n="n", s="s")))
    children = {"n": ["1.0", "1", "", "", "3", ""], "s": ["x", "y", "y", "z", "", ""]}
    found = find(document, t=children, p={"n": ["1", "2"], "s": ["x", "y"]})
    assert rows(found) == [2, 4, 5]
    assert found[0].value == {"n": 1, "s": "y"}


def test_each_item_of_an_array_needs_a_parent(find):
    document = dictionary(
        schema("p", field("x")), schema("t", field("x", isArray=True), foreignKey=foreign_key("p", x="x"))
    )
    [finding] = find(document, t={"x": ["a,a", "", "A,a,b"]}, p={"x": ["a"]})
    assert (finding.line, finding.invalid_items) == (3, [0, 2])
    assert rows(find(document, t={"x": ["a", ""]})) == [1]


def test_names_and_entries_stay_text_in_sql(find):
    name, entry = 'a" FROM x; --', "'); DROP $1 ? \\ \0"
    document = dictionary(schema("t", field(name, "string", {"codeList": [entry]}, unique=True), field(name.upper())))
    assert rows(find(document, t={name: [entry, "other"], name.upper(): ["", ""]})) == [2]
