"""Runs generated queries through the product's own parity check."""

import gateway
import parity_fixtures
from tests.fuzzing.grammar import TABLES
from tests.fuzzing.queries import Generator

FAULTS = ("different", "invalid", "crashed")


def sweep(seeds):
    """Yields each seed with its query, outcome and detail."""
    tables = {name: parity_fixtures.tables()[name] for name in TABLES}
    with gateway.connect(tables, policy="research") as connection:
        for seed in seeds:
            sql = Generator(seed).query()
            verdict = connection.parity(sql)
            yield seed, sql, "crashed" if "InternalError" in verdict.detail else str(verdict.outcome), verdict.detail
