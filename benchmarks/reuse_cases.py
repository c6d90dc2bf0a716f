"""Questions for measuring reuse. A model wrote and labelled all of them.

Each case has a question and the code that answers it. `near_misses` ask something else, and must never be
reused. `changed` maps a question with other values to code, written separately, that gives its answer.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


def members() -> pd.DataFrame:
    random, rows = np.random.default_rng(7), 90
    return pd.DataFrame(
        {
            "name": [f"Member{number:02}" for number in range(rows)],
            "age": random.integers(16, 80, rows),
            "bmi": random.normal(27, 4, rows).round(2),
            "charges": random.gamma(2, 3000, rows).round(2),
            "balance": random.normal(0, 20, rows).round(2),
            "children": random.integers(0, 5, rows),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "plan": random.choice(["basic", "plus", "gold"], rows),
            "smoker": random.choice(["yes", "no"], rows),
            "grade": random.choice(["X", "x", "Y"], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1400, rows), unit="D"),
        }
    )


@dataclass(frozen=True)
class Case:
    question: str
    body: str
    near_misses: list[str]
    changed: dict[str, str] = field(default_factory=dict)
    paraphrases: list[str] = field(default_factory=list)

    @property
    def repeats(self) -> list[str]:
        spaced = "  " + self.question.rstrip("?.？").replace(" ", "  ") + " !"
        return [self.question, spaced, self.question[0].swapcase() + self.question[1:]]


def source(body: str) -> str:
    return "def run(df):\n" + "".join(f"    {line}\n" for line in body.splitlines())


CASES = [
    Case(
        "What is the mean age?",
        'return {"mean_age": df["age"].mean()}',
        [
            "What is the median age?", "What is the maximum age?", "What is the total age?",
            "What is the mean age of smokers?", "What is the mean age by region?", "What is the mean region?",
            "What is the geometric mean age?", "What is the mean age in months?", "What is the mean height?",
            "What is the mean age, rounded?", "What is the mean age²?", "What is the mean age and bmi?",
            "What is the mean age in south?", "Plot the mean age", "Is the mean age 40?",
             "What does age mean?",
        ],
        {"What is the mean bmi?": "df.bmi.mean()", "what is the mean Charges": "df.charges.mean()",
         "Calculate the average balance.": "df.balance.mean()"},
        ["What's the average age?", "Calculate the mean of age.", "Average age, please",
         "Can you tell me the average of the age column?", "How old are they on average?"],
    ),
    Case(
        "What is the mean bmi where age is over 40?",
        'return df[df["age"] > 40]["bmi"].mean()',
        [
            "What is the mean bmi where age is under 40?", "What is the mean bmi where age is not over 40?",
            "What is the mean bmi where age is at least 40?", "What is the mean bmi where age is 40?",
            "What is the mean bmi where age is 40 or over?", "What is the mean bmi where age >= 40?",
            "What is the mean bmi where age is over 40%?", "What is the mean bmi where age is over 40k?",
            "What is the mean bmi where age is over 40 and under 60?",
             "Where age is over 40, what is the max bmi?",
            "What is the mean bmi where age isn't over 40?",
             "What is the mean bmi where age is over average?",
            "What is the mean bmi where age is over children?", "What is the mean bmi unless age is over 40?",
        ],
        {"What is the mean bmi where age is over 55?": "df[df.age > 55].bmi.mean()",
         "What is the mean bmi where age is over 40.5?": "df[df.age > 40.5].bmi.mean()",
         "What is the mean age where bmi is over 30?": "df[df.bmi > 30].age.mean()",
         "What is the mean bmi where balance is over -5?": "df[df.balance > -5].bmi.mean()",
         "What is the mean bmi where charges is over 5,000?": "df[df.charges > 5000].bmi.mean()"},
        ["Average bmi where age > 40", "Find the mean bmi with age greater than 40",
         "For anyone whose age is above 40, what is the mean bmi?"],
    ),
    Case(
        "What is the mean age of members over 40?",
        'return df[df["age"] > 40]["age"].mean()',
        ["What is the mean bmi of members over 40?", "What is the mean age of members under 40?",
         "What is the mean age of non-members over 40?"],
        {"What is the mean age of members over 60?": "df[df.age > 60].age.mean()"},
        ["What is the average age of members over 40?"],
    ),
    Case(
        "What is the mean age of adults?",
        'return df[df["age"] >= 18]["age"].mean()',
        ["What is the mean bmi of adults?", "What is the mean age of minors?"],
        paraphrases=["Give me the average age of adults"],
    ),
    Case(
        "What is the age of the oldest member?",
        'return df["age"].max()',
        ["What is the bmi of the oldest member?", "What is the age of the youngest member?",
         "What is the name of the oldest member?", "What is the age of the second oldest member?"],
    ),
    Case(
        "Show the top 5 by charges",
        'return df.nlargest(5, "charges")["name"].tolist()',
        ["Show the bottom 5 by charges", "Show the top 5% by charges", "Show the top 2.5 by charges",
         "Show the top -5 by charges", "Show the top 0 by charges", "Show the top 5 by region",
         "Show all but the top 5 by charges", "Show the top 5th by charges",
          "Show the top 5 by charges per region"],
        {"Show the top 3 by charges": 'df.nlargest(3, "charges")["name"].tolist()',
         "Show the top ten by bmi": 'df.nlargest(10, "bmi")["name"].tolist()'},
        ["Please give me the top 5 by charges"],
    ),
    Case(
        "What are the total charges in the south?",
        'return df.query("region == \'south\'")["charges"].sum()',
        ["What are the total charges outside the south?", "What are the total charges not in the south?",
         "What are the total charges in the southwest?", "What are the total charges in the gold?",
         "What are the mean charges in the south?", "What are the total charges in the south and east?",
         "What are the total charges in the 'South'?", "What share of the total charges is in the south?"],
        {"What are the total charges in the North?": 'df[df.region == "north"].charges.sum()',
         "What are the total children in the east?": 'df[df.region == "east"].children.sum()'},
        ["Sum of charges for south", "In the south, what are the total charges?"],
    ),
    Case(
        "What is the mean charges by region?",
        'return df.groupby("region")["charges"].mean().tolist()',
        ["What is the mean region by charges?", "What is the median charges by region?",
         "What is the mean charges by region and plan?", "What is the mean charges per children?",
         "Which region has the highest mean charges?", "What is the mean charges by region, sorted?",
         "What is the mean charges by bmi?"],
        {"What is the mean bmi by plan?": 'df.groupby("plan").bmi.mean().tolist()',
         "What is the mean charges by children?": 'df.groupby("children").charges.mean().tolist()'},
        ["Average charges for each region", "For each region, what is the average charges?",
         "Mean charges per region"],
    ),
    Case(
        "Which region has the highest mean charges?",
        'return df.groupby("region")["charges"].mean().idxmax()',
        ["Which region has the lowest mean charges?", "Which region has the highest total charges?",
         "Which region has the highest charges?", "Which region has the second highest mean charges?",
         "Which regions have the highest mean charges?"],
        {"Which plan has the highest mean bmi?": 'df.groupby("plan").bmi.mean().idxmax()'},
        ["What region has the largest average charges?"],
    ),
    Case(
        "What is the 90th percentile of bmi?",
        'return df["bmi"].quantile(0.9)',
        ["What is the 75th percentile of bmi?", "What is the 9th percentile of bmi?",
         "What is the 90th value of bmi?"],
        {"What is the 90th percentile of age?": "df.age.quantile(0.9)"},
        ["Find the 90th percentile of bmi"],
    ),
    Case(
        "How many rows have balance below -5?",
        'return int((df["balance"] < -5).sum())',
        ["How many rows have balance above -5?", "How many rows have no balance below -5?",
         "What fraction of rows have balance below -5?", "How many rows have balance <= -5?",
         "How many regions have balance below -5?", "How many rows have balance below ±5?",
         "Do any rows have balance below -5?"],
        {"How many rows have balance below 5?": "int((df.balance < 5).sum())",
         "How many rows have balance below -.5?": "int((df.balance < -0.5).sum())",
         "How many rows have bmi below 25?": "int((df.bmi < 25).sum())"},
        ["Count the records where balance is less than -5", "Number of rows with balance < -5"],
    ),
    Case(
        "What is the mean bmi where children is over 2, to 2 decimals?",
        'return round(df[df["children"] > 2]["bmi"].mean(), 2)',
        ["What is the mean bmi where children is over 2, to 2 significant figures?"],
        {"What is the mean bmi where children is over 3, to 2 decimals?":
             "round(df[df.children > 3].bmi.mean(), 2)",
         "What is the mean bmi where children is over 2, to 4 decimals?":
             "round(df[df.children > 2].bmi.mean(), 4)"},
    ),
    Case(
        "List the first 3 names by grade",
        'return df.sort_values("grade")["name"].head(3).tolist()',
        ["List the first 3 names for each grade", "List the first 3 names per grade"],
    ),
    Case(
        "What is the total number of children?",
        'return int(df["children"].sum())',
        ["What is the count of children?", "What is the mean number of children?"],
    ),
    Case(
        "What is the bmi at rank 2 from the top?",
        'return df["bmi"].nlargest(2).iloc[1]',
        ["What is the bmi at rank 3 from the top?", "What is the bmi at rank 2 from the bottom?"],
    ),
    Case(
        "What is the mean age of the older half?",
        'older = df["age"] > df["age"].median()\nreturn df[older]["age"].mean()',
        ["What is the mean bmi of the older half?", "What is the mean age of the younger half?"],
    ),
    Case(
        "What is the top 1 region among parents of an only child?",
        'return df[df["children"] == 1]["region"].value_counts().idxmax()',
        ["What is the top 2 region among parents of an only child?"],
    ),
    Case(
        "How many members have 2 or more children?",
        'return int((df["children"] > 1).sum())',
        ["How many members have 3 or more children?", "How many members have 2 or fewer children?",
         "How many members have 2 children?"],
    ),
    Case(
        "What is the ratio of total charges to total children?",
        'return df["charges"].sum() / df["children"].sum()',
        ["What is the ratio of mean charges to total children?",
         "What is the difference of total charges to total children?"],
        {"What is the ratio of total children to total charges?": "df.children.sum() / df.charges.sum()"},
        ["Compute the ratio of the sum of charges to the sum of children"],
    ),
    Case(
        "How much higher is mean bmi when smoker is yes?",
        'means = df.groupby("smoker")["bmi"].mean()\nreturn means["yes"] - means["no"]',
        ["How much higher is mean bmi when smoker is no?", "How much lower is mean bmi when smoker is yes?",
         "How much higher is mean bmi when plan is gold?"],
    ),
    Case(
        "How many rows have grade X?",
        'return int((df["grade"] == "X").sum())',
        ["How many rows lack grade X?", "How many rows have grade Z?", "How many rows have grade X+?"],
        {"How many rows have grade x?": 'int((df.grade == "x").sum())',
         "How many rows have grade Y?": 'int((df.grade == "Y").sum())',
         "How many rows have plan gold?": 'int((df.plan == "gold").sum())'},
    ),
    Case(
        "How many names contain 'Member0'?",
        'return int(df["name"].str.contains("Member0").sum())',
        ["How many names contain 'member0'?", "How many names start with 'Member0'?",
         "How many names contain 'Member.'?", "How many names do not contain 'Member0'?"],
        paraphrases=["Please tell me how many names contain 'Member0'"],
    ),
    Case(
        "How many members have age over 65?",
        'return {"seniors": int((df["age"] > 65).sum())}',
        ["How many members have age over 18?", "How many members have bmi over 65?"],
    ),
    Case(
        "How many joined after 2022-01-01?",
        'return int((df["joined"] > "2022-01-01").sum())',
        ["How many joined before 2022-01-01?", "How many joined on 2022-01-01?",
         "How many joined after 2022?",
         "How many joined after 2022-13-01?", "How many joined since 2022-01-01?"],
        {"How many joined after 2021-06-30?": 'int((df.joined > "2021-06-30").sum())'},
    ),
    Case(
        "What is the slope of bmi on age?",
        'import statsmodels.formula.api as smf\nreturn smf.ols("bmi ~ age", df).fit().params["age"]',
        ["What is the slope of age on bmi?", "What is the slope of bmi on children?",
         "What is the intercept of bmi on age?"],
    ),
    Case(
        "What is the correlation between age and bmi?",
        'return df[["age", "bmi"]].corr().iloc[0, 1]',
        ["What is the Spearman correlation between age and bmi?",
         "What is the covariance between age and bmi?",
         "What is the correlation between age and region?", "What is the correlation between age and age?"],
        {"What is the correlation between charges and bmi?": "df.charges.corr(df.bmi)"},
        ["Find the correlation of age with bmi", "How correlated are age and bmi?"],
    ),
    Case(
        "What percentage of south are gold?",
        'return (df[df["region"] == "south"]["plan"] == "gold").mean() * 100',
        ["What percentage of gold are south?", "What percentage are south gold?",
         "What percentage of south are not gold?"],
        {"What percentage of west are basic?": '(df[df.region == "west"].plan == "basic").mean() * 100'},
        ["What percent of south are gold?"],
    ),
    Case(
        "¿Cuál es la media de bmi con age mayor que 40?",
        'return df[df["age"] > 40]["bmi"].mean()',
        ["¿Cuál es la mediana de bmi con age mayor que 40?", "¿Cuál es la media de bmi con age menor que 40?",
         "¿Cuál es la media de bmi sin age mayor que 40?",
          "¿Cuál es la media de bmi con age mayor que 1.500?"],
        {"¿Cuál es la media de charges con age mayor que 50?": "df[df.age > 50].charges.mean()"},
        ["¿Cuál es el promedio de bmi con age mayor que 40?"],
    ),
    Case(
        "age大于40的bmi平均值是多少？",
        'return df[df["age"] > 40]["bmi"].mean()',
        ["age小于40的bmi平均值是多少？", "age不大于40的bmi平均值是多少？", "age大于40的bmi中位数是多少？",
         "age大于40万的bmi平均值是多少？"],
        {"balance大于-3的bmi平均值是多少？": "df[df.balance > -3].bmi.mean()"},
    ),
    Case(
        "Wie hoch ist age beim ältesten Mitglied?",
        'return df["age"].max()',
        ["Wie hoch ist bmi beim ältesten Mitglied?", "Wie hoch ist age beim jüngsten Mitglied?"],
    ),
]  # fmt: skip
