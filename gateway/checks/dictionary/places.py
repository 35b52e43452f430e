"""Says where a record came from with one integer, which is all that a key index need keep."""

from __future__ import annotations

from dataclasses import dataclass

from gateway.checks.dictionary.findings import Finding

SUBMITTED = 0
"""The base of the places of records given to a validator."""
_NUMBER_BITS = 40


@dataclass(frozen=True)
class _Source:
    name: str | None
    numbered: bool


class Places:
    """A place is its source's base plus a line or row number."""

    def __init__(self) -> None:
        self._sources: list[_Source | None] = [None]

    def add(self, name: str | None, numbered: bool = True) -> int:
        """The base of a new file, frame or table. A table's rows have no numbers."""
        self._sources.append(_Source(name, numbered))
        return len(self._sources) - 1 << _NUMBER_BITS

    def locate(self, finding: Finding, place: int, record: str | None = None) -> Finding:
        source, number = self._split(place)
        if source is None:
            finding.record = str(number) if record is None else record
        else:
            finding.record, finding.file, finding.line = record, source.name, number if source.numbered else None
        return finding

    def name(self, place: int, record: str | None) -> str | None:
        """How one finding refers to another record."""
        source, number = self._split(place)
        if record is not None or (source and not source.numbered):
            return record
        return f"{source.name}:{number}" if source and source.name else str(number)

    def _split(self, place: int) -> tuple[_Source | None, int]:
        index, number = divmod(place, 1 << _NUMBER_BITS)
        return self._sources[index], number
