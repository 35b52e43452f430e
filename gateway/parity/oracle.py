"""Asks DuckDB again and again, to learn which parts of its answer the query fixes."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property

from gateway.core.errors import GatewayError
from gateway.parity.judging import Answer, judge, schema_difference
from gateway.parity.ordering import Ending
from gateway.parity.verdicts import Outcome

_USUAL_ORDERS = 3
# A difference may be a tie that the usual orders missed, so it is put to many more before it is believed.
_MOST_ORDERS = 40
_SECONDS_FOR_MORE_ORDERS = 5


class Oracle:
    def __init__(self, sql: str, ask: Callable[[str, int], Answer], *, reads_tables: bool) -> None:
        """`ask` runs a query on the sample as it is (order 0), reversed (1) or shuffled."""
        self.sql = sql
        self._ask = ask
        self._reads_tables = reads_tables

    @cached_property
    def answer(self) -> Answer:
        return self._ask(self.sql, 0)

    def judge(self, got: Answer, *, ordered: bool) -> tuple[Outcome, str]:
        if difference := schema_difference(self.answer.table.schema, got.table.schema):
            return Outcome.DIFFERENT, difference
        ending = Ending.of(self.sql)
        answers = [self.answer]
        # An order that comes from inside the query, such as a subquery's, would be overridden by another ORDER BY.
        if ending.is_ordered or not ordered:
            for sql in ending.with_ties_broken(got.table.num_columns):
                answers += self._another(sql, 0)
        ordered = ordered or ending.is_ordered
        for order in range(1, _USUAL_ORDERS):
            answers += self._another(self.sql, order)
        outcome, detail = judge(answers, got, ordered=ordered)
        if outcome is not Outcome.DIFFERENT or not self._reads_tables:
            return outcome, detail
        deadline = time.monotonic() + _SECONDS_FOR_MORE_ORDERS
        for order in range(_USUAL_ORDERS, _MOST_ORDERS):
            if time.monotonic() < deadline:
                answers += self._another(self.sql, order)
        return judge(answers, got, ordered=ordered)

    def _another(self, sql: str, order: int) -> list[Answer]:
        """Nothing, unless there is an answer and it is new."""
        try:
            answer = self._ask(sql, order)
        except GatewayError:  # another order may overflow where the first did not; ORDER BY ALL takes no more keys
            return []
        return [] if answer.table.equals(self.answer.table) else [answer]
