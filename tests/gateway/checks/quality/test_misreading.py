"""Model-labelled plans that bind: the right ones must be accepted, and the wrong ones refused with the cause."""

import pytest

from gateway.checks.quality import check_quality

IN_VENUES = {"column": "venue", "table": "venues", "to": "mic"}


def rows(condition, unit="number"):
    return {"rows_where": condition, "unit": unit}


def metric(sql, unit="number"):
    return {"metric": sql, "unit": unit}


RIGHT = [
    ("Count negative sizes", rows("size <= -1")),
    ("Count negative sizes", rows("0 > size")),
    ("Count negative sizes", metric("sum(CASE WHEN size < 0 THEN 1 ELSE 0 END)")),
    ("Count negative sizes", metric("count(*) FILTER (WHERE size < 0)")),
    ("Count negative sizes", rows("size IS NOT NULL AND size < 0")),
    ("Count trades with a negative size, on any venue", rows("size < 0")),
    ("Count trades whose size is not positive", rows("size <= 0")),
    ("Count trades whose size is zero or negative", rows("size <= 0")),
    ("Count trades with size over 5", rows("size >= 6")),
    ("Count trades with a price below -2.5", rows("price < -2.5")),
    ("Count trades with a price above 1,000", rows("price > 1e3")),
    ("Count trades with a price above 2 million", rows("price > 2000000")),
    ("Count trades with a price under 5 cents", rows("price < 0.05")),
    ("Count trades with size above 5 and a missing venue", rows("size > 5 AND venue IS NULL")),
    ("Count lit trades with a negative size", rows("lit AND size < 0")),
    ("Count trades with a missing or empty venue", rows("venue IS NULL OR venue = ''")),
    ("How many venues are missing?", metric("count(*) - count(venue)")),
    ("Percentage of missing venues", metric("100.0 * count_if(venue IS NULL) / count(*)", "percent")),
    ("Percentage of non-null venues", metric("100 * count(venue) / count(*)", "percent")),
    ("Null percentage of venue", rows("venue IS NULL", "percent")),
    ("Under 5% of venues are missing", rows("venue IS NULL", "percent")),
    ("Fewer than 10 trades have a negative size", rows("size < 0")),
    ("At least 95% of sizes are positive", rows("size > 0", "percent")),
    ("The number of rows is at least 1000", metric("count(*)")),
    ("The number of trades with no venue must be below 20", rows("venue IS NULL")),
    ("The average price stays under 500", metric("avg(price)")),
    ("Maximum price must not exceed 500", rows("price > 500")),
    ("Sizes are positive", rows("NOT (size > 0)")),
    ("Sizes are positive", rows("size <= 0 OR size IS NULL")),
    ("Sizes are positive", metric("min(size)")),
    ("size must be non-negative", rows("size < 0")),
    ("size should not be negative", rows("size < 0")),
    ("venue is never null", rows("venue IS NULL")),
    ("venue must not be missing", rows("venue IS NULL")),
    ("Check that venue has no null values", rows("venue IS NULL")),
    ("There are no missing ids", rows("id IS NULL")),
    ("Every trade has a venue", rows("venue IS NULL")),
    ("Every trade with a negative size has venue Z", rows("size < 0 AND venue <> 'Z'")),
    ("price is between 0 and 100", rows("price NOT BETWEEN 0 AND 100")),
    ("price is between 10 and 50", rows("price < 10 OR price > 50")),
    ("price is at most 50", rows("price > 50")),
    ("No price is more than 3 standard deviations from the mean", rows("price > 3 * stddev(price) OVER ()")),
    ("The 95th percentile of price", metric("quantile_cont(price, 0.95)")),
    ("Total traded value", metric("sum(price * size)")),
    ("Total number of trades", metric("count(*)")),
    ("Total trades with a negative size", rows("size < 0")),
    ("Total size for ES", metric("sum(size) FILTER (symbol = 'ES')")),
    ("Total size on 3 March 2026", metric("sum(size) FILTER (day = DATE '2026-03-03')")),
    ("Largest gap between price and its mean", metric("greatest(max(price) - avg(price), avg(price) - min(price))")),
    ("The newest trade is under a day old", metric("epoch(now()) - epoch(max(ts))", "seconds")),
    ("No symbol trades twice at the same instant", {"unique": ["symbol", "ts"]}),
    ("id is unique", metric("count(id) - count(DISTINCT id)")),
    ("How many rows repeat an earlier row's id? Ignore missing ids", {"unique": ["id"]}),
    ("Count venues that are missing from venues", {"references": IN_VENUES}),
    ("All trades are on known venues", {"references": IN_VENUES}),
    ("For lit trades, venue is A, B or Z", rows("lit AND venue NOT IN ('A', 'B', 'Z')")),
    ("venue is A, B or missing", rows("venue NOT IN ('A', 'B')")),
    ("symbol has at most 4 characters", rows("length(symbol) > 4")),
    ("Anzahl der Zeilen mit size kleiner als 5", rows("size < 5")),
    ("How many rows have a venue?", metric("count(venue)")),
    ("Count the non-null prices", metric("count(price)")),
    ("How many lots were traded?", metric("sum(size)")),
    ("Each id is used only once", {"unique": ["id"]}),
    ("Count the rows of venues", metric("count(*)") | {"table": "venues"}),
    ("Lit is the only venue", rows("venue <> 'lit'")),
    ("venue is either lit or dark", rows("upper(venue) NOT IN ('LIT', 'DARK')")),
    ("Fraction of rows with no id", metric("1 - count(id) / count(*)", "fraction")),
    ("Fraction of rows with no id", metric("avg(1 - coalesce(sign(id), 0))", "fraction")),
    ("Count trades priced above their size", metric("count(CASE WHEN price > size THEN 1 END)")),
    ("Count trades priced above their size", metric("count(price > size OR NULL)")),
    ("Prices look sane", rows("price <= 0 OR price > 1e6")),
]
WRONG = [
    ("Count negative sizes", rows("price < 0"), "names size"),
    ("Count negative sizes", rows("size > 0"), "with < 0"),
    ("Count negative sizes", rows("size <= 0"), "with < 0"),
    ("Count negative sizes", metric("sum(size)"), "with < 0"),
    ("Count negative sizes", metric("count(size < 0)"), "with < 0"),
    ("Count negative sizes", rows("size < 0 OR size IS NULL"), "does not count NULLs"),
    ("Count negative sizes", rows("size < 0 OR size > 30"), "compares with 30"),
    ("Count negative sizes", rows("size < 0 AND venue = 'A1'"), "compares with A1"),
    ("Count negative sizes", rows("size < 0", "percent"), "unit number"),
    ("Count trades whose size is negative or missing", rows("size < 0"), "IS NULL"),
    ("Count trades whose size is negative or missing", rows("size < 0 AND size IS NULL"), "with OR"),
    ("Count trades with a price over 50", rows("price > 5"), "has 50"),
    ("Count trades with a price over 50", rows("price >= 50"), "with > 50"),
    ("Percentage of rows with no venue", rows("venue IS NOT NULL", "percent"), "IS NULL"),
    ("Percentage of rows with no venue", rows("venue IS NULL"), "unit percent"),
    ("Percentage of rows with no venue", metric("count_if(venue IS NULL)", "percent"), "no percent"),
    ("Under 5% of venues are missing", rows("venue IS NOT NULL", "percent"), "IS NULL"),
    ("Sizes are positive", rows("size > 0"), "with <= 0"),
    ("price never exceeds 50", rows("price <= 50"), "with > 50"),
    ("venue is only A or B", rows("venue IN ('A', 'B')"), "keep the rule"),
    ("venue is only A, B or Z", rows("venue NOT IN ('A', 'B')"), "has Z"),
    ("venue is either lit or dark", rows("venue NOT IN ('LIT', 'DARK')"), "spells it lit"),
    ("Total size for ES", metric("sum(size) FILTER (symbol = 'es')"), "spells it ES"),
    ("Fraction of rows with no id", metric("count(*) / count(DISTINCT id)", "fraction"), "IS NULL"),
    ("Percentage of negative sizes", metric("100 * min(size) / sum(size)", "percent"), "with < 0"),
    ("Count trades priced above their size", metric("count(CASE WHEN price > size THEN 1 ELSE 0 END)"), "0 too"),
    ("Count trades priced above their size", metric("count(if(price > size, true, false))"), "0 too"),
    ("Count trades priced above their size", metric("count(price > size)"), "0 too"),
    ("Total size for ES", metric("sum(size)"), "has ES"),
    ("Total size on 3 March 2026", metric("sum(size)"), "has 2026"),
    ("Count the rows", metric("count(*)") | {"table": "venues"}, "about trades"),
    ("Count the rows", metric("count(venue)"), "any venue"),
    ("Where symbol is given, it is two letters", metric("count(symbol)"), "any symbol"),
    ("symbol is two letters", rows("symbol = 'X1' OR symbol = 'Y1'"), "compares with X1"),
    ("price is a whole number", metric("avg(price)"), "calls for avg"),
    ("symbol is two letters", {"unique": ["symbol"]}, "calls for unique"),
    ("venue is only A or B", {"references": IN_VENUES}, "calls for references"),
    ("The largest size", metric("avg(size)"), "with max"),
    ("The number of different symbols", {"unique": ["symbol"]}, "DISTINCT"),
    ("No id appears twice", rows("id IS NULL"), "use unique"),
    ("symbol and ts are unique together", {"unique": ["symbol"]}, "names ts"),
    ("Every venue is a mic in venues", rows("venue IS NULL"), "names venues"),
]


