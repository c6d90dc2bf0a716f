"""How many digits of NIST's certified values (Statistical Reference Datasets) the kit reproduces."""

import argparse
import math
import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pandas as pd

from tests.support.shared_data import SHARED_DATA
from toolkiln import kit

NIST = SHARED_DATA / "nist_strd"
TARGET = 8  # On the sets of lower and average difficulty.
CERTIFIED_DIGITS = 15


@dataclass
class Score:
    difficulty: str
    digits: float  # The fewest over the set's certified values.
    weakest: str


def digits(found: float, certified: float) -> float:
    """The log relative error, or the log absolute error where the certified value is zero."""
    error = abs(found - certified) / (abs(certified) or 1)
    if not math.isfinite(error):
        return 0.0
    return min(CERTIFIED_DIGITS, max(0.0, -math.log10(error))) if error else CERTIFIED_DIGITS


def numbers_after(label: str, header: str) -> list[float]:
    match = re.search(label + r"((?: +-?\d[\d.E+-]*)+)", header)
    assert match, f"no {label!r} in the header"
    return [float(text) for text in match[1].split()]


def _anova(header: str, data: pd.DataFrame) -> dict[str, tuple[float, float]]:
    result = kit.anova(data, value=data[1], group=data[0])
    _, between, _, statistic = numbers_after(r"Between \w+", header)
    return {
        "between SS": (result.ss_between, between),
        "within SS": (result.ss_within, numbers_after(r"Within \w+", header)[1]),
        "F": (result.statistic, statistic),
        "R²": (result.eta_squared, numbers_after("R-Squared", header)[0]),
    }


def _regression(header: str, data: pd.DataFrame) -> dict[str, tuple[float, float]]:
    terms = [int(place) for place in re.findall(r"^ +B(\d+) +-?\d", header, re.MULTILINE)]
    for power in range(len(data.columns), max(terms) + 1):
        data[power] = data[1] ** power
    result = kit.linear_regression(data, y=data[0], x=data.iloc[:, 1:], intercept=0 in terms)
    pairs = {
        "R²": (result.r_squared, numbers_after("R-Squared", header)[0]),
        "residual SD": (result.residual_std, numbers_after("Standard Deviation", header)[0]),
    }
    # An exact fit is certified as F = Infinity, which the pattern does not read.
    for statistic in numbers_after(r"\nRegression", header)[3:]:
        pairs["F"] = (result.statistic, statistic)
    for place, row in zip(terms, result.coefficients.itertuples(), strict=True):
        estimate, error = numbers_after(rf"\n +B{place}", header)
        pairs |= {f"B{place}": (row.coefficient, estimate), f"SD of B{place}": (row.std_error, error)}
    return pairs


def _univariate(header: str, data: pd.DataFrame) -> dict[str, tuple[float, float]]:
    from matplotlib import pyplot

    result = kit.summary(data, data[0])
    trend = kit.trend(data.assign(place=range(len(data))), "place", data[0])
    pyplot.close(trend.figure)
    return {
        "mean": (result.mean, numbers_after("Sample Mean.*:", header)[0]),
        "SD": (result.std, numbers_after("Sample Standard Deviation.*:", header)[0]),
        "autocorrelation": (trend.autocorrelation, numbers_after(r"r\(1\):", header)[0]),
    }


def score(path: Path) -> Score:
    header, _, body = path.read_text().rpartition("\nData:")
    lines = [line for line in body.splitlines()[1:] if re.search(r"\d", line)]
    data = pd.DataFrame([[float(cell) for cell in line.split()] for line in lines])
    analyse = {"anova": _anova, "linear_regression": _regression, "univariate": _univariate}[path.parent.name]
    fewest, weakest = min((digits(*pair), name) for name, pair in analyse(header, data).items())
    level = re.search(r"(\w+) Level of Difficulty", header)
    return Score(level[1].lower() if level else "unstated", fewest, weakest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="every fifth set")
    paths = sorted(NIST.glob("*/*.dat"))[:: 5 if parser.parse_args().quick else 1]
    if not paths:
        raise SystemExit(f"NIST's sets are not in {NIST}.")
    matplotlib.use("Agg")
    print(f"{'set':28} {'difficulty':10} {'digits':>6} {'target':>6}  weakest value")
    short = False
    for path in paths:
        found = score(path)
        target = 0 if found.difficulty == "higher" else TARGET
        short |= found.digits < target
        name = f"{path.parent.name}/{path.stem}"
        print(f"{name:28} {found.difficulty:10} {found.digits:6.1f} {target or '-':>6}  {found.weakest}")
    raise SystemExit(int(short))


if __name__ == "__main__":
    main()
