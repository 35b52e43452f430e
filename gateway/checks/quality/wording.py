"""What the words of a prompt plainly say. Columns and values are found in any language, the rest only in English."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal

Test = tuple[str, Decimal | None]
"""An operator, and the number that it compares with."""

OPPOSITE = {"<": ">=", "<=": ">", "=": "<>", "IS NULL": "IS NOT NULL"}
OPPOSITE |= {second: first for first, second in OPPOSITE.items()}

_NUMBER = r"(?<![\w.])(\d+(?:,\d{3})*(?:\.\d+)?)(?!\w|\.\d)"
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_SCALE = (
    r"%|(?:\d*(?:k|m|bn|ms)|bps?|basis|cents?|per ?cent\w*|hundred|thousand|[mb]illion|dozen|half|[ap]m|[kmg]b|times|"
    r"(?:milli|micro|nano)?sec\w*|min(?:ute)?s?|hours?|days?|weeks?|months?|years?|digits?|decimals?)\b"
)
_EVERYDAY = (
    r"count|number|total|sum|min|max|mean|average|percent\w*|share|row|record|value|data|time|date|day|month|year|"
    r"first|last|null|missing|valid|unique|key|type|name|check|low|high|open|close|order|\w|no|in|is|of|on|to|at|by"
)
_COMPARISONS = {
    "<=": r"at most|no more than|<=",
    ">=": r"at least|no (?:less|fewer) than|>=",
    "<": r"under|below|(?:less|fewer|lower|smaller) than|<",
    ">": r"over|above|exceeds?|(?:more|greater|higher|larger|bigger) than|>",
}
_COMPARES = "|".join(_COMPARISONS.values())
_MISSING = r"missing(?! (?:from|in)\b)|nulls?"
_ASKS = r"^(?:what(?:'s| is)? )?(?:the )?"
_TURNS = (
    r"not|no|non|\w+n't|cannot|never|neither|without|except|unless|outside|ignor\w+|skip\w*|exclud\w+|includ\w+|"
    r"other|equal|break\w*|violat\w+|fail\w*|invalid|if|when|but|given|zero|absolute"
)


def find(pattern: str, text: str) -> re.Match[str] | None:
    """Whole words, in any letter case."""
    return re.search(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.IGNORECASE)


def numbers_in(text: str) -> set[Decimal]:
    return set(map(Decimal, re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", re.sub(r"(?<=\d)_", "", text))))


class Wording:
    def __init__(self, prompt: str, columns: Iterable[str], limits: Iterable[Decimal], is_aggregate: bool) -> None:
        """`limits` are the check's own. Those, and what an aggregate is compared with, are no part of a plan."""
        self.text = " ".join(prompt.split())
        self._limits, self._is_aggregate = set(limits), is_aggregate
        found = {name: find(re.escape(name).replace("_", "[_ ]") + "(?:e?s)?", self.text) for name in columns}
        self._columns = {name: place for name, place in found.items() if place}

    def has(self, pattern: str) -> bool:
        return bool(find(pattern, self.text))

    def opens(self, pattern: str) -> bool:
        """Whether it asks for this, as in "What is the average ...", with a word that is no column."""
        found = find(f"{_ASKS}({pattern})", self.text)
        return bool(found and not any(place.start() == found.start(1) for place in self._columns.values()))

    @property
    def is_claim(self) -> bool:
        """Whether it says how things should be, and does not just name a value."""
        rest = re.sub(_ASKS, "", self.text, flags=re.IGNORECASE)
        return not self.counts and bool(find(r"is|are|must|should|never|always|equals?|stays?|exceeds", rest))

    @property
    def is_scaled(self) -> bool:
        """Whether its numbers may need converting, as 5 minutes to 300."""
        return bool(re.search(rf"%|\b(?:{_SCALE})", self.text, re.IGNORECASE))

    def columns(self, tables: list[str]) -> list[str]:
        """Those that it is about: not everyday words, parts of a longer name, `tables`, or "on any venue"."""
        spans = [place.span() for place in self._columns.values()]
        return [
            name
            for name, place in self._columns.items()
            if not re.fullmatch(_EVERYDAY, name)
            and sum(start <= place.start() and place.end() <= end for start, end in spans) == 1
            and place[0].lower() not in tables
            and not find(
                r"\w+ (?:any|all)$|(?:across|regardless of|whatever)(?: the)?$", self.text[: place.start() - 1]
            )
        ]

    def counts_values_of(self, column: str) -> bool:
        """Whether it may ask how many rows have a value there, and no more."""
        if column not in self._columns:
            return not self.counts and not self.is_claim
        is_filled = r"no[nt][- ]?(?:null|missing)|present|populated|filled|(?:have|has|with) an? \w+(?: \w+)?\W*$"
        return self.has(is_filled) or not find(
            r"where|whose|with|that|have|has|is|are(?! there)|must|should", self.text
        )

    def numbers(self) -> set[Decimal]:
        """Those that a plan must hold as they are."""
        found = re.finditer(rf"{_NUMBER}(?! ?(?:{_SCALE}))", self.text, re.IGNORECASE)
        return {_number(each) for each in found if not self._may_be_limit(each)}

    def any_numbers(self) -> set[Decimal]:
        spelt = {Decimal(at) for at, word in enumerate(_NUMBER_WORDS.split()) if self.has(word)}
        return spelt | numbers_in(self.text) | set(map(_number, re.finditer(_NUMBER, self.text)))

    def texts(self, used: Iterable[str]) -> list[str]:
        """Values in quotes, codes as in "on XNYS", and the rest of a closing list of which one is `used`."""
        texts = re.findall(r"""(?<!\w)['"](\w[\w -]*)['"](?!\w)""", self.text)
        before = "|".join(["for|on|at", *map(re.escape, self._columns)])
        texts += re.findall(rf"\b(?i:{before}) ([A-Z]{{2,}})\b", self.text)
        if listed := re.search(r"(?:\b[\w-]+, )*\b[\w-]+,? or [\w-]+(?=[.?]?$)", self.text[-2000:]):
            items = re.split(r",? or |, ", listed[0])
            if places := [at for at, item in enumerate(items) if item in used]:
                texts += items[min(places[0], len(items) - 2) :]
        return [text for text in texts if not find(rf"{_MISSING}|empty|blank|absent|utc|nan|not|is|and|or", text)]

    def in_another_case(self, value: str) -> str | None:
        """How it spells the value, if only in another letter case. The capital that opens a sentence tells nothing."""
        found = list(re.finditer(rf"(?<!\w)({re.escape(value)})(?:e?s)?(?!\w)", self.text, re.IGNORECASE))
        opens = (each for each in found if re.search(r"(?:^|[.?!] )$", self.text[: each.start()]))
        spellings = {each[1] for each in found} | {each[1].lower() for each in opens if each[1].istitle()}
        return found[0][1] if found and value not in spellings else None

    def conditions(self) -> dict[str, Test]:
        """Those that it spells out, by their words."""
        columns = "|".join(map(re.escape, self._columns)) or "$^"
        plain: dict[str, Test] = {
            rf"{_MISSING}|(?:(?<=\w )no|without an?|lacks? an?) (?:{columns})": ("IS NULL", None),
            r"(?<!-)negative": ("<", Decimal(0)),
            r"(?<!-)positive": (">", Decimal(0)),
        }
        conditions = {found[0]: test for words, test in plain.items() if (found := find(words, self.text))}
        for found in re.finditer(rf"(?<!\w)(?:{_COMPARES}) ?{_NUMBER}(?! ?(?:{_SCALE}))", self.text, re.IGNORECASE):
            if not self._may_be_limit(found):
                operator = next(key for key, words in _COMPARISONS.items() if re.match(words, found[0].lower()))
                conditions[found[0]] = (operator, _number(found))
        return conditions

    def picks_rows(self) -> bool | None:
        """True if the rows to count meet its conditions, False if they break them, None if a word may turn that."""
        conditions, rest = self.conditions(), self.text
        for words in conditions:
            rest = rest.replace(words, "")
        forbids = find(rf"^no|never|(?:must|should) not|^(?:{_COMPARISONS['<']}|at most) [\d.]+ ?%", rest)
        if find(_TURNS, rest.replace(forbids[0], "", 1) if forbids else rest):
            return None
        demands = find(r"always|must|should|only|^every|^all|^each", rest)
        if self.counts:
            return None if forbids or demands else True
        if len(conditions) > 1 or find("where|with|whose|that|which|for", rest) or (conditions and self.has("or")):
            return None
        return True if forbids else False if demands or find(r"^\w+ (?:is|are)", rest) else None

    @property
    def counts(self) -> bool:
        """Whether it asks how many rows, or what share of them."""
        is_bounded = find(rf"^(?:the )?\w+ of .* (?:is|be|stays) (?:{_COMPARES})", self.text) and not self.has("whose")
        return self.opens(r"count|how many|number of|percent(?:age)?|fraction|share|proportion") and not is_bounded

    def _may_be_limit(self, number: re.Match[str]) -> bool:
        if _number(number) in self._limits or (self._is_aggregate and self.is_claim):
            return True
        before = self.text[: number.start(1)]
        if self.opens(r"count|number of|percent(?:age)?|fraction|share|proportion") and not self.counts:
            return not numbers_in(self.text[number.end() :])
        is_of_a_column = any(place.start() < len(before) for place in self._columns.values())
        is_of_a_column |= any(place.start() == number.end() + 1 for place in self._columns.values()) and self.counts
        return not is_of_a_column and bool(find(rf"{_COMPARES}|exactly|between|within|up to", before))


def _number(found: re.Match[str]) -> Decimal:
    return Decimal(found[1].replace(",", ""))
