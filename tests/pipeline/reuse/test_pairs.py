"""The model-labelled pairs, against a model that confirms everything."""

import pytest

from benchmarks.reuse_cases import CASES, members, source
from tests.pipeline.reuse.catalogue import always_yes, promote
from tests.toolcode.tables import call, profile_of
from toolkiln.pipeline.reuse.matching import find_match

MEMBERS = members()
PROFILES = {"df": profile_of(MEMBERS)}


def test_there_are_over_a_hundred_near_misses():
    assert len({(case.question, miss) for case in CASES for miss in case.near_misses}) > 100


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.question)
def test_only_the_same_question_is_reused(registry, case):
    promote(registry, case.question, source(case.body), PROFILES)

    assert [miss for miss in case.near_misses if find_match(miss, PROFILES, registry, always_yes)] == []
    for repeat in case.repeats:
        assert find_match(repeat, PROFILES, registry, None).how == "same question"
    for question, expression in case.changed.items():
        match = find_match(question, PROFILES, registry, always_yes)
        assert match, question
        answer = call(match.tool.source, MEMBERS, **match.arguments)
        answer = next(iter(answer.values())) if isinstance(answer, dict) else answer
        assert answer == pytest.approx(call(source(f"return {expression}"), MEMBERS)), question
    for question in case.paraphrases:
        match = find_match(question, PROFILES, registry, always_yes)
        assert match is None or (match.how, match.arguments) == ("paraphrase", {})
