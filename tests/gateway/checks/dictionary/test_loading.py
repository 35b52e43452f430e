import copy
import json

import pytest

from gateway.checks.dictionary import DictionaryError, SchemaValidator, load_dictionary
from tests.support.dictionaries import dictionary, field, foreign_key, schema, when


def with_field(*arguments, references=None, **more):
    return dictionary(schema("t", field("x", *arguments, **more)), references=references or {})


def with_parent(parent_field, **restrictions):
    return dictionary(schema("t", field("x"), **restrictions), schema("p", parent_field))


def nested(depth):
    return when(["x"], {}, nested(depth - 1)) if depth else {"required": True}


DOUBLING = {f"r{n}": [f"#/r{n + 1}"] * 2 for n in range(40)} | {"r40": "x"}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "Expected `object`"),
        (with_field() | {"$schema": "x"}, "unknown field `\\$schema`"),
        (with_field() | {"version": "1.2.0"}, "version must be two numbers"),
        (with_field() | {"meta": {"a": [1, "b"]}}, "meta a must be"),
        (dictionary(), "length >= 1"),
        (dictionary(schema("t", field("x")), schema("t", field("x"))), "2 schemas named t"),
        (dictionary(schema("t", field("x"), field("x"))), "schema t: there are 2 fields named x"),
        (dictionary(schema("a.b", field("x"))), "has a dot"),
        (dictionary(schema("t", field("x"), uniqueKey=["y"])), "uniqueKey names the unknown field y"),
        (with_field("date"), "schema t: field x: Invalid enum value 'date'"),
        (with_field(delimiter=""), "delimiter"),
        (with_field("string", {"script": "1"}), "field x: .*unknown field `script`"),
        (with_field("string", {"unique": True}), "unknown field `unique`"),
        (with_field("string", {"count": 1}), "unknown field `count`"),
        (with_field("string", {"range": {"min": 1}}), "range does not apply to string"),
        (with_field("boolean", {"codeList": ["true"]}), "codeList does not apply to boolean"),
        (with_field("number", when(["x"], {}, {"regex": "1"})), "regex does not apply to number"),
        (with_field("string", {"regex": "a("}), "field x: the pattern a\\( is not"),
        (with_field("string", {"codeList": []}), "length >= 1"),
        (with_field("string", {"codeList": "a"}), "must be a list or a reference"),
        (with_field("string", {"codeList": [1]}), "holds 1, which is no string"),
        (with_field("integer", {"codeList": [1.5]}), "holds 1.5, which is no integer"),
        (with_field("integer", {"codeList": "#/a"}, references={"a": ["x"]}), "holds 'x', which is no integer"),
        (with_field("integer", {"range": {}}), "at least one bound"),
        (with_field("integer", {"range": {"min": 0.5}}), "not whole"),
        (with_field("number", {"range": {"min": 10**400}}), "too large|out of range"),
        (with_field("number", {"range": {"min": 0, "exclusiveMin": 0}}), "both"),
        (with_field("string", when(["x"], {}) | {"required": True}), "use a list"),
        (with_field("string", {"then": {}}), "need an if"),
        (with_field("string", nested(101)), "nested more than 100"),
        (with_field("string", {"regex": "#/a"}), "#/a names no string"),
        (with_field(meta={"note": "#/a"}, references={"a": {"b": "c"}}), "#/a names no string"),
        (with_field("string", {"regex": "#/a"}, references={"a": "#/b", "b": ["#/a"]}), "cycle: #/a -> #/b -> #/a"),
        (with_field(references={"a": [1]}), "#/a must be a string"),
        (with_field("string", {"codeList": "#/r0"}, references=DOUBLING), "more than 1,000,000"),
        (with_parent(field("y"), foreignKey=foreign_key("t", x="x")), "its own schema"),
        (with_parent(field("y"), foreignKey=foreign_key("q", x="y")), "unknown schema q"),
        (with_parent(field("y"), foreignKey=foreign_key("p", x="z")), "unknown field p.z"),
        (with_parent(field("y", "integer"), foreignKey=foreign_key("p", x="y")), "string x to the integer p.y"),
        (with_parent(field("y", isArray=True), foreignKey=foreign_key("p", x="y")), "the array p.y"),
    ],
)
def test_what_the_format_forbids_is_named(document, message):
    with pytest.raises(DictionaryError, match=message):
        load_dictionary(document)


