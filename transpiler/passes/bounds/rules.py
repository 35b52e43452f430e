"""How the values of a function follow from those of its arguments, and the other way round. No rule loses a value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product

from msgspec import Struct

from transpiler.passes.bounds.spans import FALSE, MOST_PARTS, NULL, TRUE, Part, Spans, between, spans, truths, union

Args = tuple[Spans, ...]
Ways = list[dict[int, Spans]]
"""Each way to a result, as what the arguments at some places must then be."""


class Rule(Struct, frozen=True):
    def forward(self, args: Args) -> Spans:
        raise NotImplementedError

    def backward(self, result: Spans, args: Args) -> Ways:
        return [{}]


class Strict(Rule, frozen=True):
    """A function that is NULL exactly if an argument is. Its own two methods see no NULL."""

    def image(self, args: Args) -> Spans:
        raise NotImplementedError

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        return args[at]

    def forward(self, args: Args) -> Spans:
        found = self.image(args) if all(arg.parts for arg in args) else Spans()
        return found.nullable(any(arg.null for arg in args))

    def backward(self, result: Spans, args: Args) -> Ways:
        nulls = [at for at, arg in enumerate(args) if arg.null and result.null]
        reachable = result.parts and all(arg.parts for arg in args)
        places = range(len(args)) if not nulls else nulls if len(nulls) == 1 else ()
        return [
            {at: (self.preimage(result, args, at) if reachable else Spans()).nullable(bool(nulls)) for at in places}
        ]


class Monotone(Strict, frozen=True):
    """A function that, up to some slack, never falls as an argument rises, or with a sign of -1 never rises.

    `low(x)` is at most its value at x and at every later argument, and `high(x)` at least its value at x and at every
    earlier one. Both directions are derived from that.
    """

    low: Callable[..., int]
    high: Callable[..., int]
    signs: tuple[int, ...] = (1,)

    def image(self, args: Args) -> Spans:
        return _image(self, args)

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        return _preimage(self, result, args, at)

    def corners(self, args: Args, most: int) -> Iterator[tuple[list[int], list[int]]]:
        """For each choice of a part of each argument, where the function is least and where it is greatest."""
        largest = max(args, key=lambda arg: len(arg.parts))
        others = max(1, most // len(largest.parts)) if len(args) == 2 else 1
        for parts in product(*(spans(arg.parts, most=most if arg is largest else others).parts for arg in args)):
            ends = [part[::sign] for part, sign in zip(parts, self.signs, strict=True)]
            yield [least for least, _ in ends], [greatest for _, greatest in ends]


@lru_cache(maxsize=4096)
def _image(rule: Monotone, args: Args) -> Spans:
    return spans((rule.low(*least), rule.high(*greatest)) for least, greatest in rule.corners(args, MOST_PARTS))


@lru_cache(maxsize=4096)
def _preimage(rule: Monotone, result: Spans, args: Args, at: int) -> Spans:
    sign, hull = rule.signs[at], between(args[at].low, args[at].high)
    start, stop = sorted(sign * end for end in hull.parts[0])
    wanted = spans(result.parts).parts

    def varying(function: Callable[..., int], corner: list[int]) -> Callable[[int], int]:
        before, after = corner[:at], corner[at + 1 :]
        return lambda x: function(*before, sign * x, *after)

    found = []
    for least, greatest in rule.corners((*args[:at], hull, *args[at + 1 :]), max(1, MOST_PARTS // len(wanted))):
        low, high, first = varying(rule.low, least), varying(rule.high, greatest), start
        for bottom, top in wanted:
            first = _first_to_reach(high, bottom, first, stop)
            last = _first_to_reach(low, top + 1, first, stop) - 1
            found.append((sign * first, sign * last)[::sign])
    return spans((low, high) for low, high in found)


def _first_to_reach(function: Callable[[int], int], target: int, start: int, stop: int) -> int:
    """A place where the function has reached the target and one step earlier had not; `stop` + 1 if it never does."""
    if start > stop or function(start) >= target:
        return start
    if function(stop) < target:
        return stop + 1
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if function(middle) >= target else (middle, stop)
    return stop


class Partial(Strict, frozen=True):
    """A rule that holds only where each argument is in its domain."""

    rule: Strict
    domains: tuple[Part, ...]
    otherwise: Spans

    def _split(self, args: Args) -> tuple[Args, Args]:
        inside = tuple(arg & between(*domain) for arg, domain in zip(args, self.domains, strict=True))
        outside = tuple(
            arg & spans([(arg.low, low - 1), (high + 1, arg.high)])
            for arg, (low, high) in zip(args, self.domains, strict=True)
        )
        return inside, outside

    def image(self, args: Args) -> Spans:
        inside, outside = self._split(args)
        return self.rule.forward(inside) | (self.otherwise if any(outside) else Spans())

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        inside, outside = self._split(args)
        found = self.rule.preimage(result, inside, at) if all(inside) else Spans()
        if not (result & self.otherwise).parts:
            return found
        return args[at] if any(outside[:at] + outside[at + 1 :]) else found | outside[at]


class Cyclic(Strict, frozen=True):
    """A field of a day, which rises within each cycle and then starts again. It is inverted by trying days."""

    read: Callable[[int], tuple[int, int]]
    """The number of a day's cycle, and its field."""
    most: int

    def image(self, args: Args) -> Spans:
        found = []
        for low, high in args[0].parts:
            (cycle, first), (last_cycle, last) = self.read(low), self.read(high)
            wrapped = [(first, self.most), (1, last if last_cycle == cycle + 1 else self.most)]
            found += [(first, last)] if cycle == last_cycle else wrapped
        return spans(found)


