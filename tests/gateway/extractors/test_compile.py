import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway import BadInputError
from gateway.extractors import CompileMeasurement, compile_with_llm, discover_bundles, load_bundle, measure_compile
from gateway.model import ModelError
from tests.support.model_server import HttpError, ModelServer
from tests.support.trading import (
    FINGERPRINT,
    RECIPE,
    REFERENCES,
    SAMPLES,
    compile_plan,
    desk_in,
    order_plan,
    plan_of,
    tamper,
)


class Scripted:
    def __init__(self, *answers):
        self.answers, self.prompts = list(answers), []

    def generate_json(self, prompt, schema):
        self.prompts.append(prompt)
        return self.answers.pop(0)


def loop_options(root, model, compile_source=None):
    return {
        "extraction_rule": {"rule": "orders"},
        "event_schema": {"content.id": "string"},
        "llm_client": model,
        "compile_source": compile_source or (lambda plan: compile_plan(root, plan)),
    }


def measure(root, *answers, compile_source=None):
    return measure_compile(
        sample_events=SAMPLES,
        reference_extractor=REFERENCES["order"],
        max_attempts=len(answers),
        **loop_options(root, Scripted(*answers), compile_source),
    )


def event_types_in(root):
    return load_bundle(root / FINGERPRINT, expected_fingerprint=FINGERPRINT).manifest.event_types


def test_event_types_of_one_fingerprint_share_a_bundle_even_when_compiled_at_once(tmp_path):
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda name: compile_plan(tmp_path, plan_of(name)).ok, ["order", "fill"]))
    assert event_types_in(tmp_path) == ("fill", "order")
    assert [path.name for path in tmp_path.iterdir()] == [FINGERPRINT]


def test_only_the_same_plan_is_a_cache_hit(built):
    assert compile_plan(built, plan_of("order")).cache_hit
    changed = compile_plan(built, order_plan("rates"))
    assert changed.ok and not changed.cache_hit
    assert (desk_in(built), event_types_in(built)) == ("rates", ("fill", "order"))
    assert len(list(changed.bundle_dir.iterdir())) == 2


def test_a_tampered_plan_is_neither_a_cache_hit_nor_carried_over(built):
    tamper(built)
    result = compile_plan(built, plan_of("fill"))
    assert (result.cache_hit, result.discarded.code) == (False, "plan_hash_mismatch")
    assert event_types_in(built) == ("fill",)


def test_versions_may_be_given_twice_if_they_agree(tmp_path):
    assert compile_plan(tmp_path, plan_of("order"), template_version="1").manifest.fingerprint == FINGERPRINT
    with pytest.raises(BadInputError, match="template_version"):
        compile_plan(tmp_path, plan_of("order"), template_version="2")


@pytest.mark.parametrize(
    ("plan", "options", "code", "says"),
    [
        ({"event_type": "order"}, {}, "plan_parse_error:missing_required_field", "target_entity_name"),
        (plan_of("order") | {"edges": plan_of("fill")["edges"]}, {}, "render_error", "'Fill'"),
        (plan_of("order") | {"event_type": "quote"}, {}, "compile:invalid_event_types", "no sample"),
        (plan_of("order"), {"event_types": ["fill"]}, "compile:invalid_event_types", "asked for"),
        (plan_of("order"), {"sample_events": [*SAMPLES, {}]}, "compile:invalid_event_types", "sample_events[4]"),
        (order_plan(7), {}, "compile:smoke_failure", "type_mismatch"),
        (plan_of("fill") | {"event_type": "order"}, {}, "compile:smoke_failure", "0 of 2 samples"),
        (plan_of("order"), {"min_nonempty_results": 3}, "compile:smoke_failure", "3 must"),
        (order_plan("rates"), {"reference_extractor": REFERENCES["order"]}, "compile:parity_failure", "'rates'"),
        (order_plan("fx"), {"reference_extractor": REFERENCES["fill"]}, "compile:parity_failure", "KeyError"),
        (
            plan_of("order"),
            {"fingerprint_inputs": RECIPE.fingerprint_inputs | {"template_version": ""}},
            "compile:load_error",
            "template_version",
        ),
    ],
)
def test_a_refused_plan_changes_nothing(built, plan, options, code, says):
    before = {path: path.is_file() and path.read_bytes() for path in built.rglob("*")}
    result = compile_plan(built, plan, **options)
    assert (result.ok, result.code) == (False, code)
    assert says in result.diagnostic
    assert {path: path.is_file() and path.read_bytes() for path in built.rglob("*")} == before


