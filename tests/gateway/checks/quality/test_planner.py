"""Prompts, through the real pydantic-ai client and a scripted server."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from jsonschema import Draft202012Validator

import gateway
from gateway.checks.quality import check_quality
from tests.support.model_server import HANG, HttpError, ModelServer

HOUSES = pa.table(
    {
        "price": [133, 122, 121, 114, 108, 101, 98, 96],
        "bathrooms": [2, 4, -1, None, 3, 1, 1, 2],
        "mainroad": pa.array(["yes", None, "no", "yes", "yes", "no", "yes", "yes"], pa.string_view()),
        "furnishingstatus": ["furnished", "semi-furnished", "unfurnished", "bare", None, *["furnished"] * 3],
    }
)
HOUSE_PROMPTS = {
    "null_mainroad": "What percentage of rows have no mainroad?",
    "invalid_bathrooms": "How many rows have a negative or missing number of bathrooms?",
    "bathroom_data": "How many rows have more than 2 bathrooms?",
    "furnishingstatus_values": "furnishingstatus is always furnished, semi-furnished or unfurnished",
}
HOUSE_PIECES = [
    {"metric": "COUNT(*) FILTER (WHERE mainroad IS NULL) * 100.0 / COUNT(*)", "unit": "percent"},
    {"metric": "COUNT(*) FILTER (WHERE bathrooms IS NULL OR bathrooms < 0)"},
    {"rows_where": "bathrooms > 2"},
    {"rows_where": "furnishingstatus NOT IN ('furnished', 'semi-furnished', 'unfurnished')"},
]
HOUSE_METRICS = dict(zip(HOUSE_PROMPTS, [12.5, 2, 2, 1], strict=True))
SUITE = {"table": "trades", "prompts": {"busts": "Count negative sizes"}}


def piece(name="busts", **fields):
    return {"name": name, "table": "trades", "unit": "number", **fields}


def answer(**fields):
    return {"checks": [piece(**fields)]}


GOOD = answer(rows_where="size < 0")
REFUSED = {
    "delete": answer(metric="1); DELETE FROM trades; SELECT (1"),
    "drop": answer(metric="DROP TABLE trades"),
    "write in a CTE": answer(metric="(WITH d AS (DELETE FROM venues RETURNING 1) SELECT count(*) FROM d)"),
    "copy": answer(metric="COPY trades TO 'copied.csv'"),
    "file function": answer(metric="(SELECT count(*) FROM read_csv('private.csv'))"),
    "file name": answer(metric="(SELECT count(*) FROM 'private.csv')"),
    "other table": answer(metric="(SELECT count(pasword) FROM secrets)"),
    "other table behind a CTE": answer(metric="(WITH secrets AS (FROM secrets) SELECT count(*) FROM secrets)"),
    "other table as its own": answer(table="secrets", metric="count(*)"),
    "other table as a parent": answer(references={"column": "venue", "table": "secrets", "to": "password"}),
    "other FROM": answer(metric="count(*)) FROM secrets --"),
    "second scan": answer(metric="(SELECT count(*) FROM trades WHERE size < 0)"),
    "unknown column": answer(rows_where="sise < 0"),
    "no aggregate": answer(metric="size"),
    "not portable": answer(metric="sum(hash(size))"),
    "missing": {"checks": []},
    "twice": {"checks": GOOD["checks"] * 2},
    "extra": {"checks": [*GOOD["checks"], piece("other", metric="count(*)")]},
    "constant": answer(metric="0"),
    "no row": answer(rows_where="1 = 0"),
    "itself as a parent": answer(references={"column": "venue", "table": "trades"}),
    "wrong shape": {"sql": "SELECT 1"},
    "two kinds": answer(metric="count(*)", rows_where="true"),
}


def plan_files():
    return sorted(Path("dq_plans").glob("*"))


def test_four_prompts_run_as_one_query_with_one_plan_for_every_engine(queries, bigquery_server):
    pq.write_table(HOUSES, "sales_data.parquet")
    dataset = bigquery_server.create_dataset({"sales_data": HOUSES})
    pieces = [piece(name, table="sales_data", **each) for name, each in zip(HOUSE_PROMPTS, HOUSE_PIECES, strict=True)]
    suite = {"table": "sales_data", "prompts": HOUSE_PROMPTS}
    validators = {"null_mainroad": lambda percent: percent < 20, "invalid_bathrooms": lambda count: count == 0}
    connections = [gateway.connect("sales_data.parquet", engine=engine) for engine in ("embedded", "reference")]
    with ModelServer({"checks": pieces}) as server:
        for gw in [*connections, bigquery_server.connect(dataset)]:
            with gw:
                report = check_quality(gw, suite, validators=validators, model=server.model())
            assert report.metrics == HOUSE_METRICS
            assert [check.status for check in report.checks] == ["pass", "fail", "measured", "measured"]
    assert (len(server.requests), len(queries), len(set(queries))) == (1, 3, 1)


def test_prompts_and_declared_checks_share_the_query(gw, queries):
    pieces = [
        piece("venues", rows_where="venue IS NULL"),
        piece("ids", unique=["id"]),
        piece("known", references={"column": "venue", "table": "venues", "to": "mic"}),
        piece("large", rows_where="size > 3 * avg(size) OVER ()", unit="fraction"),
    ]
    checks = [{"name": "venues", "prompt": "Under 5% missing", "fail": {"above": "5%"}}, {"row_count": True}]
    suite = {"table": "trades", "tables": ["venues"], "checks": checks, "prompts": dict.fromkeys(["ids", "known"], "?")}
    suite["prompts"]["large"] = "Share of outliers"
    with ModelServer({"checks": pieces}) as server:
        report = check_quality(gw, suite, model=server.model())
    assert report.metrics == {"venues": 10, "row_count": 10, "ids": 1, "known": 1, "large": 0.2}
    assert (report["venues"].status, len(queries)) == ("fail", 1)


@pytest.mark.parametrize("bad", [*REFUSED.values(), '{"checks": ['], ids=[*REFUSED, "bad JSON"])
def test_a_refused_answer_never_runs_and_goes_back_for_repair(gw, queries, bad):
    Path("private.csv").write_text("hidden\nhunter2\n")
    with ModelServer(bad, GOOD) as server:
        report = check_quality(gw, {**SUITE, "filter": "symbol <> 'ZZZ'"}, model=server.model())
    on_tables = [sql for sql in queries if "FROM range(" not in sql]  # a constant is tried on made-up rows
    assert (report.metrics, on_tables) == ({"busts": 2}, [report.plan.groups[0].sql])
    first, second = server.prompts
    assert "Count negative sizes" in first
    assert '"size": "BIGINT"' in first
    told = second.partition("That answer was refused")[2]
    assert told
    for private in ("hunter2", "hidden", "password", "O'N", "ZZZ"):
        assert private not in first + told
    assert not Path("copied.csv").exists()


@pytest.mark.parametrize(
    ("replies", "requests", "cause"),
    [([REFUSED["missing"]] * 9, 3, "3 attempts"), ([HANG], 1, "no answer"), ([HttpError(401)], 1, "401")],
)
def test_without_a_plan_the_prompts_are_errors_and_nothing_is_kept(gw, replies, requests, cause):
    with ModelServer(*replies) as server:
        model = server.model(timeout=1 if HANG in replies else 60)
        report = check_quality(gw, {**SUITE, "checks": [{"row_count": True}]}, model=model)
    assert [check.status for check in report.checks] == ["measured", "error"]
    assert cause in report["busts"].message
    assert (len(server.requests), plan_files()) == (requests, [])


def test_a_repair_asks_only_for_what_was_refused(gw):
    suite = {**SUITE, "prompts": SUITE["prompts"] | {"top": "The largest price"}}
    first = {"checks": [*GOOD["checks"], piece("top", metric="avg(symbol)")]}
    spoilt = {"checks": [piece(rows_where="size > 0"), piece("top", metric="max(price) FILTER (NOT isnan(price))")]}
    with ModelServer(first, spoilt) as server:
        assert check_quality(gw, suite, model=server.model()).metrics == {"busts": 2, "top": 100}
    assert "negative sizes" not in server.prompts[1] and "Candidate functions" not in server.prompts[1]


def test_the_schema_for_the_server_allows_one_form_for_each_prompt(gw):
    with ModelServer(GOOD) as server:
        check_quality(gw, SUITE, model=server.model(), dry_run=True)
    fits = Draft202012Validator(server.requests[0]["response_format"]["json_schema"]["schema"]).is_valid
    assert fits(GOOD) and fits(answer(unique=["id"]))
    assert [fits(answer(references={"column": ["id"], "table": name})) for name in ("trades", "t")] == [True, False]
    assert not any(fits(REFUSED[name]) for name in ("missing", "twice", "two kinds", "other table as its own"))
    assert not fits(answer()) and not fits(answer(name="other", metric="count(*)"))


def test_with_no_model_a_prompt_says_how_to_set_one(gw):
    assert "Set DUCKBQ_MODEL" in check_quality(gw, SUITE)["busts"].message


def test_a_subquery_cannot_get_round_a_filter(gw):
    suite = {"table": "trades", "tables": ["venues"], "prompts": {"busts": "Rows here, less those in venues"}}
    with ModelServer(answer(metric="count(*) - (SELECT count(*) FROM venues)")) as server:
        assert check_quality(gw, suite, model=server.model()).metrics == {"busts": 5}
    assert "without the suite's filter" in check_quality(gw, {**suite, "filter": {"venues": "true"}})["busts"].message


def test_units_of_plan_and_limits_must_agree(gw):
    def suite(limit):
        return {"table": "trades", "checks": [{"name": "busts", "prompt": "Share of busts", "fail": {"above": limit}}]}

    share = "count(*) FILTER (size < 0) / count(*)"
    with ModelServer(answer(metric=share), answer(metric=share, unit="fraction")) as server:
        assert check_quality(gw, suite("19%"), model=server.model())["busts"].status == "fail"
    assert check_quality(gw, suite("20%"))["busts"].status == "pass"
    assert "written like 5%" in check_quality(gw, suite(5))["busts"].message


def test_the_key_covers_prompts_in_any_order_the_version_and_the_schemas(market):
    def plan(prompts, version=None, table=market["trades"], **options):
        server.replies.append({"checks": [piece(name, metric="count(*)") for name in "ab"]})
        with gateway.connect({"trades": table}) as gw:
            suite = {"table": "trades", "prompts": prompts, "prompt_version": version}
            return Path(check_quality(gw, suite, model=server.model(), **options).plan.location)

    prompts = {"a": "one", "b": "two"}
    with ModelServer() as server:
        first = plan(prompts, dry_run=True)
        assert plan({"b": "two", "a": "one"}, filter="size > 0") == first
        assert len(server.requests) == 1
        retyped = market["trades"].set_column(0, "id", pa.array(["x"] * 10))
        others = [plan({"a": "two", "b": "one"}), plan(prompts, "../v2"), plan(prompts, table=retyped)]
        others.append(plan(prompts, table=market["trades"].drop_columns("lit")))
    assert sorted([first, *others]) == plan_files()
    assert len(server.requests) == 5


@pytest.fixture
def plan_file(gw):
    with ModelServer(GOOD) as server:
        return Path(check_quality(gw, SUITE, model=server.model(), dry_run=True).plan.location)


def test_a_reviewer_can_edit_a_plan(gw, plan_file):
    plan_file.write_text(plan_file.read_text().replace("rows_where: size < 0", "rows_where: size <= 0  # reviewed"))
    assert check_quality(gw, SUITE).metrics == {"busts": 3}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size < 0", "(SELECT count(*) FROM secrets) > 0"),
        ("size < 0", "(SELECT count(*) FROM read_text('private.csv')) > 0"),
        ("size < 0", "true); DROP TABLE trades; SELECT (1"),
        ("table: trades", "table: secrets"),
        ("name: busts", "name: other"),
        ("format: 1", "format: 2"),
        ("Count negative sizes", "Something else"),
        ("checks:", "checks: ["),
    ],
)
def test_a_bad_stored_plan_never_runs_and_is_left_as_it_is(gw, plan_file, queries, old, new):
    text = plan_file.read_text().replace(old, new)
    plan_file.write_text(text)
    report = check_quality(gw, SUITE)
    assert (report["busts"].status, queries, plan_file.read_text()) == ("error", [], text)
    assert f"{plan_file} is refused" in report["busts"].message


def test_a_reviewed_plan_outlives_changes_to_the_other_prompts(gw, plan_file):
    def run(*replies, **prompts):
        with ModelServer(*replies) as server:
            report = check_quality(gw, {**SUITE, "prompts": SUITE["prompts"] | prompts}, model=server.model())
        assert len(server.requests) == len(replies) and "negative sizes" not in "".join(server.prompts)
        return report

    second = Path(run(answer(name="big", rows_where="size > 5"), big="Over 5").plan.location)
    second.write_text(second.read_text().replace("size < 0", "size <= 0"))
    drifted = {"checks": [piece("big", rows_where="size > 9"), piece(rows_where="size < -5")]}
    assert run(drifted, big="Over 9").metrics == {"busts": 3, "big": 1}
    assert run(answer(name="all", metric="count(*)"), all="Rows").metrics == {"busts": 3, "all": 10}


def test_plans_that_disagree_are_not_chosen_between(gw, plan_file):
    plan_file.with_name("dq_plan_copy.yaml").write_text(plan_file.read_text().replace("size < 0", "size <= 0"))
    report = check_quality(gw, {**SUITE, "prompts": SUITE["prompts"] | {"rows": "Rows"}})
    assert "differ on busts" in report["busts"].message
