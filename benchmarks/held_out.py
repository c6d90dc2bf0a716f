"""Write a held-out evaluation set: `python -m benchmarks.held_out DIR`.

DIR gets held_out.jsonl and tables/*.csv. The 30 questions are model-written, and none may go into a prompt,
an example or a rule. Once a failure here has guided a fix, the set is spent: write another in its place.
Every answer is computed here with pandas or scipy, and holds only what its question asks for. Numbers that
depend on a convention, such as the sign of t, are left out.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from scipy import stats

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


def patient_cases(patients: pd.DataFrame) -> Iterator[dict]:
    visits, health, score = patients["doctor_visits"], patients["health"], patients["disease_score"]
    yield case("How many doctor visits were made altogether?", [visits.sum()])
    yield case("mean disease score per health category", score.groupby(health).mean())
    yield case("What percentage of patients had no doctor visits?", [100 * (visits == 0).mean()])
    yield case(
        "Number of patients in poor health with more than 5 doctor visits",
        [((health == "poor") & (visits > 5)).sum()],
    )
    yield case("Wie viele Patienten gibt es pro coinsurance-Stufe?", patients["coinsurance"].value_counts())
    yield case("Pie chart of patients by health", plot=True)
    yield case(
        "I need the chi-square p-value for health vs deductible plan",
        [stats.chi2_contingency(pd.crosstab(health, patients["deductible_plan"])).pvalue],
    )
    yield case(
        "What is the ANOVA F statistic for doctor visits by coinsurance level?",
        [stats.f_oneway(*samples(patients, "doctor_visits", "coinsurance")).statistic],
    )
    yield case(
        "Do disease scores differ with and without a deductible plan? Give the Mann-Whitney p-value.",
        [stats.mannwhitneyu(*samples(patients, "disease_score", "deductible_plan")).pvalue],
    )
    yield case(
        "What fraction of all doctor visits came from patients with a physical limitation?",
        [visits[patients["physical_limitation"] == "yes"].sum() / visits.sum()],
        kind="bespoke",
    )


def economy_cases(economy: pd.DataFrame) -> Iterator[dict]:
    year, jobless = pd.to_datetime(economy["Date"]).dt.year, economy["Unemployment"]
    inflation, interest = economy["Inflation"], economy["InterestRate"]
    yield case("Average unemployment in 1983", [jobless[year == 1983].mean()])
    yield case("On what date was the interest rate highest?", texts=[economy["Date"][interest.idxmax()]])
    yield case("How many quarters had negative inflation?", [(inflation < 0).sum()])
    yield case("average GDP for each year from 2005 on", economy["GDP"][year >= 2005].groupby(year).mean())
    yield case("median inflation when unemployment was above 7", [inflation[jobless > 7].median()])
    yield case("Plot unemployment over time", plot=True)
    yield case("Correlation of inflation with the interest rate", [inflation.corr(interest)])
    yield case(
        "Paired t-test of interest rate against unemployment: what is the p-value?",
        [stats.ttest_rel(interest, jobless).pvalue],
    )
    growth = economy["Population"].iloc[-1] / economy["Population"].iloc[0] - 1
    yield case(
        "By what percent did population grow from the first date to the last?", [100 * growth], kind="bespoke"
    )
    yield case(
        "Biggest rise in unemployment from one quarter to the next, in points",
        [jobless.diff().max()],
        kind="bespoke",
    )


def state_cases(states: pd.DataFrame) -> Iterator[dict]:
    states = states.set_index("state")
    violent, murder, poverty = states["violent crime rate"], states["murder rate"], states["poverty rate"]
    graduation = states["graduation rate"]
    yield case("What's the murder rate in Ohio?", [murder["Ohio"]])
    yield case("Name the 5 states with the highest poverty rate", texts=poverty.nlargest(5).index)
    yield case("Min, max and mean of the graduation rate", graduation.agg(["min", "max", "mean"]))
    yield case(
        "Of the states with urban pct over 75, which has the lowest violent crime rate?",
        texts=[violent[states["urban pct"] > 75].idxmin()],
    )
    fit = stats.linregress(poverty, murder)
    yield case("Slope and R-squared for murder rate regressed on poverty rate", [fit.slope, fit.rvalue**2])
    yield case(
        "What's Spearman's rho for graduation rate and single parent pct?",
        [stats.spearmanr(graduation, states["single parent pct"]).statistic],
    )
    yield case(
        "Is the mean poverty rate different from 13? Give the t-test p-value.",
        [stats.ttest_1samp(poverty, 13).pvalue],
    )
    yield case(
        "How many states have an above-average murder rate?", [(murder > murder.mean()).sum()], kind="bespoke"
    )
    yield case(
        "How much higher is the violent crime rate in Texas than in Vermont? Give the difference.",
        [violent["Texas"] - violent["Vermont"]],
        kind="bespoke",
    )
    yield case(
        "Average poverty rate of the states whose name starts with 'New'",
        [poverty[states.index.str.startswith("New")].mean()],
        kind="bespoke",
    )


SETS = [
    ("patients.csv", held_out_tables.patients, patient_cases),
    ("economy.csv", held_out_tables.economy, economy_cases),
    ("states.csv", held_out_tables.states, state_cases),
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
