"""Narrows two sides on different engines down to the rows that may differ, by counts and checksums of buckets.

The first buckets are days, if a side is partitioned, so that later queries read only the days that differ. Then come
ever finer buckets of a hash of the key, which keep a row with its counterpart.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gateway.checks.diff.joining import Comparison
from gateway.checks.diff.sides import Side

_MOST_BUCKETS = 10_000
_LEAST_FAN_OUT = 16


def narrowed(
    comparison: Comparison, sides: Sequence[Side], rows: int, partition: int | None, *, has_repeats: bool
) -> Sequence[Side] | None:
    """The sides' rows that must be compared one by one, or None if there are none."""
    tolerance = 0 if has_repeats else comparison.tolerance
    texts = [
        [pair.text(side, name, tolerance) for name, pair in zip(comparison.columns, comparison.pairs, strict=True)]
        for side in (0, 1)
    ]

    def differing(buckets: Sequence[str]) -> dict[Any, int]:
        """Each bucket whose rows differ, with how many it has."""
        sums = []
        for side, bucket, each in zip(sides, buckets, texts, strict=True):
            sql = f"SELECT {bucket}, count(*), sum({_hash(each)}) FROM ({side.select}) GROUP BY 1"
            sums.append({row[0]: row[1:] for row in comparison.queries.rows(sql, side)})
        left, right = sums
        unequal = (bucket for bucket in {*left, *right} if left.get(bucket) != right.get(bucket))
        return {bucket: max(each.get(bucket, (0,))[0] for each in sums) for bucket in unequal}

    few = max(200, min(rows // 200, 100_000))
    if partition is not None and not has_repeats:  # the rows of a repeated key may lie in days that agree
        day = comparison.pairs[partition].day(f"c{partition}")
        if not (found := differing([day, day])):
            return None
        sides, rows = [side.where(_among(day, found)) for side in sides], sum(found.values())
        if rows <= few:
            return sides
    # The key is never rounded to the tolerance.
    keys = list(zip(comparison.columns, comparison.pairs, strict=True))[: comparison.key_width or None]
    hashes = [_hash([pair.text(side, name, 0) for name, pair in keys]) for side in (0, 1)]
    modulus, count, scope = 1, 1, sides
    while True:
        modulus *= min(max(math.isqrt(rows // count) // 4, _LEAST_FAN_OUT), _MOST_BUCKETS // count)
        buckets = [f"{each} % {modulus}" for each in hashes]
        if not (found := differing(buckets)):
            return None
        sides = [side.where(_among(bucket, found)) for side, bucket in zip(scope, buckets, strict=True)]
        before, rows, count = rows, sum(found.values()), len(found)
        if rows <= few or rows > before * 3 // 4 or count * _LEAST_FAN_OUT > _MOST_BUCKETS:
            return sides


def _hash(texts: Sequence[str]) -> str:
    """Sixty bits, which both engines compute alike."""
    joined = f"concat_ws('|', {', '.join(texts)})"
    return f"('0x' || left(md5({joined}), 15))::BIGINT"


def _among(expression: str, values: dict[Any, int]) -> str:
    listed = ", ".join(
        str(each) if isinstance(each, int) else f"DATE '{each}'" for each in sorted(values.keys() - {None})
    )
    ways = [f"{expression} IN ({listed})"] * bool(listed) + [f"{expression} IS NULL"] * (None in values)
    return " OR ".join(ways)
