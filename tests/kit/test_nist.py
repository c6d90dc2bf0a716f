import pytest

from benchmarks.nist_digits import NIST, TARGET, digits, score
from tests.support.shared_data import needs_shared_data


@needs_shared_data
@pytest.mark.parametrize(("family", "sets"), [("anova", 11), ("linear_regression", 11), ("univariate", 8)])
def test_certified_values_are_reproduced(family, sets):
    scores = {path.stem: score(path) for path in (NIST / family).glob("*.dat")}
    assert len(scores) >= sets
    # The hardest sets lose most of their digits when their decimals are read as doubles.
    short = {name: s for name, s in scores.items() if s.digits < (3 if s.difficulty == "higher" else TARGET)}
    assert not short


def test_digits_count_agreement():
    assert digits(1.0001, 1) == pytest.approx(4)
    assert digits(1e-9, 0) == pytest.approx(9)
    assert digits(float("nan"), 1) == digits(5, 1) == 0
