import pytest

from tests.pipeline.reuse.catalogue import always_yes, promote
from tests.toolcode.tables import PEOPLE, PROFILES, profile_of
from toolkiln.pipeline.reuse.matching import find_match

MEAN_AGE = 'def run(df):\n    return df["age"].mean()\n'


def profiles_of(frame):
    return {"df": profile_of(frame)}


def never_asked(*_):
    raise AssertionError("The model was asked.")


def test_repeats_changed_values_and_unrelated_questions_need_no_model(registry):
    promote(registry, "What is the mean age?", MEAN_AGE, PROFILES)

    assert find_match("WHAT IS THE MEAN AGE", PROFILES, registry, never_asked).how == "same question"
    changed = find_match("What is the mean total charges?", PROFILES, registry, never_asked)
    assert (changed.how, changed.arguments) == ("other values", {"column": "Total Charges"})
    assert find_match("What is the median age?", PROFILES, registry, never_asked) is None


@pytest.mark.parametrize("answer", [None, {}, {"same_question": False}, {"same_question": "no"}])
def test_a_paraphrase_needs_the_models_yes(registry, answer):
    promote(registry, "What is the mean age?", MEAN_AGE, PROFILES)

    assert find_match("Average age", PROFILES, registry, lambda *_: answer) is None
    assert find_match("Average age", PROFILES, registry, None) is None
    assert find_match("Average age", PROFILES, registry, always_yes).how == "paraphrase"


def test_a_file_that_lacks_the_column_or_its_type_gets_no_match(registry):
    promote(registry, "What is the mean age?", MEAN_AGE, PROFILES)

    for frame in (PEOPLE.drop(columns="age"), PEOPLE.assign(age="old")):
        assert find_match("What is the mean age?", profiles_of(frame), registry) is None
    assert find_match("What is the mean age?", profiles_of(PEOPLE.assign(age=1.5)), registry)
    shouting = profiles_of(PEOPLE.rename(columns={"age": "AGE"}))
    assert find_match("What is the mean age?", shouting, registry).arguments == {"column": "AGE"}


def test_a_word_that_is_a_column_only_in_the_new_file_asks_something_else(registry):
    promote(registry, "Mean price?", 'def run(df):\n    return df["Total Charges"].mean()\n', PROFILES)

    assert find_match("Mean price?", PROFILES, registry)
    assert find_match("Mean price?", profiles_of(PEOPLE.assign(price=1.0)), registry, always_yes) is None


def test_a_file_that_codes_the_category_differently_gets_no_match(registry):
    code = 'def run(df):\n    return int((df["smoker"] == "yes").sum())\n'
    promote(registry, "How many smoke?", code, PROFILES)

    assert find_match("How many smoke?", profiles_of(PEOPLE.assign(smoker="Y")), registry) is None


def test_a_literal_left_beside_a_parameter_blocks_the_change(registry):
    code = 'def run(df, column="age"):\n    return df[column].sum() / df["age"].count()\n'
    promote(registry, "What is the mean age?", code, PROFILES, rewrite=False)

    assert find_match("What is the mean bmi?", PROFILES, registry) is None


def test_a_value_that_two_columns_hold_is_not_guessed(registry):
    profiles = profiles_of(PEOPLE.assign(wing="east"))
    code = 'def run(df):\n    return int((df["region"] == "south").sum())\n'
    promote(registry, "How many are in the south?", code, profiles)

    assert find_match("How many are in the north?", profiles, registry).arguments == {"region": "north"}
    assert find_match("How many are in the east?", profiles, registry) is None


def test_further_tables_must_be_the_same(registry):
    code = 'def run(df, extra: pd.DataFrame):\n    return df["age"].mean() + len(extra)\n'
    both = {**PROFILES, "extra": profile_of(PEOPLE[["name"]])}
    promote(registry, "What is the mean age?", code, both)

    assert find_match("What is the mean age?", both, registry)
    assert find_match("What is the mean age?", PROFILES, registry) is None
    assert find_match("What is the mean age?", {**PROFILES, "other": both["extra"]}, registry) is None


@pytest.mark.parametrize("fate", ["retired", "deleted", "failed"])
def test_a_tool_out_of_service_is_never_matched(registry, fate):
    tool = promote(registry, "What is the mean age?", MEAN_AGE, PROFILES, passed=fate != "failed")
    if fate == "retired":
        registry.retire(tool.name)
    if fate == "deleted":
        tool.path.unlink()

    for question in ("What is the mean age?", "What is the mean bmi?", "Average age"):
        assert find_match(question, PROFILES, registry, always_yes) is None


def test_each_question_that_shares_one_source_can_take_other_values(registry):
    promote(registry, "What is the mean age?", MEAN_AGE, PROFILES)
    promote(registry, "Typical age here", MEAN_AGE, PROFILES)

    assert find_match("Typical bmi here", PROFILES, registry).arguments == {"column": "bmi"}


def test_a_promoted_tool_answers_other_columns_and_paraphrases_end_to_end(kiln, ollama, people):
    kiln.generate(
        "What is the mean age?", people, code='def run(df):\n    return {"mean_age": df.age.mean()}'
    )

    changed = kiln.generate("What is the mean bmi?", people)
    assert (changed.status, changed.result.values) == ("reused", {"mean_bmi": pytest.approx(26.575)})
    assert ollama.requests == []
    ollama.script_json("Fit", {"same_question": True})
    assert kiln.generate("Find the average charges", people).arguments == {"column": "charges"}
    assert "Find the average charges" in ollama.requests[0]["messages"][-1]["content"]
