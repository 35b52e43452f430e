"""The Substrait plan is the real intermediate form."""

from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from substrait.plan_pb2 import Plan

import parity_fixtures
from gateway.parity import read_cases
from transpiler import TranspilationError, manual
from transpiler.plan.vocabulary import OUR_URN

DEEP = [
    "SELECT " + " + ".join(["qty"] * 200) + " FROM fills",
    "SELECT * FROM " + "(SELECT id + 1 AS id FROM " * 60 + "fills" + " WHERE id > 0)" * 60,
]


@pytest.fixture(scope="module")
def queries(research):
    return [
        research.transpile(sql, encode=True) for sql in [*(c.sql for c in read_cases(parity_fixtures.CASES)), *DEEP]
    ]


def test_a_plan_that_is_serialised_and_parsed_emits_the_same_sql(research, queries):
    with_parameters = research.transpile(
        "FROM fills WHERE symbol IN $symbols AND qty > $qty", {"symbols": ["ES"], "qty": 1}
    )
    for query in [*queries, with_parameters]:
        assert research.emit(Plan.FromString(query.plan.SerializeToString())) == query.sql


def test_every_function_in_a_plan_is_declared_by_its_extension(queries):
    documents = [yaml.safe_load(manual.extension())]
    for name in ("arithmetic", "comparison", "boolean", "aggregate_generic"):
        documents.append(
            yaml.safe_load((files("substrait_extensions.extensions") / f"functions_{name}.yaml").read_text())
        )
    declared = {
        (document["urn"], function["name"])
        for document in documents
        for kind in ("scalar", "aggregate", "window")
        for function in document.get(f"{kind}_functions", [])
    }
    for plan in (query.plan for query in queries):
        urns = {each.extension_urn_anchor: each.urn for each in plan.extension_urns}
        functions = [each.extension_function for each in plan.extensions if each.HasField("extension_function")]
        assert {(urns[each.extension_urn_reference], each.name.rpartition(":")[0]) for each in functions} <= declared


def test_the_generated_files_are_current():
    page = Path("docs/supported-sql.md").read_text(encoding="utf-8")
    assert page == manual.page(page), "run make generate"
    assert Path("transpiler/plan/extensions.yaml").read_text(encoding="utf-8") == manual.extension(), (
        "run make generate"
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, qty * 2 - id AS score FROM fills WHERE side = 'B' AND (qty > 0 OR symbol IS NULL) ORDER BY id DESC LIMIT 5 OFFSET 1",
        "SELECT symbol, count(*) AS n, count(DISTINCT side) AS sides, max(qty) AS most FROM fills GROUP BY symbol HAVING count(qty) > 4",
        "SELECT symbol, avg(open) AS mean, sum(open) AS total FROM days GROUP BY symbol",
        "SELECT id, CASE WHEN qty IN (0, 5) THEN -id ELSE coalesce(qty, 7) END AS c, qty::DOUBLE / 4 AS q FROM fills",
        "SELECT f.id, p.sector FROM fills f LEFT JOIN products p ON f.symbol = p.symbol AND p.active",
        "SELECT symbol FROM products SEMI JOIN fills USING (symbol)",
        "SELECT id FROM fills WHERE price > 99.25 AND ts >= '2026-03-08 12:00:00'",
        "SELECT symbol FROM fills UNION SELECT sector FROM products",
    ],
)
def test_datafusion_runs_a_standard_plan_to_duckdbs_values(research, fixtures, sql):
    from datafusion import SessionContext, substrait

    plan = research.transpile(sql).plan
    urns = {each.extension_urn_anchor: each.urn for each in plan.extension_urns}
    assert OUR_URN not in {urns.get(each.extension_function.extension_urn_reference) for each in plan.extensions}
    context = SessionContext()
    for name in ("fills", "products", "days"):
        context.register_record_batches(name, [parity_fixtures.tables()[name].to_batches()])
    logical = substrait.Consumer.from_substrait_plan(
        context, substrait.Serde.deserialize_bytes(plan.SerializeToString())
    )
    got = context.create_dataframe_from_logical_plan(logical).to_arrow_table().to_pylist()
    wanted = fixtures().query(sql).to_arrow().to_pylist()
    assert len(wanted) > 1
    assert sorted(got, key=repr) == sorted(wanted, key=repr)


def copy(query):
    return Plan.FromString(query.plan.SerializeToString())


def test_a_field_that_would_go_unread_is_refused(research):
    plan = copy(research.transpile("SELECT id FROM fills"))
    plan.relations[0].root.input.project.input.read.filter.literal.boolean = False
    with pytest.raises(TranspilationError, match=r"ReadRel\.filter"):
        research.emit(plan)


def test_a_relation_off_the_whitelist_is_refused(research):
    plan = copy(research.transpile("SELECT id FROM fills"))
    plan.relations[0].root.input.write.SetInParent()
    with pytest.raises(TranspilationError, match="WriteRel"):
        research.emit(plan)


def test_an_aggregate_whose_results_are_all_dropped_still_gives_one_row(research, fixtures):
    plan = copy(research.transpile("SELECT 7 AS seven, max(qty) AS most FROM fills"))
    del plan.relations[0].root.names[1], plan.relations[0].root.input.project.common.emit.output_mapping[1]
    assert research.emit(plan) == "SELECT 7 AS seven"
