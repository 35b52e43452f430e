"""Writes what is generated from the function table: python -m transpiler.manual PAGE EXTENSION."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from transpiler.functions import FUNCTIONS
from transpiler.plan.types import USER_TYPES
from transpiler.plan.vocabulary import OUR_URN, substrait_name
from transpiler.registry import REFUSED, Function

MARKER = "<!-- Below this line `make generate` writes the page from the function table. -->"
_INTERNAL = {"in_list", "unpivot_list", "normalized_interval", "rezoned_microseconds"}
_ONLY_IN_PLANS = {"negate": "scalar", "grouping": "aggregate"}
_SPELLED = {"count_star": "count(*)", "is_null": "IS NULL", "is_not_null": "IS NOT NULL"}
_HEADINGS = {"casts": "Operators", "json": "JSON", "regex": "Regular expressions", "time": "Times"}


def _functions() -> list[Function]:
    return sorted({each.name: each for each in FUNCTIONS.values()}.values(), key=lambda each: each.name)


def _headings(function: Function) -> set[str]:
    modules = {overload.translate.__module__.rpartition(".")[2] for overload in function.overloads} or {function.family}
    families = (module.partition("_")[0] for module in modules)
    return {_HEADINGS.get(family, family.capitalize()) for family in families}


def _code(names: list[str]) -> str:
    return " ".join("`" + _SPELLED.get(name, name).replace("|", "\\|") + "`" for name in names)


def function_tables() -> str:
    shown = [each for each in _functions() if each.name not in _INTERNAL]
    lines = ["| Family | Under `strict` | Also under `research` |", "|---|---|---|"]
    for heading in sorted(set().union(*map(_headings, shown))):
        names: dict[bool, list[str]] = defaultdict(list)
        for each in (each for each in shown if heading in _headings(each)):
            names[each.strict] += [each.name, *each.aliases]
        lines.append(f"| {heading} | {_code(names[True])} | {_code(names[False])} |")
    lines += ["", "These can never give DuckDB's answer:", "", "| Functions | Why | Instead |", "|---|---|---|"]
    never = (name for name in REFUSED if name not in FUNCTIONS)
    for (reason, hint), refused in groupby(never, REFUSED.get):  # type: ignore[misc]
        lines.append(f"| {_code(list(refused))} | {reason} | {hint or ''} |")
    return "\n".join(lines) + "\n"


def page(current: str) -> str:
    return f"{current.partition(MARKER)[0]}{MARKER}\n\n{function_tables()}"


def extension() -> str:
    """Each call in a plan carries its own types, so a function is declared here once, for any arguments."""
    document: dict[str, Any] = {
        "urn": OUR_URN,
        "types": [{"name": name} for name in USER_TYPES.values()],
    }
    signature = {
        "args": [{"value": "any"}],
        "variadic": {"min": 0, "parameterConsistency": "INCONSISTENT"},
        "return": "any",
    }
    names = {substrait_name(each.name): each.kind for each in _functions() if each.overloads} | _ONLY_IN_PLANS
    for name, kind in names.items():
        document.setdefault(f"{kind}_functions", []).append({"name": name, "impls": [signature]})
    header = "# DuckDB 2.0's functions and types. Written by `make generate` from the function table.\n"
    return header + yaml.safe_dump(document, sort_keys=False, default_flow_style=None)


if __name__ == "__main__":
    page_path, extension_path = map(Path, sys.argv[1:])
    page_path.write_text(page(page_path.read_text(encoding="utf-8")), encoding="utf-8")
    extension_path.write_text(extension(), encoding="utf-8")
