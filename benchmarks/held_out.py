"""Write a held-out evaluation set: `python -m benchmarks.held_out DIR`.

DIR gets held_out.jsonl and tables/*.csv. The 30 questions are model-written, and none may go into a prompt,
an example or a rule. Once a failure here has guided a fix, the set is spent: write another in its place.
Every answer is computed here with pandas, scipy or statsmodels. Numbers that depend on a convention, such as
the sign of t, are left out.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.api import OLS, add_constant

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


def journey_cases(journeys: pd.DataFrame) -> Iterator[dict]:
    cost, minutes = journeys["TicketCost"], journeys["TravelMinutes"]
    by_transport = journeys.groupby("Transport")
    yield case("Typical (median) ticket cost?", [cost.median()])
    yield case("Longest travel time for each kind of transport", by_transport["TravelMinutes"].max())
    yield case("How many rows have no wait time?", [journeys["WaitMinutes"].isna().sum()])
    taken = journeys[(journeys["Transport"] == "train") & (journeys["Chosen"] == "yes")]
    yield case(
        "mean household income where the transport is train and chosen is yes",
        [taken["HouseholdIncome"].mean()],
    )
    yield case("Show me a histogram of travel minutes", plot=True)
    yield case(
        "Is there a difference in ticket cost between the transports? Do an ANOVA.",
        [stats.f_oneway(*samples(journeys, "TicketCost", "Transport")).statistic],
    )
    yield case(
        "Chi-square test of Transport against Chosen",
        [stats.chi2_contingency(pd.crosstab(journeys["Transport"], journeys["Chosen"])).statistic],
    )
    yield case("Quel est le coût moyen (TicketCost) par Transport ?", by_transport["TicketCost"].mean())
    yield case(
        "Door-to-door time is wait minutes plus travel minutes. What is its average for bus?",
        [(journeys["WaitMinutes"] + minutes)[journeys["Transport"] == "bus"].mean()],
        kind="bespoke",
    )
    yield case(
        "Coefficient of variation of ticket cost, as a fraction", [cost.std() / cost.mean()], kind="bespoke"
    )


def firm_cases(firms: pd.DataFrame) -> Iterator[dict]:
    investment, value = firms["investment"], firms["market value"]
    yield case("What was the total investment in 1950?", [investment[firms["year"] == 1950].sum()])
    smallest = firms.groupby("firm")["market value"].mean().nsmallest(1)
    yield case("Which firm has the smallest average market value?", smallest, smallest.index)
    biggest = firms.groupby("firm")["investment"].sum().nlargest(4)
    yield case("The four firms that invested the most in total", biggest, biggest.index)
    yield case(
        "Line chart of total investment per year", firms.groupby("year")["investment"].sum(), plot=True
    )
    yield case("How strongly are investment and market value correlated?", [investment.corr(value)])
    fit = OLS(investment, add_constant(firms[["market value", "capital stock"]])).fit()
    yield case("Linear model: predict investment from market value and capital stock", fit.params.iloc[1:])
    yield case("Variance of IBM's capital stock", [firms.loc[firms["firm"] == "IBM", "capital stock"].var()])
    yield case(
        "Run a Shapiro-Wilk test on the capital stock", [stats.shapiro(firms["capital stock"]).statistic]
    )
    yield case(
        "In how many rows is investment greater than capital stock?",
        [(investment > firms["capital stock"]).sum()],
        kind="bespoke",
    )
    yield case("What is the mean of the natural log of market value?", [np.log(value).mean()], kind="bespoke")


def marriage_cases(marriages: pd.DataFrame) -> Iterator[dict]:
    age, married = marriages["age"], marriages["years_married"]
    yield case("How many people are in each occupation?", marriages["occupation"].value_counts())
    yield case(
        "Average marriage rating by how religious they are",
        marriages.groupby("religious")["marriage_rating"].mean(),
    )
    yield case("How many have been married for at least 13 years?", [(married >= 13).sum()])
    yield case("Lower and upper quartile of years married", married.quantile([0.25, 0.75]))
    yield case("Describe the age column", [age.mean(), age.std(), age.min(), age.max()])
    yield case(
        "Welch t-test of school years between those who had an affair and those who did not",
        [stats.ttest_ind(*samples(marriages, "school_years", "had_affair"), equal_var=False).pvalue],
    )
    yield case(
        "Does the marriage rating vary with occupation? Use Kruskal-Wallis.",
        [stats.kruskal(*samples(marriages, "marriage_rating", "occupation")).statistic],
    )
    yield case(
        "Rank correlation (Spearman) between children and marriage rating",
        [stats.spearmanr(marriages["children"], marriages["marriage_rating"]).statistic],
    )
    yield case(
        "Age at marriage is age minus years married. What is the median age at marriage?",
        [(age - married).median()],
        kind="bespoke",
    )
    yield case(
        "Root mean square of school years",
        [np.sqrt((marriages["school_years"] ** 2).mean())],
        kind="bespoke",
    )


SETS = [
    ("journeys.csv", held_out_tables.journeys, journey_cases),
    ("firms.csv", held_out_tables.firms, firm_cases),
    ("marriages.csv", held_out_tables.marriages, marriage_cases),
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
