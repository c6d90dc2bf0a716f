import pytest

from toolkiln.tools.result import Result, Table
from toolkiln.verify.agreement import agree
from toolkiln.verify.expected import is_expected


def values(**named):
    return Result(values=named)


def table(*rows):
    return Result(tables=[Table(name="t", columns=["a", "b"], rows=list(rows), total_rows=len(rows))])


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (values(value=1.23456), values(mean=1.23), True),
        (values(value=0.004), values(value=0.0), False),
        (values(value=1), values(value=True), False),
        (values(value=0.5), values(value=50.0), False),
        (values(a=1, b=2), values(a=2, b=1), False),
        (values(a=1, b=2), values(a=1), False),
        (values(value="x"), table(["x", 5]), True),
        (values(value="x"), table(["x", 5], ["y", 3]), False),
        (values(x=5, y=3), table(["y", 3], ["x", 5]), True),
        (values(x=3, y=5), table(["y", 3], ["x", 5]), False),
        (table(["x", 5], ["y", 3]), table(["x", 3], ["y", 5]), False),
        (values(**{"by.x": 3, "by.y": 5}), table(["y", 3], ["x", 5]), False),
        (table(["x", 5], ["y", 3]), table([3, "y"], [5, "x"]), True),
        (
            table([1, 2]),
            Result(tables=[Table(name="t", columns=["b", "a"], rows=[[1, 2]], total_rows=1)]),
            False,
        ),
        (table(["2024-03", 5]), table(["2024-03-15", 5]), False),
        (values(value="x"), values(best="y", mean=5.0), False),
        (values(value=0.05), values(p_value=0.01, alpha=0.05), False),
        (values(value=10**400), values(value=1.5), False),
        (values(value=[]), values(value=[]), True),
        (values(n=4, total=8), values(value=8), False),
        (values(n=4, mean=2.5), values(n=5, mean=2.5), False),
        (values(value=0.3), values(r=0.3, p_value=0.01, n=12), True),
        (values(value=12), values(r=0.3, p_value=0.01, n=12), False),
        (values(statistic=-2.0, pvalue=0.04), values(statistic=2.0, p_value=0.04, n=9), True),
        (values(statistic=2.0, p_value=0.04, n=9), values(statistic=2.1, p_value=0.03, n=9), False),
    ],
)
def test_agreement(left, right, same):
    assert agree(left, right) == agree(right, left) == same


@pytest.mark.parametrize(
    ("result", "expected", "held"),
    [
        (values(value=32.2042), 32.2, True),
        (values(value=32.2042), "32.20", True),
        (values(value=32.2042), 32, False),
        (values(value=32.2042), 32.21, False),
        (values(value=32.24), "32.20", False),
        (values(value=32.04), 32.0, True),
        (values(value=12345680.0), 12345678.9, False),
        (values(value=1234.52), "$1,234.5", True),
        (values(value=True), "yes", True),
        (values(value=1.5), 10**400, False),
        (values(value=1.5), "[" * 5000, False),
        (values(**{"by.x": 3, "by.y": 5}), {"x": 5}, False),
        (values(value=0.049), 0.1, False),
        (values(value=1), True, False),
        (values(value="North"), "north", True),
        (values(north=5), "north", True),
        (values(value="northeast"), "north", False),
        (table(["x", 5], ["y", 3]), {"x": 5, "y": 3}, True),
        (table(["x", 5], ["y", 3]), {"x": 3}, False),
        (table(["x", 5], ["y", 3]), "[3, 5]", True),
        (values(value=[3]), [3, 3], False),
    ],
)
def test_is_expected(result, expected, held):
    assert is_expected(result, expected, "", {}) == held
