"""The held-out set's three real tables, read from the installed scikit-learn and statsmodels."""

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from statsmodels.datasets import elnino


def diabetes() -> pd.DataFrame:
    # Bradley Efron, Trevor Hastie, Iain Johnstone and Robert Tibshirani, "Least Angle Regression" (2004).
    coded = load_diabetes(as_frame=True, scaled=False).frame
    names = {"bp": "blood_pressure", "s1": "cholesterol", "s6": "blood_sugar", "target": "progression"}
    table = coded[["age", "bmi", *names]].rename(columns=names).astype({"age": int, "progression": int})
    table.insert(
        1, "cohort", coded["sex"].map({1: "A", 2: "B"})
    )  # The source does not say which sex is which.
    limits = [0, 25, 30, float("inf")]
    table["weight_class"] = pd.cut(
        table["bmi"], limits, right=False, labels=["normal", "overweight", "obese"]
    )
    return table


def tumours() -> pd.DataFrame:
    # Breast Cancer Wisconsin (Diagnostic): William Wolberg, Nick Street and Olvi Mangasarian; CC BY 4.0.
    data = load_breast_cancer(as_frame=True)
    measures = ("radius", "texture", "perimeter", "area", "smoothness", "concavity")
    table = data.frame[[f"mean {name}" for name in measures]].set_axis(map(str.title, measures), axis=1)
    table.insert(0, "Diagnosis", data.target_names[data.target])
    table.insert(0, "Sample ID", [f"S{number:03}" for number in range(1, len(table) + 1)])
    return table


def ocean() -> pd.DataFrame:
    # Monthly sea surface temperatures of the region Niño 1+2, from NOAA; public domain.
    table = elnino.load_pandas().data.melt("YEAR", var_name="month", value_name="sea temp")
    days = table["YEAR"].astype(int).astype(str) + table["month"]
    table["date"] = pd.to_datetime(days, format="%Y%b")
    table["month"] = table["date"].dt.month_name()
    return table.sort_values("date")[["date", "month", "sea temp"]]
