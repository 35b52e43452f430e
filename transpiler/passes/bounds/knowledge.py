"""What is known of some rows: claims that terms lie in spans, and all that follows from them."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from functools import cached_property, lru_cache

from transpiler.deadline import check_time
from transpiler.passes.bounds import rules
from transpiler.passes.bounds.spans import NULL, TRUE, Part, Spans, between, spans, union
from transpiler.passes.bounds.terms import Term, apply

Claims = dict[Term, Spans]
_ROUNDS = 8
"""Each round is sound by itself, and a < b < a would go on for long."""
_UNDECIDED = 64
"""How many stretches of days are halved at once in search of a month or a week."""


class Knowledge:
    """A claim may name columns that the rows lack: it then says that there are such values."""

    def __init__(self, claims: Mapping[Term, Spans] | None = None) -> None:
        self._claims = dict(claims or {})

    def __and__(self, other: Knowledge) -> Knowledge:
        return self.given(other._claims.items()) if self._claims else other

    def given(self, claims: Iterable[tuple[Term, Spans]]) -> Knowledge:
        merged = dict(self._claims)
        for term, values in claims:
            merged[term] = merged[term] & values if term in merged else values
        return self if merged == self._claims else Knowledge(merged)

    def where(self, conditions: Iterable[Term], truth: Spans = TRUE) -> Knowledge:
        return self.given((condition, truth) for condition in conditions)

    @property
    def possible(self) -> bool:
        return self._solution is not None

    def of(self, term: Term) -> Spans:
        return Spans() if self._solution is None else _value(term, self._solution)

    def about(self, columns: Container[object]) -> Knowledge:
        """Only the claims that name no other column."""
        if self._solution is None:
            return NO_ROWS
        return Knowledge({t: s for t, s in self._claims.items() if all(v.source in columns for v in variables_of(t))})

    def renamed(self, pairs: Iterable[tuple[Term, Term]]) -> Knowledge:
        """What this says of the first of each pair, said of the second."""
        if self._solution is None:
            return NO_ROWS
        pairs = list(pairs)
        names = {old: new for old, new in pairs if not old.vague}
        links = ((_among(term, names), values) for term, values in self._claims.items() if len(variables_of(term)) > 1)
        carried = [(term.reading(names), values) for term, values in links if variables_of(term) <= names.keys()]
        return ANY_ROWS.given([*((new, self.of(old)) for old, new in pairs), *carried])

    def cases(self, variables: Iterable[Term]) -> list[Knowledge]:
        """The same rows, a part of one variable at a time: a band about scattered days is then not one long band."""
        ranked = [(bool(each.source and each.source.type.id.startswith(("DATE", "TIMES"))), each) for each in variables]
        choices = [(dated, len(self.of(each).parts), each) for dated, each in ranked if not each.vague]
        if not (choices := [choice for choice in choices if choice[1] > 1]):
            return [self]
        *_, variable = max(choices, key=lambda choice: choice[:2])
        values = self.of(variable)
        parts = [between(*part) for part in spans(values.parts).parts] + [NULL] * values.null
        return [self.given([(variable, part)]) for part in parts]

    @cached_property
    def _solution(self) -> Claims | None:
        check_time()
        known = dict(self._claims)
        try:
            _settle(known)
            if _try_days(known):
                _settle(known)
        except _Impossible:
            return None
        self._claims.update((term, values) for term, values in known.items() if term.source)
        return known


def either(cases: Iterable[Knowledge]) -> Knowledge:
    possible = [case for case in cases if case.possible]
    if len(possible) <= 1:
        return possible[0] if possible else NO_ROWS
    return Knowledge(_common([case._claims for case in possible]))


ANY_ROWS, NO_ROWS = Knowledge(), Knowledge({Term(): Spans()})


@lru_cache(maxsize=1024)
def variables_of(term: Term) -> frozenset[Term]:
    return frozenset(each for each in term.walk() if each.source)


def _among(term: Term, columns: Container[Term]) -> Term:
    """What rows of VALUES say of some of their columns."""
    places = [at for at, arg in enumerate(term.args) if arg in columns]
    if not isinstance(term.rule, rules.OneOfRows) or len(places) < 2:
        return term
    rows = tuple(tuple(row[at] for at in places) for row in term.rule.rows)
    return apply(rules.OneOfRows(rows), *(term.args[at] for at in places))


class _Impossible(Exception):
    pass


def _common(cases: list[Claims]) -> Claims:
    found = ((term, [case.get(term) for case in cases]) for term in cases[0])
    return {term: _union(tuple(each)) for term, each in found if None not in each}  # type: ignore[arg-type]


def _union(sets: tuple[Spans, ...]) -> Spans:
    return sets[0] if all(each is sets[0] for each in sets) else union(sets)


def _value(term: Term, known: Claims) -> Spans:
    values = term.rule.forward(tuple([_value(arg, known) for arg in term.args])) if term.rule else term.spans
    return values & known[term] if term in known else values


def _settle(known: Claims) -> None:
    for round_ in range(_ROUNDS):
        before = dict(known)
        for term in reversed(before) if round_ % 2 else before:
            _narrow(term, known[term], known)
        if known == before:
            return


def _narrow(term: Term, wanted: Spans, known: Claims) -> None:
    args = tuple([_value(arg, known) for arg in term.args])
    natural = term.rule.forward(args) if term.rule else term.spans
    values = natural & known.get(term, natural) & wanted
    if not values:
        raise _Impossible
    if term.vague or values == natural:
        return
    known[term] = values
    if term.rule is None:
        return
    ways = term.rule.backward(values, args)
    outcomes = []
    for way in ways:
        branch = known if len(ways) == 1 else dict(known)
        try:
            for at, part in way.items():
                if not args[at] <= part:
                    _narrow(term.args[at], part, branch)
        except _Impossible:
            continue
        outcomes.append(branch)
    if not outcomes:
        raise _Impossible
    if len(ways) > 1:
        known.update({each: values & known.get(each, values) for each, values in _common(outcomes).items()})


def _try_days(known: Claims) -> bool:
    """Inverts terms such as `year(ts) * 100 + month(ts)` by halving the days until each stretch passes or fails."""
    tests: dict[Term, list[tuple[Term, Spans]]] = {}
    for term, values in known.items():
        for day in _days_read_in_cycles(term):
            tests.setdefault(day, []).append((term, values))
    for day, claims in tests.items():
        days = _value(day, known)
        _narrow(day, _passing(day, days.parts, tuple(claims)).nullable(days.null), known)
    return bool(tests)


@lru_cache(maxsize=1024)
def _days_read_in_cycles(term: Term) -> frozenset[Term]:
    if len(variables_of(term)) != 1:
        return frozenset()
    return frozenset(each.args[0] for each in term.walk() if isinstance(each.rule, rules.Cyclic))


@lru_cache(maxsize=64)
def _passing(day: Term, parts: tuple[Part, ...], claims: tuple[tuple[Term, Spans], ...]) -> Spans:
    passed: list[Part] = []
    undecided = list(parts)
    while 0 < len(undecided) <= 2 * _UNDECIDED:
        halves = []
        for low, high in undecided:
            results = [(_value(term, {day: between(low, high)}), wanted) for term, wanted in claims]
            if not all(values & wanted for values, wanted in results):
                continue
            if low == high or all(values <= wanted for values, wanted in results):
                passed.append((low, high))
            else:
                halves += [(low, (low + high) // 2), ((low + high) // 2 + 1, high)]
        undecided = halves
    return spans(passed + undecided)
