import re

import pytest

import parity_fixtures
from gateway.parity import read_cases
from transpiler import Transpiler, registry
from transpiler.functions import FUNCTIONS, casts


@pytest.fixture(scope="module")
def exercised():
    """The translations that the parity cases run, and the words in those cases."""
    used = set()
    accepts = registry.Overload.accepts

    def recording_accepts(overload, types):
        if accepted := accepts(overload, types):
            used.add(overload)
        return accepted

    def recording(translate):
        return lambda *args: used.add(translate) or translate(*args)

    cases = read_cases(parity_fixtures.CASES)
    transpiler = Transpiler(parity_fixtures.schemas(), policy="research")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry.Overload, "accepts", recording_accepts)
        patch.setattr(casts, "CASTS", [(*types, recording(translate)) for *types, translate in registry.CASTS])
        registry.find_overload.cache_clear()
        for case in cases:
            transpiler.transpile(case.sql, encode=True)
    return used, set(re.findall(r"\w+", " ".join(case.sql for case in cases).lower()))


def test_every_translation_has_a_parity_case(exercised):
    used, _ = exercised
    missing = {
        f"{function.name} #{number}"
        for function in FUNCTIONS.values()
        for number, overload in enumerate(function.overloads, 1)
        if overload not in used
    }
    assert sorted(missing) + [rule.__name__ for *_, rule in registry.CASTS if rule not in used] == []


def test_every_macro_and_constant_function_has_a_parity_case(exercised):
    _, words = exercised
    untranslated = [each for each in FUNCTIONS.values() if not each.overloads and not each.reads_clock]
    assert sorted({each.name for each in untranslated} - words) == []