def test_a_retry_shows_the_model_its_last_answer_and_why_it_failed(tmp_path):
    model = Scripted({"event_typo": "order"}, order_plan(7), plan_of("order"))
    result = compile_with_llm(**loop_options(tmp_path, model))
    assert (result.reason, result.bundle_dir) == ("succeeded", tmp_path / FINGERPRINT)
    assert result.attempt_failures == ("plan_parse_error:unknown_field", "compile:smoke_failure")
    first, second, third = model.prompts
    assert second.startswith(first) and "event_typo" in second
    assert "type_mismatch" in third and "event_typo" not in third


def test_the_real_client_is_asked_again_after_a_bad_answer_but_not_after_an_error(tmp_path):
    with ModelServer("not json", plan_of("order"), HttpError(401)) as server:
        result = compile_with_llm(**loop_options(tmp_path, server.model()))
        assert (result.ok, result.attempt_failures) == (True, ("plan_parse_error:invalid_json",))
        with pytest.raises(ModelError):
            compile_with_llm(**loop_options(tmp_path, server.model()))
        assert len(server.prompts) == 3


def test_attempts_run_out(tmp_path):
    measurement = measure(tmp_path, [], plan_of("order") | {"edges": plan_of("fill")["edges"]}, order_plan(7))
    assert (measurement.ok, measurement.parity_ok, measurement.reason) == (False, False, "max_attempts_reached")
    assert measurement.attempt_failures == ("plan_parse_error:wrong_root_type", "render_error", "compile:smoke_failure")


def test_a_plan_without_the_references_edges_is_never_on_disk(tmp_path):
    def compile_and_look(plan):
        result = compile_plan(tmp_path, plan)
        assert list(tmp_path.iterdir()) == []
        return result

    measurement = measure(tmp_path, plan_of("order") | {"edges": []}, compile_source=compile_and_look)
    assert (measurement.parity_ok, measurement.bundle_fingerprint) == (False, None)
    assert (measurement.n_events_with_node_match, measurement.n_events_with_edge_match) == (2, 0)
    assert "edge ids" in measurement.parity_divergences[0]


@pytest.mark.parametrize("beside_another", [True, False])
def test_a_plan_already_in_the_bundle_is_withdrawn_when_it_fails_parity(tmp_path, beside_another):
    if beside_another:
        compile_plan(tmp_path, plan_of("fill"))
    compile_plan(tmp_path, order_plan("rates"))
    assert not measure(tmp_path, order_plan("rates")).ok
    found = discover_bundles(tmp_path, expected_fingerprint=FINGERPRINT)
    assert (list(found.registry), found.failures) == (["fill"] * beside_another, ())
    assert desk_in(tmp_path / ".withdrawn") == "rates"


def test_a_parity_failure_is_retried(tmp_path):
    measurement = measure(tmp_path, order_plan("rates"), plan_of("order"))
    assert measurement.ok and measurement.parity_ok and not measurement.parity_divergences
    assert measurement.attempt_failures == ("compile:parity_failure",)
    assert CompileMeasurement.from_json(measurement.to_json()) == measurement
    assert desk_in(tmp_path) == "futures"
    assert compile_plan(tmp_path, order_plan("rates")).ok  # the gate ended with the measurement


def test_a_compile_that_escaped_the_parity_gate_is_not_reported_as_checked(tmp_path):
    def on_another_thread(plan):
        results = []
        thread = threading.Thread(target=lambda: results.append(compile_plan(tmp_path, plan)))
        thread.start()
        thread.join()
        return results[0]

    with pytest.raises(BadInputError, match="not checked for parity"):
        measure(tmp_path, order_plan("rates"), compile_source=on_another_thread)
