"""Asks DuckDB again and again, to learn which parts of its answer the query fixes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from gateway.core.errors import GatewayError, UnsupportedError
from gateway.parity.judging import Answer, judge, schema_difference
from gateway.parity.ordering import Ending, with_inner_ties_broken
from gateway.parity.rows import same_rows
from gateway.parity.verdicts import Outcome

# A difference may be a tie that the first orders missed, so it is put to many more before it is believed.
_ORDERS = (3, 10, 40)
_SECONDS_FOR_MORE_ORDERS = 5
_MOST_ROWS_SEARCHED = 100_000


class Oracle:
    def __init__(self, sql: str, ask: Callable[[str, int], Answer]) -> None:
        """`ask` runs a query on the sample as it is (order 0), reversed (1) or shuffled."""
        self.sql = sql
        self._ask = ask

    @cached_property
    def answer(self) -> Answer:
        return self._ask(self.sql, 0)

    @cached_property
    def _survives_printing(self) -> bool:
        with suppress(GatewayError):
            return same_rows(self.answer.rows, self._ask(with_inner_ties_broken(self.sql, None), 0).rows)
        return False

    def judge(self, got: Answer, *, ordered: bool) -> tuple[Outcome, str]:
        if difference := schema_difference(self.answer.table.schema, got.table.schema):
            return Outcome.DIFFERENT, difference
        ending = Ending.of(self.sql)
        answers, tried = self._with_ties_broken(ordered), 1
        deadline = math.inf
        for orders in _ORDERS:
            while tried < orders and time.monotonic() < deadline:
                answers += self._another(self.sql, tried)
                if tried >= _ORDERS[0] and self._survives_printing:
                    answers += self._another(with_inner_ties_broken(self.sql, tried), tried)
                tried += 1
            is_last = tried < orders or orders == _ORDERS[-1]
            outcome, detail = judge(answers, got, ordered=ordered or ending.is_ordered, is_last=is_last)
            if outcome is not Outcome.DIFFERENT or is_last:
                break
            deadline = min(deadline, time.monotonic() + _SECONDS_FOR_MORE_ORDERS)
        return outcome, detail

    def has_ties(self, *, ordered: bool) -> bool:
        if self.answer.table.num_rows > _MOST_ROWS_SEARCHED:
            raise UnsupportedError("The result is too long to search for ties.")
        answers = [*self._with_ties_broken(ordered), *self._another(self.sql, 1), *self._another(self.sql, 2)]
        return not all(same_rows(self.answer.rows, other.rows) for other in answers if other is not self.answer)

    def _with_ties_broken(self, ordered: bool) -> list[Answer]:
        ending = Ending.of(self.sql)
        # An order that comes from inside the query, such as a subquery's, would be overridden by another ORDER BY.
        texts = ending.with_ties_broken(self.answer.table.num_columns) if ending.is_ordered or not ordered else []
        return [self.answer, *(answer for sql in texts for answer in self._another(sql, 0))]

    def _another(self, sql: str, order: int) -> list[Answer]:
        """Nothing if it fails, and the first answer itself if it is no other."""
        try:
            answer = self._ask(sql, order)
        except GatewayError:  # another order may overflow where the first did not; ORDER BY ALL takes no more keys
            return []
        return [self.answer if answer.table.equals(self.answer.table) else answer]
