import pytest

from transpiler import InvalidQueryError


def test_names_that_differ_in_case_are_one_parameter(fixtures, research):
    sql = "SELECT id FROM fills WHERE qty > $n AND price::DOUBLE > $N"
    assert len({each.name.lower() for each in research.transpile(sql, {"n": 3}).parameters}) == 2
    assert fixtures().parity(sql, {"n": 3}).outcome == "same"


@pytest.mark.parametrize("space", ["\ufeff", "\xa0", "\u3000"])
def test_a_byte_order_mark_or_a_wide_space_is_a_space(fixtures, space):
    sql = f"{space}WITH a AS ({space}FROM fills) SELECT id, '{space}' FROM a{space}WHERE qty > $n"
    assert fixtures().parity(sql, {"n": 3}).outcome == "same"


@pytest.mark.parametrize(
    ("condition", "texts", "values"),
    [
        ("symbol = $s", {"s": "7.50"}, {"s": "7.50"}),
        ("symbol = $s", {"s": "true"}, {"s": "true"}),
        ("symbol = $s", {"s": "null"}, {"s": None}),
        ("symbol IN ($a, $b) AND qty > $c", {"a": "1", "b": "2", "c": "3"}, {"a": "1", "b": "2", "c": 3}),
        ("symbol LIKE $s OR upper(side) > $S", {"s": "7"}, {"s": "7"}),
        ("symbol IN $s", {"s": "[7, 8]"}, {"s": ["7", "8"]}),
        ("id = ANY($s)", {"s": "[7, 8]"}, {"s": [7, 8]}),
        ("qty > $n", {"n": "7.5"}, {"n": 7.5}),
        ("qty * $n > 1 LIMIT $m", {"n": "2", "m": "3"}, {"n": 2, "m": 3}),
        ("symbol::INT = $n", {"n": "7"}, {"n": 7}),
        ("symbol = $s", {"s": "007"}, {"s": "007"}),
    ],
)
def test_a_typed_number_is_text_only_where_it_meets_text(research, condition, texts, values):
    assert research.parameters_from_text(f"FROM fills WHERE {condition}", texts) == values


def test_two_values_for_one_name_are_refused(research):
    with pytest.raises(InvalidQueryError, match=r"\$A is given twice"):
        research.transpile("SELECT $a", {"a": 1, "A": 2})
