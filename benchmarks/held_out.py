"""Write a held-out evaluation set: `python -m benchmarks.held_out DIR`.

DIR gets held_out.jsonl and tables/*.csv. The 30 questions are model-written, without sight of the product's
prompts, examples or rules, and none may go into those. Every answer is computed here with pandas, scipy or
statsmodels. A result is right when it holds each of `numbers` (relative 1e-3), each of `texts`, and a plot
if `plot`. Numbers that depend on a convention, such as the sign of t, are left out.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from scipy import stats
from statsmodels.formula.api import ols

from benchmarks import held_out_tables


def case(
    question: str,
    numbers: Iterable[float] = (),
    texts: Iterable[str] = (),
    *,
    kind: str = "common",
    plot: bool = False,
) -> dict:
    known = [float(number) for number in numbers]
    return {"question": question, "kind": kind, "numbers": known, "texts": list(texts), "plot": plot}


def samples(table: pd.DataFrame, column: str, by: str) -> list[pd.Series]:
    return [values.dropna() for _, values in table.groupby(by)[column]]


def penguin_cases(penguins: pd.DataFrame) -> Iterator[dict]:
    mass = penguins["body_mass_g"]
    yield case("What's the median flipper length?", [penguins["flipper_length_mm"].median()])
    yield case(
        "Mean body mass broken down by species and sex",
        penguins.groupby(["species", "sex"])["body_mass_g"].mean(),
    )
    yield case("How many penguins have no sex recorded?", [penguins["sex"].isna().sum()])
    gentoo = penguins[penguins["species"] == "Gentoo"]
    yield case("90th percentile of body mass among Gentoo penguins", [gentoo["body_mass_g"].quantile(0.9)])
    yield case("Draw a scatter plot of culmen length against culmen depth", plot=True)
    depths = samples(penguins, "culmen_depth_mm", "species")
    yield case(
        "Does culmen depth differ between the species? One-way ANOVA, with the F statistic please.",
        [stats.f_oneway(*depths).statistic],
    )
    yield case(
        "One-sample t-test: is the mean flipper length different from 200 mm?",
        [stats.ttest_1samp(penguins["flipper_length_mm"].dropna(), 200).pvalue],
    )
    yield case(
        "¿Cuál es el peso máximo (body_mass_g) en cada isla?", penguins.groupby("island")["body_mass_g"].max()
    )
    heavier = mass > mass.groupby(penguins["species"]).transform("mean")
    yield case(
        "How many penguins are heavier than the average of their own species?",
        [heavier.sum()],
        kind="bespoke",
    )
    yield case(
        "Take culmen area as culmen length times culmen depth. What is the median culmen area?",
        [(penguins["culmen_length_mm"] * penguins["culmen_depth_mm"]).median()],
        kind="bespoke",
    )


def car_cases(cars: pd.DataFrame) -> Iterator[dict]:
    yield case("How many different makes are there?", [cars["make"].nunique()])
    lightest = cars.groupby("body_style")["curb_weight"].mean().nsmallest(1)
    yield case("Which body style has the lowest average curb weight?", lightest, lightest.index)
    dearest = cars.groupby("make")["price"].median().nlargest(5)
    yield case("List the five most expensive makes by median price", dearest, dearest.index)
    cheap_sedans = (cars["body_style"] == "sedan") & (cars["price"] < 10_000)
    yield case("number of sedans priced under 10000", [cheap_sedans.sum()])
    yield case("How skewed is price? Give the bias-corrected sample skewness.", [cars["price"].skew()])
    fit = ols("highway_mpg ~ curb_weight + horsepower", cars).fit()
    yield case(
        "Regress highway mpg on curb weight and horsepower; I need the coefficients and R-squared",
        [fit.params["curb_weight"], fit.params["horsepower"], fit.rsquared],
    )
    yield case(
        "Do two-door and four-door cars cost the same on average? Run a t-test assuming equal variances.",
        [stats.ttest_ind(*samples(cars, "price", "doors")).pvalue],
    )
    yield case(
        "Make a bar chart of the average city mpg per drive wheels type",
        cars.groupby("drive_wheels")["city_mpg"].mean(),
        plot=True,
    )
    yield case(
        "Combined mpg is 55% of city mpg plus 45% of highway mpg. What is the best combined mpg?",
        [(0.55 * cars["city_mpg"] + 0.45 * cars["highway_mpg"]).max()],
        kind="bespoke",
    )
    yield case("Harmonic mean of highway mpg", [stats.hmean(cars["highway_mpg"])], kind="bespoke")


def voter_cases(voters: pd.DataFrame) -> Iterator[dict]:
    yield case("Frequency table of party", voters["party"].value_counts())
    yield case("What percentage of respondents vote for Dole?", [100 * (voters["vote"] == "Dole").mean()])
    yield case(
        "Youngest, oldest and average age of the respondents with a PhD",
        voters.loc[voters["education"] == "PhD", "age"].agg(["min", "max", "mean"]),
    )
    yield case(
        "Test whether education and vote are associated (chi-squared)",
        [stats.chi2_contingency(pd.crosstab(voters["education"], voters["vote"])).statistic],
    )
    yield case(
        "What is Kendall's tau between age and TV news per week?",
        [stats.kendalltau(voters["age"], voters["tv_news_per_week"]).statistic],
    )
    yield case(
        "Wilcoxon rank-sum test: do Clinton and Dole voters differ in age?",
        [stats.mannwhitneyu(*samples(voters, "age", "vote")).pvalue],
    )
    yield case(
        "Run a paired t-test on self_left_right and dole_left_right and report the p-value",
        [stats.ttest_rel(voters["self_left_right"], voters["dole_left_right"]).pvalue],
    )
    yield case(
        "95% confidence interval for the mean age", stats.ttest_1samp(voters["age"], 0).confidence_interval()
    )
    distance = (voters["self_left_right"] - voters["clinton_left_right"]).abs()
    yield case(
        "What is the mean absolute gap between self_left_right and clinton_left_right?",
        [distance.mean()],
        kind="bespoke",
    )
    crossing = voters["party"].str.endswith("Republican") & (voters["vote"] == "Clinton")
    yield case(
        "Count the Clinton voters whose party label ends in 'Republican'", [crossing.sum()], kind="bespoke"
    )


SETS = [
    ("penguins.csv", held_out_tables.penguins, penguin_cases),
    ("cars.csv", held_out_tables.cars, car_cases),
    ("voters.csv", held_out_tables.voters, voter_cases),
]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the held-out questions and their tables.")
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    (directory / "tables").mkdir(parents=True, exist_ok=True)
    lines: list[str] = []
    for name, load, cases in SETS:
        path = directory / "tables" / name
        load().to_csv(path, index=False)
        # Answers come from the written file, which is all that the product sees.
        for entry in cases(pd.read_csv(path)):
            record = {"id": len(lines), "file": name, **entry}
            lines.append(json.dumps(record, ensure_ascii=False, allow_nan=False) + "\n")
    (directory / "held_out.jsonl").write_text("".join(lines), encoding="utf-8")
    print(f"Wrote {len(lines)} questions on {len(SETS)} tables to {directory}")


if __name__ == "__main__":
    main()
