"""The score of `make test-model`, with scripted answers; and a pass mark for the model in DUCKBQ_MODEL."""

import copy
import os

import pytest

import gateway
from gateway.model import resolve_model
from tests.real_model import extractions, prompts
from tests.real_model.scoring import (
    REFUSED,
    RIGHT,
    WRONG,
    Labelled,
    Recorded,
    answer_of,
    score_extraction,
    score_prompt,
)
from tests.support.model_server import HttpError, ModelServer

PROMPTS = prompts.PROMPTS | prompts.HELD_OUT
MINIMUM_SHARE = 0.75


@pytest.fixture(scope="module")
def gw():
    with gateway.connect(prompts.market()) as connection:
        yield connection


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("DUCKBQ_MODEL"), reason="DUCKBQ_MODEL is not set")
def test_plans_give_the_right_values(gw):
    verdicts = [score_prompt(gw, *case, resolve_model())[0] for case in PROMPTS.items()]
    assert verdicts.count(RIGHT) >= MINIMUM_SHARE * len(PROMPTS)


def test_the_score_tells_right_plans_from_a_wrong_one(gw):
    pieces = [{"metric": "count(DISTINCT day)"}, *list(prompts.PROMPTS.values())[1:]]
    with ModelServer(*map(answer_of, pieces)) as server:
        first, *others = (score_prompt(gw, *case, server.model()) for case in prompts.PROMPTS.items())
    assert first == (WRONG, "5, not 1000")
    assert set(others) == {(RIGHT, "")}
    assert score_prompt(gw, "Count the rows", {"metric": "count(*)"}, Labelled({}))[0] == REFUSED


def test_the_score_tells_a_right_extractor_from_a_wrong_one():
    task = extractions.TASKS["fill"]
    unmarked = copy.deepcopy(task.plan) | {"span_handling": None}
    verdicts = [score_extraction(task, Labelled(plan))[0] for plan in (task.plan, {}, unmarked)]
    assert verdicts == [RIGHT, REFUSED, WRONG]


def test_a_server_that_fails_is_not_scored(gw):
    with ModelServer(HttpError(401)) as server, pytest.raises(SystemExit, match="401"):
        score_prompt(gw, "Count the rows", {"metric": "count(*)"}, Recorded(server.model()))