class Magnitude(Strict, frozen=True):
    def image(self, args: Args) -> Spans:
        return spans((max(low, -high, 0), max(-low, high)) for low, high in args[0].parts)

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        return spans([*result.parts, *((-high, -low) for low, high in result.parts)])


class Below(Strict, frozen=True):
    gap: int
    """1 for <, and 0 for <=."""

    def image(self, args: Args) -> Spans:
        a, b = args
        return truths(true=a.low + self.gap <= b.high, false=a.high + self.gap > b.low)

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        if not result.is_point:
            return args[at]
        this, other = args[at], args[1 - at]
        gap = self.gap if result.low else 1 - self.gap
        is_lower = (at == 0) == bool(result.low)
        return between(this.low, other.high - gap) if is_lower else between(other.low + gap, this.high)


class Equal(Strict, frozen=True):
    def image(self, args: Args) -> Spans:
        a, b = args
        return truths(true=bool((a & b).parts), false=not (a.is_point and a.parts == b.parts))

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        return args[1 - at] if result.low else args[at]


class Among(Strict, frozen=True):
    """False outside these values."""

    values: Spans
    exact: bool
    """Whether it is true on all of them."""

    def image(self, args: Args) -> Spans:
        common = (args[0] & self.values).parts
        return truths(true=bool(common), false=not self.exact or common != args[0].parts)

    def preimage(self, result: Spans, args: Args, at: int) -> Spans:
        return self.values if result.low else args[at]


class Same(Rule, frozen=True):
    """IS NOT DISTINCT FROM."""

    def forward(self, args: Args) -> Spans:
        a, b = args
        return truths(true=bool(a & b), false=not (a == b and (a == NULL or (a.is_point and not a.null))))

    def backward(self, result: Spans, args: Args) -> Ways:
        return [{0: args[1], 1: args[0]}] if result == TRUE else [{}]


class IsNull(Rule, frozen=True):
    def forward(self, args: Args) -> Spans:
        return truths(true=args[0].null, false=bool(args[0].parts))

    def backward(self, result: Spans, args: Args) -> Ways:
        return [{0: NULL if result == TRUE else args[0].nullable(False)}] if result.is_point else [{}]


class Junction(Rule, frozen=True):
    """AND, which one false operand decides, or OR."""

    decisive: Spans
    neutral: Spans

    def forward(self, args: Args) -> Spans:
        undecided = self.neutral.nullable()
        found = [
            self.decisive if any(arg & self.decisive for arg in args) else Spans(),
            self.neutral if all(arg & self.neutral for arg in args) else Spans(),
            NULL if any(arg.null for arg in args) and all(arg & undecided for arg in args) else Spans(),
        ]
        return union(found)

    def backward(self, result: Spans, args: Args) -> Ways:
        if not result & self.decisive:
            return [dict.fromkeys(range(len(args)), self.neutral.nullable(result.null))]
        return [{}] if result & self.neutral else [{at: result} for at, arg in enumerate(args) if arg & result]


class Choice(Rule, frozen=True):
    """CASE WHEN a THEN b ELSE c END."""

    def forward(self, args: Args) -> Spans:
        return union(args[at] for at, test in _BRANCHES if args[0] & test)

    def backward(self, result: Spans, args: Args) -> Ways:
        return [{0: test, at: result} for at, test in _BRANCHES if args[0] & test and args[at] & result]


_BRANCHES = (1, TRUE), (2, FALSE.nullable())


class Extreme(Rule, frozen=True):
    """`greatest`, or `least`. Both skip NULLs."""

    greatest: bool

    def forward(self, args: Args) -> Spans:
        either, sure = union(args), [arg for arg in args if arg.parts and not arg.null]
        if not sure:
            return either
        if self.greatest:
            return either & between(max(arg.low for arg in sure), either.high)
        return either & between(either.low, min(arg.high for arg in sure))

    def backward(self, result: Spans, args: Args) -> Ways:
        if not result.parts:
            return [{}]
        limits = {
            at: between(arg.low, result.high) if self.greatest else between(result.low, arg.high)
            for at, arg in enumerate(args)
            if arg.parts
        }
        return [{at: limit.nullable() for at, limit in limits.items()}]


class OrNull(Rule, frozen=True):
    """One of its arguments, or NULL."""

    def forward(self, args: Args) -> Spans:
        return union(args).nullable()

    def backward(self, result: Spans, args: Args) -> Ways:
        return [{}] if result.null else [{at: result} for at in range(len(args))]


class Forward(Rule, frozen=True):
    """A function that tells nothing of its arguments."""

    function: Callable[[Args], Spans]

    def forward(self, args: Args) -> Spans:
        return self.function(args)


class OneOfRows(Rule, frozen=True, cache_hash=True):
    """Whether its arguments are those of a row of VALUES, which ties the start of a period to its end."""

    rows: tuple[Args, ...]

    def forward(self, args: Args) -> Spans:
        return TRUE | FALSE

    def backward(self, result: Spans, args: Args) -> Ways:
        return _matching(self, args) if result == TRUE else [{}]


@lru_cache(maxsize=256)
def _matching(rule: OneOfRows, args: Args) -> Ways:
    rows: Sequence[Args] = rule.rows
    for at in sorted(range(len(args)), key=lambda at: len(args[at].parts)):
        rows = [row for row in rows if row[at] & args[at]]
    return [dict(enumerate(map(union, zip(*rows, strict=True))))] if rows else []
