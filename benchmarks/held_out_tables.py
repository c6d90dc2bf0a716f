"""The held-out set's three real tables, read from the installed statsmodels. Labels are from its notes."""

import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata, randhie, statecrime


def patients() -> pd.DataFrame:
    # The RAND Health Insurance Experiment, as used by Colin Cameron and Pravin Trivedi (2005); public domain.
    coded = randhie.load_pandas().data
    rated = [coded[flag] == 1 for flag in ("hlthg", "hlthf", "hlthp")]
    answers = {0: "no", 1: "yes"}
    return pd.DataFrame(
        {
            "doctor_visits": coded["mdvis"],
            "health": np.select(rated, ["good", "fair", "poor"], "excellent"),
            "disease_score": coded["disea"].round(1),
            "physical_limitation": coded["physlm"].map(answers),  # A fraction is no answer: left empty.
            "deductible_plan": coded["idp"].map(answers),
            "coinsurance": np.expm1(coded["lncoins"]).round().astype(int),
        }
    )


def economy() -> pd.DataFrame:
    # US quarterly figures of the Federal Reserve Bank of St. Louis and the Bureau of Labor Statistics,
    # compiled by Skipper Seabold; public domain.
    table = macrodata.load_pandas().data
    table["Date"] = pd.to_datetime({"year": table["year"], "month": 3 * table["quarter"] - 2, "day": 1})
    table.loc[0, "infl"] = np.nan  # The first quarter has no earlier price to compare with.
    amounts = {"realgdp": "GDP", "realcons": "Consumption", "realinv": "Investment", "pop": "Population"}
    rates = {"unemp": "Unemployment", "infl": "Inflation", "tbilrate": "InterestRate"}
    return table[["Date", *amounts, *rates]].rename(columns=amounts | rates)


def states() -> pd.DataFrame:
    # The Statistical Abstract of the United States (2009 figures) and the US Census Bureau; public domain.
    crimes = {"violent": "violent crime rate", "murder": "murder rate"}
    rates = {"hs_grad": "graduation rate", "poverty": "poverty rate"}
    names = crimes | rates | {"single": "single parent pct", "urban": "urban pct"}
    table = statecrime.load_pandas().data.rename(index=str.strip)
    table = table.drop("District of Columbia")  # With it, "states" would have two readings.
    return table[list(names)].rename(columns=names).reset_index()
