import pickle

import pytest

import parity_fixtures
from transpiler import RESEARCH, STRICT, InvalidQueryError, TranspilationError, Transpiler

FALLBACK = "Fallback required: Please execute complex aggregations natively via the BigQuery client."


def refusal(transpiler, sql, **options):
    with pytest.raises(TranspilationError) as raised:
        transpiler.transpile(sql, **options)
    return raised.value


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT instrument_id, count(*), sum(bid_size), avg(bid_price), min(level), max(ask_price) FROM MarketTick WHERE level = 1 GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT 3",
        "SELECT DISTINCT abs(qty), round(price, 1), date_trunc('day', ts), nullif(side, 'B'), coalesce(side, symbol) FROM fills",
        "SELECT CASE WHEN symbol LIKE 'E%' THEN symbol || '!' END, CAST(qty AS DOUBLE) / 2, qty % 3, ts + INTERVAL 5 MINUTE FROM fills WHERE qty BETWEEN 0 AND 9 OR side IN ('B', 'S')",
        "SELECT book.bid, tags[1], day - 1 FROM days WHERE day < current_date - INTERVAL 7 DAY",
        "SELECT count(*) FILTER (side = 'B'), sum(qty > 0) FROM fills",
    ],
)
def test_strict_accepts_the_control_spec(fixtures, sql):
    assert fixtures().parity(sql, policy="strict").outcome == "same"


def test_the_message_has_exactly_three_parts(strict):
    error = refusal(strict, "SELECT id, 'é',\n  avg(qty) OVER (PARTITION BY symbol) FROM fills")
    reason = "Window functions are explicitly banned under the Tract 2 Control Spec."
    assert str(error) == f"Unsupported construct: WindowFunction. {reason} {FALLBACK}"
    assert (error.construct, error.reason) == ("WindowFunction", reason)
    place, hint = error.__notes__
    line, underline = place.splitlines()
    assert line[underline.index("^") : len(underline)] == "avg(qty) OVER (PARTITION BY symbol)"
    assert hint == "Hint: allowed under policy='research'"
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize(
    ("construct", "sql"),
    [
        ("WindowFunction", "SELECT row_number() OVER () FROM fills"),
        ("WindowFunction", "SELECT id FROM fills QUALIFY rank() OVER (ORDER BY id) = 1"),
        ("CTE", "WITH unused AS (SELECT 1) SELECT id FROM fills"),
        ("RecursiveCTE", "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r"),
        ("Join", "SELECT id FROM fills, products"),
        ("AsOfJoin", "SELECT id FROM fills ASOF JOIN quotes USING (symbol, ts)"),
        ("Subquery", "SELECT id FROM (FROM fills)"),
        ("Subquery", "SELECT id FROM fills WHERE qty > (SELECT 1)"),
        ("SetOperation", "SELECT 1 UNION SELECT 2"),
        ("Macro", "SELECT wavg(price, qty) FROM fills"),
        ("DistinctOn", "SELECT DISTINCT ON (symbol) id FROM fills ORDER BY id"),
        ("GroupingSets", "SELECT count(*) FROM fills GROUP BY ROLLUP (symbol)"),
        ("Unnest", "SELECT unnest(tags) FROM days"),
        ("TableFunction", "FROM range(3)"),
        ("median", "SELECT median(qty) FROM fills"),
        ("upper", "SELECT upper('a')"),
        ("contains", "SELECT contains(symbol, 'E') FROM fills"),
    ],
)
def test_strict_refuses_the_same_way_every_time(strict, construct, sql):
    first, again = refusal(strict, sql), refusal(strict, sql)
    assert first.construct == construct
    assert str(first) == str(again) == f"Unsupported construct: {construct}. {first.reason} {FALLBACK}"
    assert first.__notes__ == again.__notes__


def test_a_typo_carries_duckdbs_suggestion():
    fresh = Transpiler(parity_fixtures.schemas())
    for sql, suggestion in [
        ("FROM fils", "fills"),
        ("SELECT pric FROM fills", "price"),
        ("SELECT summ(id) FROM fills", "sum"),
    ]:
        error = refusal(fresh, sql)
        assert isinstance(error, InvalidQueryError)
        assert f'"{suggestion}"' in error.reason


def test_a_team_can_derive_its_own_policy(strict):
    desk = STRICT.derive("desk", allow=["Join", "stddev"], deny=["avg"])
    strict.transpile("SELECT stddev(qty) FROM fills JOIN products USING (symbol)", policy=desk)
    assert refusal(strict, "SELECT mean(qty) FROM fills", policy=desk).construct == "avg"
    no_windows = RESEARCH.derive("no windows", deny=["WindowFunction"])
    strict.transpile("SELECT id FROM fills ASOF JOIN quotes USING (symbol, ts)", policy=no_windows)
    with pytest.raises(ValueError, match="stdev"):
        STRICT.derive("typo", allow=["stdev"])


@pytest.mark.parametrize(
    "sql", ["WITH unused AS (SELECT 1) SELECT 2", "SELECT wavg(price, qty) FROM fills", "SELECT sqrt(qty) FROM fills"]
)
def test_the_policy_is_decided_from_the_plan_alone(strict, research, sql):
    with pytest.raises(TranspilationError):
        strict.emit(research.transpile(sql).plan)
