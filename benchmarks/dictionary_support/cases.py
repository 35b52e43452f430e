"""Seeded random dictionaries and awkward cells, on which two validators can be compared."""

from __future__ import annotations

from random import Random
from typing import Any

Json = dict[str, Any]
_WORDS = ["a", "A", "b", "Buy", "buy", " sell ", "é", "É", "ΟΔΟΣ", "x'y", "1", "true", "ab1", "a,b", "a\\"]
_PATTERNS = ["^a", "b$", r"^\w+$", r"\d", "^[A-Z]", r"^\S{1,3}$", "[^a-z]", "^(a|buy)$", r"\s", "^.$", r"\u00e9", "'"]
_LOOKAROUND = ["^(?!b)", r"(?<=a)b", r"(\w)\1"]
_NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "+2",
    "007",
    "-0",
    "1.0",
    "2.",
    "1e0",
    "20e-1",
    "1E2",
    "0x2",
    "0b11",
    "0o7",
    "0X1f",
]
_NOT_NUMBERS = ["x", "1_0", "1,0", "NaN", "Infinity", "1e400", "-0x1", "٣", "1e", "+-1", ".", "0x", " x "]
_CELLS = {
    "string": [*_WORDS, "BUY", "sell", "οδος", "\xa0a\u2003", "\x85a", "NULL", "aa", "a b"],
    "integer": [*_NUMBERS * 3, *_NOT_NUMBERS, "1.5", " 1 "],
    "number": [*_NUMBERS * 2, *_NOT_NUMBERS, "1.5", ".5", "0.50", "-2.5", "1e-3", "1e22"],
    "boolean": ["true", "false", "TRUE", " False ", "true", "false", "1", "yes"],
}
_CONSTANTS: dict[str, list[Any]] = {
    "string": _WORDS,
    "integer": [0, 1, 2, 3, -1, 7],
    "number": [0, 1, 2, 0.5, 1.5, -2.5],
    "boolean": [True, False],
}
_CASES = ["all", "any", "none"]


def random_case(
    seed: int, rows: int, *, lookaround: bool = True, composite: bool = True
) -> tuple[Json, dict[str, list[dict[str, str]]]]:
    """A dictionary of a parent and a child, and text records for each. `composite` allows two-field foreign keys."""
    random = Random(seed)
    patterns = _PATTERNS + _LOOKAROUND * lookaround
    parent, child = (_schema(name, random, patterns) for name in ("parent", "child"))
    mappings = [
        {"local": local["name"], "foreign": foreign["name"]}
        for local in child["fields"]
        for foreign in parent["fields"]
        if local["valueType"] == foreign["valueType"] and not foreign["isArray"]
    ]
    if mappings:
        widths = (1, min(1 + composite, len(mappings)))
        keys = [{"schema": "parent", "mappings": random.sample(mappings, width)} for width in widths]
        child["restrictions"]["foreignKey"] = keys
    dictionary = {"name": "random", "version": "1.0", "schemas": [parent, child]}
    return dictionary, {"parent": _records(parent, random, rows // 4), "child": _records(child, random, rows)}


def _schema(name: str, random: Random, patterns: list[str]) -> Json:
    fields = [
        {
            "name": f"f{number}",
            "valueType": random.choice(["string", *_CELLS]),
            "isArray": random.random() < 0.3,
            "delimiter": random.choice([",", "|", "::"]),
            "unique": random.random() < 0.2,
        }
        for number in range(5)
    ]
    for field in fields:
        field["restrictions"] = _restrictions(field["valueType"], fields, random, patterns, depth=2)
    key = [field["name"] for field in random.sample(fields, random.randint(1, 2))]
    return {"name": name, "fields": fields, "restrictions": {"uniqueKey": key}}


def _restrictions(value_type: str, fields: list[Json], random: Random, patterns: list[str], depth: int) -> list[Json]:
    found = []
    for _ in range(random.randint(0, 2)):
        if depth and random.random() < 0.5:
            conditions = [_condition(fields, random, patterns) for _ in range(random.choice([0, 1, 1, 1, 2]))]
            branches = {way: _restrictions(value_type, fields, random, patterns, depth - 1) for way in ("then", "else")}
            found.append({"if": {"conditions": conditions, "case": random.choice(_CASES)}, **branches})
            continue
        rules: Json = {"required": random.random() < 0.8, "empty": random.random() < 0.5}
        if value_type != "boolean":
            rules["codeList"] = random.sample(_CONSTANTS[value_type], 4)
            rules |= {"regex": _regex(random, patterns)} if value_type == "string" else {"range": _range(random)}
        found.append(dict(random.sample(list(rules.items()), 2)))
    return found


def _condition(fields: list[Json], random: Random, patterns: list[str]) -> Json:
    named = random.sample(fields, random.randint(1, 2))
    value_type = random.choice([named[0]["valueType"]] * 3 + ["string"])
    words = [word for word in _WORDS if word not in ("1", "true")]  # duckbq refuses a number or a boolean in quotes
    constants = _CONSTANTS[value_type] if value_type == named[0]["valueType"] else words
    rules = {
        "value": random.choices(constants, k=random.randint(1, 2))
        if random.random() < 0.4
        else random.choice(constants),
        "codeList": random.sample(words if value_type == "boolean" else constants, 3),
        "regex": _regex(random, patterns),
        "range": _range(random),
        "count": random.choice([0, 1, 2, _range(random)]),
        "exists": random.random() < 0.5,
    }
    match = dict(random.sample(list(rules.items()), random.choice([0, 1, 1, 1, 1, 2])))
    return {"fields": [field["name"] for field in named], "match": match, "case": random.choice(_CASES)}


def _regex(random: Random, patterns: list[str]) -> str | list[str]:
    return random.choice(patterns) if random.random() < 0.8 else random.sample(patterns, 2)


def _range(random: Random) -> Json:
    low, high = random.choice(["min", "exclusiveMin"]), random.choice(["max", "exclusiveMax"])
    return dict(random.sample([(low, random.randint(-1, 1)), (high, random.randint(1, 3))], random.randint(1, 2)))


def _records(schema: Json, random: Random, rows: int) -> list[dict[str, str]]:
    def cell(field: Json) -> str:
        if random.random() < 0.2:
            return random.choice(["", " "])
        items = random.choices(
            [*_CELLS[field["valueType"]], ""], k=random.choice([1, 1, 2, 3]) if field["isArray"] else 1
        )
        return field["delimiter"].join(items)  # type: ignore[no-any-return]

    fields = schema["fields"][: random.choice([4, 5, 5])]
    fields += [{"name": "extra", "valueType": "string", "isArray": False, "delimiter": ""}] * (random.random() < 0.2)
    records = ({field["name"]: cell(field) for field in fields} for _ in range(rows))
    return [record for record in records if "".join(record.values()).strip()]  # a file's blank rows are skipped
