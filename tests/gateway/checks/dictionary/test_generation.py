import pytest

from gateway import BadInputError
from gateway.checks.dictionary import generate_data
from tests.support.dictionaries import TRADING, checked, dictionary, field, foreign_key, schema, when

REQUIRED = {"required": True}
NAME = REQUIRED | {"regex": r"\b(?!([Dd][Oo]))\b^[A-Za-z0-9\-\._]{1,64}"}
CLINIC = dictionary(
    schema(
        "visit",
        field("site", "string", REQUIRED),
        field("patient", "string", NAME),
        field("day", "integer", {"range": {"exclusiveMin": -3, "max": 400}}),
        field("reasons", "string", {"codeList": ["Pain", "Other, or unknown"]}, isArray=True, delimiter="|"),
        field("detail", "string", when(["reasons"], {"codeList": ["Pain"]}, NAME, {"empty": True})),
        uniqueKey=["site", "patient", "day"],
        foreignKey=foreign_key("site", site="id") + foreign_key("patient", site="site", patient="name"),
    ),
    schema(
        "patient",
        field("site", "string", REQUIRED),
        field("name", "string", NAME, unique=True),
        field("dose", "number", {"range": {"exclusiveMin": 0, "exclusiveMax": 0.001}}),
        foreignKey=foreign_key("site", site="id"),
    ),
    schema("site", field("id", "string", REQUIRED | {"regex": [r"^S\d{4}", "X$"]}, unique=True)),
)
CYCLE = dictionary(
    schema(
        "a", field("id", "integer", unique=True), field("b", "integer", REQUIRED), foreignKey=foreign_key("b", b="id")
    ),
    schema(
        "b", field("id", "integer", unique=True), field("a", "integer", REQUIRED), foreignKey=foreign_key("a", a="id")
    ),
)


@pytest.mark.parametrize("faults", [0, 20])
@pytest.mark.parametrize("document", [TRADING, CLINIC, CYCLE], ids=["trading", "clinic", "cycle"])
def test_checking_finds_just_the_known_faults(document, faults, tmp_path):
    made = generate_data(document, tmp_path, rows=60, faults=faults)
    assert set(made.records.values()) == {60}
    assert len(made.faults) >= faults
    assert sorted((f.schema, f.line, f.field, f.reason) for f in checked(document, tmp_path)) == made.faults
    assert bool(made.faults) == bool(faults)


def test_the_seed_decides_the_data(tmp_path):
    first, again, other = (
        generate_data(TRADING, tmp_path / name, seed=seed).files["trade"].read_text()
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again != other


def test_a_key_that_runs_out_gives_fewer_records(tmp_path):
    assert generate_data(dictionary(schema("t", field("x", "boolean", unique=True))), tmp_path).records == {"t": 2}


def test_rules_that_nothing_passes_are_named_and_leave_no_files(tmp_path):
    document = dictionary(schema("a", field("x")), schema("t", field("y", "string", REQUIRED | {"empty": True})))
    with pytest.raises(BadInputError, match="record of t that passes the rules on y"):
        generate_data(document, tmp_path)
    assert not list(tmp_path.iterdir())


def test_no_file_is_replaced(tmp_path):
    (tmp_path / "trade.tsv").write_text("mine")
    with pytest.raises(BadInputError, match="exists already"):
        generate_data(TRADING, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
