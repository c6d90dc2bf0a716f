from contextlib import closing

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.registry.candidates import candidate
from toolkiln.errors import InputError
from toolkiln.registry import Registry

QUESTIONS = {
    "mean_age": "What is the mean age?",
    "charges_by_region": "Compare charges across regions",
    "age_charges_correlation": "Is age correlated with charges?",
    "sales": "各地区的平均销售额是多少",
    "duree": "Durée moyenne de totalPrice",
}


@pytest.fixture
def catalogue(registry):
    for name, question in QUESTIONS.items():
        registry.promote(candidate(name, question, method=name))
    return registry


def names(tools):
    return [tool.name for tool in tools]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("what are the charges by region?", "charges_by_region"),
        ("correlations", "age_charges_correlation"),
        ("corr", "age_charges_correlation"),
        ("mean_age", "mean_age"),
        ("销售额", "sales"),
        ("DURÉE price", "duree"),
        ('"mean* NEAR( -age:', "mean_age"),
    ],
)
def test_the_best_match_is_first(catalogue, query, best):
    assert names(catalogue.search(query)[0])[0] == best


def test_pages_cover_everything_once(catalogue):
    pages = [catalogue.search(None, 2, offset) for offset in (0, 2, 4, 10**30)]
    assert [name for page, _ in pages for name in names(page)] == list(QUESTIONS)[::-1]
    assert {total for _, total in pages} == {5}
    found, total = catalogue.search("charges", 1, 1)
    assert (len(found), total) == (1, 2)
    assert catalogue.search("zebra") == catalogue.search("?!") == ([], 0)
    with pytest.raises(InputError, match="negative"):
        catalogue.search(None, -1)


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text() | st.text("\"'*^(): -+ANDORT\0\ud800age"))
def test_no_query_is_read_as_syntax(catalogue, query):
    found, total = catalogue.search(query)
    assert len(found) == total


def test_the_most_useful_are_the_newest_and_the_most_used(catalogue):
    catalogue.count_use("mean_age")
    catalogue.count_use("charges_by_region", 5)
    assert names(catalogue.most_useful(3)) == ["duree", "charges_by_region", "mean_age"]
    assert len(catalogue.most_useful(50)) == 5
    assert catalogue.most_useful(0) == []


def test_uses_add_up_across_processes_and_outlast_a_rebuild(registry, settings):
    registry.promote(candidate())
    assert registry.usage("mean_age") == (0, None)
    with closing(Registry(settings)) as other:
        other.count_use("mean_age", 2)
    registry.count_use("mean_age")
    registry.rebuild_index()
    assert registry.usage("mean_age")[0] == 3


def test_the_revision_shows_another_writers_changes_but_not_its_runs(registry, settings):
    seen = [registry.revision()]
    with closing(Registry(settings)) as other:
        for change in (
            lambda: other.promote(candidate()),
            lambda: other.retire("mean_age"),
            lambda: other.rollback("mean_age"),
            other.rebuild_index,
        ):
            change()
            seen.append(registry.revision())
        other.count_use("mean_age")
    assert len(set(seen)) == 5 and registry.revision() == seen[-1]
    assert registry.get("mean_age").version == 1
