"""The held-out set's three real tables, read from the installed statsmodels. Labels are from its notes."""

import pandas as pd
from statsmodels.datasets import fair, grunfeld, modechoice

OCCUPATIONS = ["student", "manual", "white-collar", "skilled", "managerial", "professional"]


def _labelled(codes: pd.Series, labels: list[str], first: int = 1) -> pd.Series:
    return codes.map(dict(enumerate(labels, start=first)))


def journeys() -> pd.DataFrame:
    # Travel mode choice: William Greene and David Hensher (1997); public domain.
    coded = modechoice.load_pandas().data.astype(int)
    mode = _labelled(coded["mode"], ["air", "train", "bus", "car"])
    return pd.DataFrame(
        {
            "Traveller": coded["individual"],
            "Transport": mode,
            "Chosen": _labelled(coded["choice"], ["no", "yes"], first=0),
            "WaitMinutes": coded["ttme"].where(mode != "car"),  # A car has no terminal to wait in.
            "TicketCost": coded["invc"],
            "TravelMinutes": coded["invt"],
            "HouseholdIncome": coded["hinc"] * 1000,
            "PartySize": coded["psize"],
        }
    )


def firms() -> pd.DataFrame:
    # Yehuda Grunfeld's investment data, as recreated by Christian Kleiber and Achim Zeileis; public domain.
    table = grunfeld.load_pandas().data.astype({"year": int})
    names = {"invest": "investment", "value": "market value", "capital": "capital stock"}
    return table[["firm", "year", *names]].rename(columns=names)


def marriages() -> pd.DataFrame:
    # Ray Fair, "A Theory of Extramarital Affairs", Journal of Political Economy (1978).
    coded = fair.load_pandas().data
    return pd.DataFrame(
        {
            "age": coded["age"],
            "years_married": coded["yrs_married"],
            "children": coded["children"],
            "school_years": coded["educ"].astype(int),
            "occupation": _labelled(coded["occupation"], OCCUPATIONS),
            "religious": _labelled(coded["religious"], ["not", "mildly", "fairly", "strongly"]),
            "marriage_rating": coded["rate_marriage"].astype(int),
            "had_affair": (coded["affairs"] > 0).astype(int),
        }
    )
