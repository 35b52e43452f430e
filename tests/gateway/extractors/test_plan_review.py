"""Plans that give valid output, from a model, for a recipe with no references."""

import shutil

import pytest
from jsonschema import Draft202012Validator

from gateway.extractors import Recipe
from gateway.extractors.plan import parse_plan
from gateway.extractors.plan_review import PlanReview
from tests.support.model_server import ModelServer
from tests.support.trading import EXAMPLE, GRAPH, RECIPE, SAMPLES, desk_in, order_plan, plan_of

RULES, SCHEMAS = RECIPE.fingerprint_inputs["extraction_rules"], RECIPE.fingerprint_inputs["event_schema"]


def changed(event_type, *path, to=None):
    """The example's plan, with the part at `path` replaced or else removed."""
    part = plan = plan_of(event_type)
    for step in path[:-1]:
        part = part[step]
    if to is None:
        del part[path[-1]]
    else:
        part[path[-1]] = to
    return plan


def problems(plan, rule=None, **more_fields):
    name = plan["event_type"]
    review = PlanReview(name, rule or RULES[name], SCHEMAS[name] | more_fields, GRAPH, SAMPLES)
    return " ".join(review.problems(parse_plan(plan)))


FIELDS = ("nodes", 0, "property_fields")
SPARE = {"entity_name": "Instrument", "key_fields": [{"property_name": "symbol", "source_path": ["content", "venue"]}]}


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (changed("order", "edges"), "names OrderFor"),
        (changed("fill", "nodes", to=[*plan_of("fill")["nodes"], SPARE]), "makes Instrument"),
        (changed("order", "nodes", 1, "external", to=True), "Instrument is external"),
        (changed("order", *FIELDS, 0), "Order lacks side"),
        (changed("fill", "edges", 0, "property_fields"), "FillOf lacks quantity"),
        (changed("order", *FIELDS, 0, "source_path", to=["content", "sym"]), "the event has content.side"),
        (changed("order", *FIELDS, 1, "source_path", to=["content", "quantity"]), "no field of the event"),
        (changed("order", "nodes", 1, "key_fields", 0, "source_path", to=["content", "id"]), "none reads content.sym"),
        (changed("fill", *FIELDS, 1, "cast", to="epoch_us"), "year 1970"),
        (changed("fill", "session_id_path", to=["span_id"]), "session_id_path"),
        (changed("fill", "span_handling", to={"partial_when_path": ["content", "qty"]}), "partial_when_path"),
        (order_plan("rates"), "constant 'rates'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_plan_that_contradicts_the_recipe_is_refused(plan, cause):
    assert cause in problems(plan)


@pytest.mark.parametrize(
    ("plan", "rule"),
    [
        (plan_of("order"), None),
        (plan_of("fill"), None),
        (plan_of("order"), "Record all that you can. The desk is always Futures."),
        (plan_of("fill"), "Each execution, linked to its existing parent."),
        (changed("order", *FIELDS, 0), "A futures Order and its Instrument. Leave out the side."),
        (changed("order", "edges"), "A futures Order and its Instrument, with no OrderFor edge."),
        (changed("order", *FIELDS, 0, "source_path", to=["content", "sym"]), "A futures Order whose side is its sym."),
    ],
)
def test_a_right_plan_is_accepted_beside_a_field_that_nothing_needs(plan, rule):
    assert problems(plan, rule, **{"content.trace": "string"}) == ""


def test_the_model_is_told_and_nothing_is_written_until_it_corrects_the_plan(tmp_path):
    recipe = shutil.copytree(EXAMPLE, tmp_path / "example") / "recipe.toml"
    text = recipe.read_text().replace('plan = "order.plan.json"', "").replace('references = "references.py"', "")
    recipe.write_text(text)
    with ModelServer(order_plan("rates"), plan_of("order")) as server:
        attempts = dict(Recipe(recipe).compile(tmp_path / "built", model=server.model()))
    assert [(each.code, each.bundle_dir is None) for each in attempts["order"]] == [
        ("compile:rule_mismatch", True),
        (None, False),
    ]
    assert "'rates', which is not in the rule" in server.prompts[1]
    fits = Draft202012Validator(server.requests[0]["response_format"]["json_schema"]["schema"]).is_valid
    assert fits(plan_of("order")) and fits(plan_of("fill"))
    assert not fits(changed("fill", "nodes", 0, "key_fields", 1))
    assert not fits(changed("fill", "edges", 0, "relationship_name", to="HeldAt"))
    assert desk_in(tmp_path / "built") == "futures"