class Stubborn:
    def __init__(self, piece):
        self.answer = {"checks": [{"name": "check", "table": "trades", "unit": "number", **piece}]}

    def generate_json(self, prompt, schema):
        return self.answer


def planned(gw, prompt, piece, **options):
    suite = {"table": "trades", "tables": ["venues"], "checks": [{"name": "check", "prompt": prompt, **options}]}
    return check_quality(gw, suite, model=Stubborn(piece), dry_run=True)


def refusal(report):
    return "".join(check.message for check in report.checks if check.status == "error")


@pytest.mark.parametrize(("prompt", "piece"), RIGHT, ids=str)
def test_a_right_plan_is_accepted(gw, prompt, piece):
    assert refusal(planned(gw, prompt, piece)) == ""


@pytest.mark.parametrize(("prompt", "piece", "cause"), WRONG, ids=str)
def test_a_plan_that_contradicts_its_prompt_is_refused(gw, prompt, piece, cause):
    assert cause in refusal(planned(gw, prompt, piece))


def test_a_plan_need_not_repeat_the_checks_scope_or_limit(gw):
    scope = {"by": "symbol", "where": "size > 5", "fail": {"above": 20}}
    assert (
        refusal(planned(gw, "Average price by symbol where size is over 5, up to 20", metric("avg(price)"), **scope))
        == ""
    )
