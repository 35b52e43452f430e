"""Compares a compiled extractor's result with the reference's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from gateway.core.text import count_of, shorten
from gateway.extractors.batch_validation import Damage, call_extractor
from gateway.extractors.results import Event, Extractor, StructuredExtractionResult, describe_error
from gateway.render.report import Report

_SHOWN_CHARACTERS = 300
_PLAIN = frozenset({str, int, bool})


@dataclass(frozen=True, repr=False)
class ParityReport(Report):
    """A plan against the reference, over the sample events of its type."""

    n_events: int = 0
    n_events_with_node_match: int = 0
    n_events_with_edge_match: int = 0
    n_events_with_span_match: int = 0
    divergences: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.n_events > 0 and not self.divergences

    @property
    def summary(self) -> str:
        return "\n".join([*self.divergences, f"{count_of(self.n_events, 'event')} compared."])


def check_parity(extractor: Extractor, reference: Extractor, events: Sequence[Event], spec: Any) -> ParityReport:
    matches, divergences = [0, 0, 0], []
    for index, event in enumerate(events):
        for part, difference in enumerate(differences(extractor(event, spec), reference, event, spec)):
            if difference is None:
                matches[part] += 1
            else:
                divergences.append(f"event[{index}]: {difference}")
    return ParityReport(len(events), matches[0], matches[1], matches[2], tuple(dict.fromkeys(divergences)))


def differences(
    ours: StructuredExtractionResult, reference: Extractor, event: Event, spec: Any
) -> tuple[str | None, str | None, str | None]:
    """The first difference in the nodes, in the edges and in the spans. None means the same."""
    theirs = call_extractor(reference, event, spec)
    if isinstance(theirs, Damage):
        fault = theirs.fault
    else:
        try:
            return (
                _first_difference("node", ours.nodes, theirs.nodes, _node_head),
                _first_difference("edge", ours.edges, theirs.edges, _edge_head),
                _span_difference(ours, theirs),
            )
        except (AttributeError, TypeError) as error:
            fault = f"MalformedResultInternals: {describe_error(error)}"
    failed = f"the reference failed: {fault}"
    return failed, failed, failed


def _node_head(node: Any) -> object:
    return node.entity_name, sorted(node.labels)


_edge_head = attrgetter("relationship_name", "from_node_id", "to_node_id")
_ID_OF = {"node": attrgetter("node_id"), "edge": attrgetter("edge_id")}


def _first_difference(kind: str, ours: list[Any], theirs: list[Any], head: Callable[[Any], object]) -> str | None:
    if not ours and not theirs:
        return None
    id_of = _ID_OF[kind]
    our_ids, their_ids = {id_of(each): each for each in ours}, {id_of(each): each for each in theirs}
    if len(our_ids) < len(ours) or len(their_ids) < len(theirs):
        repeats = [[name for name, count in Counter(map(id_of, side)).items() if count > 1] for side in (ours, theirs)]
        return _contrast(f"repeated {kind} ids", *repeats)
    if our_ids.keys() != their_ids.keys():
        return _contrast(f"{kind} ids", sorted(our_ids.keys() - their_ids), sorted(their_ids.keys() - our_ids))
    for name, element in our_ids.items():
        other = their_ids[name]
        if head(element) != head(other):
            return _contrast(f"{kind} {name}", head(element), head(other))
        mine, wanted = _properties(element), _properties(other)
        if mine != wanted:
            return _contrast(f"properties of {name}", sorted(mine - wanted, key=repr), sorted(wanted - mine, key=repr))
    return None


def _properties(element: Any) -> set[tuple[str, Hashable]]:
    return {
        (prop.name, prop.value if type(prop.value) in _PLAIN else _comparable(prop.value))
        for prop in element.properties
    }


def _comparable(value: Any) -> Hashable:
    """NaN and what cannot be hashed go by their printed form, in a tuple so that no text equals them."""
    try:
        hash(value)
    except TypeError:
        return bytes(value) if isinstance(value, bytearray) else (repr(value),)
    return value if value == value else (repr(value),)


def _span_difference(ours: StructuredExtractionResult, theirs: StructuredExtractionResult) -> str | None:
    for name in ("fully_handled_span_ids", "partially_handled_span_ids"):
        if getattr(ours, name) != getattr(theirs, name):
            return _contrast(name, sorted(getattr(ours, name)), sorted(getattr(theirs, name)))
    return None


def _contrast(what: str, ours: object, theirs: object) -> str:
    what, ours, theirs = (shorten(str(each), _SHOWN_CHARACTERS) for each in (what, ours, theirs))
    return f"{what}: compiled has {ours}, reference has {theirs}"
