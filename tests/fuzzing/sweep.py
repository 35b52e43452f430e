"""Runs generated queries on plain DuckDB and through the gateway. A seed decides the query and its settings."""

import random
from functools import cache
from unittest import mock

import gateway
from gateway.engines.reference import dialect
from tests.fuzzing.comparing import answer_of, compare, plain_duckdb
from tests.fuzzing.queries import Generator, with_ties, without_ties
from tests.fuzzing.tables import TIEBREAKS, tables
from transpiler import passes

ZONES = ["UTC", "UTC", "UTC", "America/New_York", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]


def optimizations(seed):
    """All of them for two seeds in three, and a random choice for the third."""
    chance = random.Random(seed)
    return [each for each in passes.OPTIMIZE if seed % 3 or chance.random() < 0.5]


@cache
def _plain(zone):
    return plain_duckdb(tables(), zone)


@cache
def _connection(engine, zone, has_tiebreak):
    tiebreak = TIEBREAKS if has_tiebreak else {}
    return gateway.connect(tables(), policy="research", engine=engine, time_zone=zone, tiebreak=tiebreak, timeout=10)


def check(seed):
    """The seed, its query, the outcome and its detail."""
    zone, has_tiebreak = ZONES[seed % len(ZONES)], seed % 4 == 1
    generator = Generator(seed, leaves_ties=has_tiebreak)
    marked = generator.query()
    sql = with_ties(marked)
    shown = f"/* {zone}{', with a tiebreak' * has_tiebreak} */ {sql}"
    if (wanted := answer_of(_plain(zone), without_ties(marked))) is None:
        return seed, shown, "skipped", ""
    # The embedded engine runs the user's own text, unless a tiebreak applies. It reads a frame in its own way, too.
    for engine in ["reference"] + ["embedded"] * (has_tiebreak or "signals" in sql):
        with (
            mock.patch.object(passes, "OPTIMIZE", optimizations(seed)),
            mock.patch.object(dialect, "DEFAULT_TIME_ZONE", "Pacific/Chatham"),
        ):
            outcome, detail = compare(
                wanted,
                lambda engine=engine: _connection(engine, zone, has_tiebreak).query(sql).to_arrow(),
                ordered=generator.is_ordered,
            )
        if outcome == "different" and _duckdb_disagrees_with_itself(_plain(zone), without_ties(marked), wanted):
            return seed, shown, "skipped", ""
        if outcome == "refused" and answer_of(_plain(zone), sql) is None:  # it fails until a tiebreak is written out
            return seed, shown, "skipped", ""
        if outcome != "same":
            return seed, shown, outcome, f"{engine}: {detail}"
    return seed, shown, "same", ""


def _duckdb_disagrees_with_itself(plain, sql, wanted):
    plain.execute("PRAGMA disable_optimizer")
    try:
        unoptimized = answer_of(plain, sql)
    finally:
        plain.execute("PRAGMA enable_optimizer")
    return unoptimized is not None and compare(wanted, lambda: unoptimized)[0] != "same"
