"""Has a model plan a case, runs the plan, and compares its result with that of the labelled plan."""

import json
import math
import tempfile
from pathlib import Path

from gateway.checks.quality import check_quality
from gateway.extractors import Recipe, discover_bundles
from gateway.extractors.parity import check_parity
from gateway.model import InvalidAnswerError, ModelError
from tests.support.trading import EXAMPLE

RIGHT, REFUSED, WRONG = "right", "refused", "accepted but wrong"
EXTRACTOR_ATTEMPTS = 2


class Labelled:
    """A model that gives one answer."""

    def __init__(self, answer):
        self._answer = answer

    def generate_json(self, prompt, schema):
        return self._answer


class Recorded:
    """Keeps a model's answers. A server that gives none ends the run, and is not scored as a refusal."""

    def __init__(self, model):
        self._model, self.answers = model, []

    def generate_json(self, prompt, schema):
        try:
            self.answers.append(self._model.generate_json(prompt, schema))
        except InvalidAnswerError as error:
            self.answers.append(str(error))
            raise
        except ModelError as error:
            raise SystemExit(str(error)) from error
        return self.answers[-1]


def answer_of(piece):
    return {"checks": [{"name": "check", "table": "trades", "unit": "number", **piece}]}


def measure(gw, prompt, model):
    suite = {"table": "trades", "tables": ["venues"], "prompts": {"check": prompt}}
    with tempfile.TemporaryDirectory() as folder:
        report = check_quality(gw, suite, model=model, plans=folder)
        return report["check"], any(Path(folder).iterdir())


def score_prompt(gw, prompt, piece, model):
    """The verdict, and the reason for it."""
    expected, _ = measure(gw, prompt, Labelled(answer_of(piece)))
    assert expected.value, expected.message
    result, is_accepted = measure(gw, prompt, model)
    if not is_accepted:
        return REFUSED, result.message
    if isinstance(result.value, int | float) and math.isclose(result.value, expected.value):
        return RIGHT, ""
    return WRONG, result.message or f"{result.value}, not {expected.value}"


def score_extraction(task, model):
    """The recipe has no references, so parity cannot save a wrong plan."""
    event_type = task.plan["event_type"]
    events = [
        {"event_type": event_type, "session_id": "mon", "span_id": f"a{index}", "content": content}
        for index, content in enumerate(task.contents)
    ]
    settings = {name: str(EXAMPLE / f"trading.{name}.yaml") for name in ("ontology", "binding")}
    tables = {"": settings | {"samples": "samples.jsonl"}, f"[events.{event_type}]": {"rule": task.rule}}
    tables[f"[events.{event_type}.schema]"] = task.schema
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "samples.jsonl").write_text("\n".join(map(json.dumps, events[:2])))
        (folder / "recipe.toml").write_text("\n".join(map(_toml_table, tables.items())))
        recipe = Recipe(folder / "recipe.toml")

        def compiled(root, model):
            [(_, attempts)] = recipe.compile(folder / root, model=model, max_attempts=EXTRACTOR_ATTEMPTS)
            found = attempts[-1].ok and discover_bundles(folder / root, expected_fingerprint=recipe.fingerprint)
            return found and found.registry[event_type], attempts[-1].summary

        (expected, label_problem), (extractor, problem) = compiled("right", Labelled(task.plan)), compiled("new", model)
    assert expected, label_problem
    if not extractor:
        return REFUSED, problem
    parity = check_parity(extractor, expected, events, None)
    return (RIGHT, "") if parity.ok else (WRONG, parity.divergences[0])


def _toml_table(table):
    header, values = table
    return "\n".join([header, *(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in values.items())])
