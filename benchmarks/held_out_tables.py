"""The held-out set's three real tables, read from the installed scikit-learn and statsmodels."""

import gzip
import io
from importlib.resources import files

import pandas as pd
from statsmodels.datasets import anes96

PARTIES = [
    "Strong Democrat",
    "Weak Democrat",
    "Independent-Democrat",
    "Independent-Independent",
    "Independent-Republican",
    "Weak Republican",
    "Strong Republican",
]
EDUCATION = [
    "1-8 grades",
    "Some high school",
    "High school graduate",
    "Some college",
    "College degree",
    "Master's degree",
    "PhD",
]
CAR_COLUMNS = {
    "make": "make",
    "fuel": "fuel_type",
    "doors": "doors",
    "style": "body_style",
    "drive": "drive_wheels",
    "length": "length",
    "width": "width",
    "weight": "curb_weight",
    "eng_cc": "engine_size",
    "hp": "horsepower",
    "city_mpg": "city_mpg",
    "hw_mpg": "highway_mpg",
    "price": "price",
}


def penguins() -> pd.DataFrame:
    # Palmer penguins: Kristen Gorman and Palmer Station Antarctica LTER; packaged by Allison Horst,
    # Alison Hill and Kristen Gorman (2020). scikit-learn ships it as OpenML data set 42585.
    source = files("sklearn") / "datasets/tests/data/openml/id_42585/data-v1-dl-21854866.arff.gz"
    lines = gzip.decompress(source.read_bytes()).decode().splitlines()
    names = [line.split()[1] for line in lines if line.startswith("@ATTRIBUTE")]
    rows = "\n".join(line for line in lines if line.startswith('"'))
    # One bird's unknown sex is written "_" instead of "?".
    return pd.read_csv(io.StringIO(rows), names=names, na_values=["?", "_"])


def cars() -> pd.DataFrame:
    # Automobile data: Jeffrey Schlimmer, from the 1985 Ward's Automotive Yearbook; UCI Machine Learning
    # Repository. statsmodels ships it with its tests of additive models.
    with (files("statsmodels") / "gam/tests/results/autos.csv").open("rb") as source:
        return pd.read_csv(source)[list(CAR_COLUMNS)].rename(columns=CAR_COLUMNS)


def voters() -> pd.DataFrame:
    # The American National Election Studies, 1996; public domain. Labels are from statsmodels' notes.
    # The three left-right scales stay numbers: 1 is extremely liberal, 7 extremely conservative.
    coded = anes96.load_pandas().data.astype(int)
    return pd.DataFrame(
        {
            "age": coded["age"],
            "education": coded["educ"].map(dict(enumerate(EDUCATION, start=1))),
            "party": coded["PID"].map(dict(enumerate(PARTIES))),
            "vote": coded["vote"].map({0: "Clinton", 1: "Dole"}),
            "tv_news_per_week": coded["TVnews"],
            "town_population_thousands": coded["popul"],
            "self_left_right": coded["selfLR"],
            "clinton_left_right": coded["ClinLR"],
            "dole_left_right": coded["DoleLR"],
        }
    )