def test_notes_may_stand_where_the_format_ignores_unknown_keys():
    condition = {"fields": ["x"], "match": {"exists": True, "comment": 1}, "arrayFieldCase": "all"}
    rule = {"if": {"conditions": [condition], "meta": {}}, "then": {"range": {"min": 1, "description": "lots"}}}
    validator = SchemaValidator(schema("t", field("x", "integer", rule), description="keys"))
    assert [(each.rule, each.message) for each in validator.submit({"x": "0"})] == [
        ("range", "must be at least 1, given x")
    ]


def _if(**condition):
    return {
        "if": {"conditions": [{"fields": ["kind"], "match": {"exists": True}, **condition}]},
        "then": {"required": True},
    }


@pytest.mark.parametrize(
    ("rule", "keys", "cause"),
    [
        (None, {"uniquekey": ["x"]}, "`uniquekey`.*Did you mean uniqueKey"),
        (None, {"primaryKey": ["x"]}, "`primaryKey`"),
        (None, {"foreignKey": [{"schema": "u", "mappings": []}]}, "mappings"),
        ({"range": {"min": 1, "maximum": 9}}, {}, "field x: .*`maximum`.*Did you mean max"),
        (_if(match={"equals": "a"}), {}, "`equals`"),
        (_if(Case="any"), {}, "`Case`"),
        (_if(fields=["knid"]), {}, "unknown field knid. Did you mean kind"),
        (_if(match={"value": 1}), {}, "compares string fields with 1"),
        (_if(fields=["x"], match={"codeList": ["1", "2"]}), {}, "compares integer fields with '1'"),
        (_if(fields=["tags"], arrayFieldCase="all"), {}, "arrayFieldCase is not supported"),
        ({"if": _if()["if"]}, {}, "needs a then or an else"),
    ],
)
def test_no_rule_is_switched_off_by_a_slip(rule, keys, cause):
    fields = field("x", "integer", rule), field("kind"), field("tags", isArray=True)
    with pytest.raises(DictionaryError, match=cause):
        load_dictionary(dictionary(schema("t", *fields, **keys)))


def test_a_repeated_key_is_refused(tmp_path):
    (path := tmp_path / "d.json").write_text('{"schemas": [{"name": "t", "fields": [], "fields": []}]}')
    with pytest.raises(DictionaryError, match=r"d\.json: the key 'fields' is repeated beside the name 't'"):
        load_dictionary(path)


def test_references_are_spliced_without_changing_the_callers_document():
    references = {"a": {"b": ["x", "#/c"]}, "c": ["y", "z"]}
    document = with_field("string", {"codeList": ["w", "#/a/b"]}, meta={"also": "#/c"}, references=references)
    before = copy.deepcopy(document)
    [loaded] = load_dictionary(document).schema("t").fields
    assert loaded.restrictions.code_list == ["w", "x", "y", "z"]
    assert loaded.meta == {"also": ["y", "z"]}
    assert document == before


def test_a_percent_sign_in_a_code_list_is_text():
    [loaded] = load_dictionary(with_field("string", {"codeList": ["5%", "%s"]})).schema("t").fields
    assert loaded.restrictions.code_list == ["5%", "%s"]


def test_a_file_may_have_a_byte_order_mark(tmp_path):
    (path := tmp_path / "d.json").write_text(json.dumps(with_field()), encoding="utf-8-sig")
    assert load_dictionary(path).schemas[0].name == "t"


@pytest.mark.parametrize(("text", "message"), [('{\n"a" 1}', "d.json: line 2, column 5"), ("[" * 10**5, "too deeply")])
def test_a_broken_file_is_named(tmp_path, text, message):
    (path := tmp_path / "d.json").write_text(text)
    with pytest.raises(DictionaryError, match=message):
        load_dictionary(path)
