import pytest

from transpiler import InvalidQueryError, Transpiler
from transpiler.lowering import expressions

CONSTANTS = [
    *(f"'{clock}'::TIME" for clock in ("00:00", "09:30", "23:59:59", "9:30", "09:30:00.5", "09:30:15+02")),
    *("2025 + 1", "3 - 5 * 7", "2147483646 + 1", "3000000000 * 3", "(1 + 2)::DECIMAL(5, 2)", "1 + NULL::INTEGER"),
    *("200::UTINYINT + 55::UTINYINT", "100::TINYINT - 127::TINYINT", "-(3 + 4)", "1.5 + 1", "DATE '2026-01-01' + 1"),
    *("[1, 2 + 3]", "['a', 'it''s']", "[1.5, 22.25]", "[0.1::DOUBLE, -0.0::DOUBLE]", "[DATE '2026-01-01']", "[true]"),
    *(
        "[1, 2]::DOUBLE[]",
        "[[1], [2]][2]",
        "len([])",
        f"list_sort({[f'a, {n}]' for n in range(30)]})",
        "[$n, 2]",
        "$n * 2",
    ),
]


@pytest.mark.parametrize("constant", CONSTANTS)
def test_a_constant_that_needs_no_duckdb_is_what_duckdb_makes_of_it(constant, monkeypatch):
    def emitted():
        query = Transpiler(policy="research").transpile(
            f"SELECT {constant} AS x", {"n": 4} if "$" in constant else None
        )
        return query.sql, query.schema, query.parameters

    quick = emitted()
    monkeypatch.setattr(expressions, "quick_call", lambda *_: None)
    monkeypatch.setattr(expressions, "quick_cast", lambda *_: None)
    assert quick == emitted()


@pytest.mark.parametrize("constant", ["2147483647 + 1", "1::UTINYINT - 2::UTINYINT", "'25:00'::TIME"])
def test_a_constant_out_of_range_is_duckdbs_error(research, constant):
    with pytest.raises(InvalidQueryError):
        research.transpile(f"SELECT {constant}")
