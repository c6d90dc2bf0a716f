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
from toolkiln.cli.evaluation.questions import load_questions, sampled, table_path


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


def diabetes_cases(patients: pd.DataFrame) -> Iterator[dict]:
    progression, bmi, age = patients["progression"], patients["bmi"], patients["age"]
    weight, sugar = patients["weight_class"], patients["blood_sugar"]
    yield case("What's the median blood pressure?", [patients["blood_pressure"].median()])
    yield case("average progression for each weight class", progression.groupby(weight).mean())
    yield case("How many obese patients are older than 50?", [((weight == "obese") & (age > 50)).sum()])
    yield case("What percent of patients have blood sugar of 100 or more?", [100 * (sugar >= 100).mean()])
    yield case("¿Cuál es la edad media de cada cohort?", age.groupby(patients["cohort"]).mean())
    yield case("Scatter plot of progression against bmi", plot=True)
    yield case(
        "Is weight class independent of cohort? I need the chi-square p-value.",
        [stats.chi2_contingency(pd.crosstab(weight, patients["cohort"])).pvalue],
    )
    yield case(
        "Kruskal-Wallis H for cholesterol across the weight classes",
        [stats.kruskal(*samples(patients, "cholesterol", "weight_class")).statistic],
    )
    fit = stats.linregress(bmi, progression)
    yield case("Regress progression on bmi and give me the slope and intercept", [fit.slope, fit.intercept])
    yield case(
        "Mean blood sugar of the patients whose progression is above the median",
        [sugar[progression > progression.median()].mean()],
        kind="bespoke",
    )


def tumour_cases(tumours: pd.DataFrame) -> Iterator[dict]:
    tumours = tumours.set_index("Sample ID")
    area, radius, texture = tumours["Area"], tumours["Radius"], tumours["Texture"]
    malignant = tumours["Diagnosis"] == "malignant"
    yield case("Count the samples by diagnosis", tumours["Diagnosis"].value_counts())
    yield case("Which 3 samples have the largest area?", texts=area.nlargest(3).index)
    yield case("standard deviation of texture among benign samples", [texture[~malignant].std()])
    yield case("What is the perimeter of sample S207?", [tumours["Perimeter"]["S207"]])
    yield case("Box plot of radius by diagnosis", plot=True)
    yield case(
        "How strongly are concavity and smoothness correlated (Pearson)?",
        [tumours["Concavity"].corr(tumours["Smoothness"])],
    )
    yield case(
        "Welch t-test of smoothness between the diagnoses: what is the p-value?",
        [stats.ttest_ind(*samples(tumours, "Smoothness", "Diagnosis"), equal_var=False).pvalue],
    )
    yield case("90th percentile of area", [area.quantile(0.9)])
    yield case(
        "How many malignant samples have a smaller radius than the largest benign one?",
        [(radius[malignant] < radius[~malignant].max()).sum()],
        kind="bespoke",
    )
    yield case(
        "Ratio of the mean area of malignant samples to that of benign ones",
        [area[malignant].mean() / area[~malignant].mean()],
        kind="bespoke",
    )


def ocean_cases(ocean: pd.DataFrame) -> Iterator[dict]:
    temperature, month, year = ocean["sea temp"], ocean["month"], pd.to_datetime(ocean["date"]).dt.year
    yield case("Which month is the coldest on average?", texts=[temperature.groupby(month).mean().idxmin()])
    yield case("Highest sea temp in 1972", [temperature[year == 1972].max()])
    yield case("When was the lowest temperature recorded?", texts=[ocean["date"][temperature.idxmin()]])
    yield case("How many readings are above 27 degrees?", [(temperature > 27).sum()])
    yield case("mean temperature per year, 2006 to 2010", temperature[year >= 2006].groupby(year).mean())
    yield case("Show me a histogram of the sea temperatures", plot=True)
    yield case(
        "Shapiro-Wilk p-value for the March temperatures",
        [stats.shapiro(temperature[month == "March"]).pvalue],
    )
    yield case(
        "Which year was the warmest on average?",
        texts=[str(temperature.groupby(year).mean().idxmax())],
        kind="bespoke",
    )
    yield case(
        "By how many degrees were the 1990s warmer than the 1950s, on average?",
        [temperature[year // 10 == 199].mean() - temperature[year // 10 == 195].mean()],
        kind="bespoke",
    )
    yield case(
        "What is the highest 12-month moving average of the temperature?",
        [temperature.rolling(12).mean().max()],
        kind="bespoke",
    )


SETS = [
    ("diabetes.csv", held_out_tables.diabetes, diabetes_cases),
    ("tumours.csv", held_out_tables.tumours, tumour_cases),
    ("ocean.csv", held_out_tables.ocean, ocean_cases),
]
# The samples of the public sets that have guided the work, as arguments of `load_questions`.
SPENT = {
    "databench": [{"sample": 40}, {"sample": 60, "seed": 80360}],
    "dabench": [
        {"sample": 5},
        {"level": "easy", "sample": 40},
        {"level": "medium", "sample": 20},
        {"level": "hard", "sample": 20},
    ],
}
SIZES = {"databench": 40, "dabench": 20}
SEED = 2027


def write_public_samples(data: Path, directory: Path) -> None:
    for name, size in SIZES.items():
        path = data / f"{name}.jsonl"
        spent = {question.id for sample in SPENT[name] for question in load_questions(path, **sample)}
        fresh = [question for question in load_questions(path) if question.id not in spent]
        lines = [
            question.model_copy(update={"file": str(table_path(question, data))}).model_dump_json() + "\n"
            for question in sampled(fresh, size, SEED)
        ]
        (directory / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the held-out questions and their tables.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--public", type=Path, help="the folder of the public sets, to sample them too")
    options = parser.parse_args()
    directory = options.directory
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
    if options.public:
        write_public_samples(options.public.resolve(), directory)
    print(f"Wrote {len(lines)} questions on {len(SETS)} tables to {directory}")


if __name__ == "__main__":
    main()
