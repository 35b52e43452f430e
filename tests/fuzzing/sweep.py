"""Runs generated queries through the product's own parity check."""

import random
from unittest import mock

import gateway
import parity_fixtures
from tests.fuzzing.grammar import TABLES
from tests.fuzzing.queries import Generator
from transpiler import passes

FAULTS = ("different", "invalid", "crashed")


def optimizations(seed):
    """All of them for two seeds in three, and a random choice for the third."""
    chance = random.Random(seed)
    return [each for each in passes.OPTIMIZE if seed % 3 or chance.random() < 0.5]


def sweep(seeds):
    """Yields each seed with its query, outcome and detail."""
    tables = {name: parity_fixtures.tables()[name] for name in TABLES}
    with gateway.connect(tables, policy="research") as connection:
        for seed in seeds:
            sql = Generator(seed).query()
            with mock.patch.object(passes, "OPTIMIZE", optimizations(seed)):
                verdict = connection.parity(sql)
            yield seed, sql, "crashed" if "InternalError" in verdict.detail else str(verdict.outcome), verdict.detail
