import asyncio
import sys

import pytest

from gateway.model import InvalidAnswerError, LanguageModel, ModelError, resolve_model
from tests.support.model_server import HANG, CutOff, HttpError, ModelServer

SCHEMA = {"type": "object", "properties": {"answer": {"type": "integer"}}}


@pytest.mark.parametrize("reply", [{"answer": 1}, '```json\n{"answer": 1}\n```', 'Here it is: {"answer": 1}. Done.'])
def test_sends_prompt_and_schema_and_returns_the_object(reply):
    with ModelServer(reply) as server:
        assert server.model().generate_json("How many?", SCHEMA) == {"answer": 1}
    (prompt,) = server.prompts
    assert "How many?" in prompt
    assert '"answer": {"type": "integer"}' in prompt


@pytest.mark.parametrize("reply", ["", "No.", '{"answer": ', "[1]", '{"a":' * 5000 + "}"], ids=lambda text: text[:12])
def test_anything_but_a_json_object_is_an_invalid_answer(reply):
    with ModelServer(reply) as server, pytest.raises(InvalidAnswerError):
        server.model().generate_json("How many?", SCHEMA)


@pytest.mark.parametrize(
    ("reply", "timeout", "cause"), [(HANG, 0.3, "0.3 seconds. Set DUCKBQ_MODEL_TIMEOUT"), (HttpError(401), 30, "401")]
)
def test_no_answer_names_the_cause(reply, timeout, cause):
    with ModelServer(reply) as server, pytest.raises(ModelError, match=f"gave no answer.*{cause}") as caught:
        server.model(timeout=timeout).generate_json("How many?", SCHEMA)
    assert not isinstance(caught.value, InvalidAnswerError)


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_reasoning_is_no_part_of_the_answer(opening):
    with ModelServer(opening + 'Perhaps {"answer": 2}?</think>{"answer": 1}') as server:
        assert server.model().generate_json("How many?", SCHEMA) == {"answer": 1}


def test_a_server_is_asked_to_enforce_the_schema_unless_it_cannot():
    with ModelServer({"answer": 1}, HttpError(400, "response_format is unavailable"), {"answer": 2}) as server:
        assert [server.model().generate_json("How many?", SCHEMA)["answer"] for _ in range(2)] == [1, 2]
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == SCHEMA
    assert ["response_format" in request for request in server.requests] == [True, True, False]


def test_an_answer_that_was_cut_off_is_not_read():
    with ModelServer(CutOff('{"answer": 1} or rather')) as server, pytest.raises(InvalidAnswerError, match="cut off"):
        server.model().generate_json("How many?", SCHEMA)


def test_a_prompt_past_the_context_gives_the_servers_words():
    refusal = HttpError(400, "request (8601 tokens) exceeds the available context size (4096 tokens)")
    with ModelServer(refusal, refusal) as server, pytest.raises(ModelError) as caught:
        server.model().generate_json("How many?", SCHEMA)
    assert str(caught.value) == f"Model 'scripted' gave no answer (HTTP 400): {refusal.message}"


def test_works_inside_a_running_event_loop_as_in_a_notebook():
    async def cell(model):
        return [model.generate_json("How many?", SCHEMA) for _ in range(2)]

    with ModelServer({"answer": 1}, {"answer": 2}) as server:
        assert asyncio.run(cell(server.model())) == [{"answer": 1}, {"answer": 2}]


@pytest.mark.parametrize("key", ["own-key", ""])
def test_an_address_receives_only_its_own_key(monkeypatch, key):
    with ModelServer({}) as server:
        for name, value in {**server.environment, "DUCKBQ_MODEL_API_KEY": key, "OPENAI_API_KEY": "other-key"}.items():
            monkeypatch.setenv(name, value)
        model = resolve_model()
        model.generate_json("How many?", SCHEMA)
    assert key in server.headers[0]["Authorization"]
    assert "other-key" not in str(server.headers[0])
    assert "own-key" not in repr(model)


def test_a_provider_name_goes_through_that_provider(monkeypatch):
    with ModelServer({"answer": 1}) as server:
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
        assert LanguageModel("ollama:small").generate_json("How many?", SCHEMA) == {"answer": 1}
    assert server.requests[0]["model"] == "small"


def test_a_missing_or_unknown_model_says_how_to_set_one(monkeypatch):
    monkeypatch.delenv("DUCKBQ_MODEL", raising=False)
    with pytest.raises(ModelError, match=r"No model is configured\. Set DUCKBQ_MODEL"):
        resolve_model()
    with pytest.raises(ModelError, match=r"Unknown model.*DUCKBQ_MODEL_URL"):
        LanguageModel("nonsense").generate_json("How many?", SCHEMA)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(ModelError, match=r"duckbq\[model\]"):
        LanguageModel("nonsense").generate_json("How many?", SCHEMA)
