import itertools
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.registry.candidates import candidate
from toolkiln.errors import InputError
from toolkiln.registry.names import check_name, numbered, safe_name


@pytest.mark.parametrize(
    "name",
    [
        "run_tool",
        "Run-Batch",
        "rollback_tool",
        "NUL",
        "com1",
        "a b",
        "../x",
        "a.b",
        "-x",
        "é",
        "",
        "a\n",
        "x" * 65,
    ],
)
def test_an_unusable_name_from_a_user_is_refused_with_one_that_works(registry, name):
    with pytest.raises(InputError, match="cannot name a tool") as refusal:
        registry.promote(candidate(name, named_by_user=True))
    assert check_name(re.search(r"Try '(.+)'", str(refusal.value))[1])
    assert registry.search() == ([], 0)


@given(st.text(max_size=100))
@example("list_tools")
@example("CON")
@example("x" * 100)
def test_any_generated_name_becomes_usable_with_any_suffix(wish):
    names = list(itertools.islice(numbered(safe_name(wish)), 11))
    assert len(set(names)) >= 10
    assert all(re.fullmatch(r"[a-z0-9_]{1,64}", check_name(name)) for name in names)


def test_accents_are_dropped_rather_than_their_letters():
    assert safe_name("Durée moyenne (été)") == "duree_moyenne_ete"
