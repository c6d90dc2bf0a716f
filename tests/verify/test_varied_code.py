"""The checks against the many ways there are to write right code, and wrong code that looks like it."""

import pytest

pytestmark = pytest.mark.slow

SWALLOWED = "no swallowed exceptions"
NORTH = "df[df.region == 'north']"

RIGHT_ON_PEOPLE = [
    ("What is the ratio of median charges to median age?", "return df.charges.median() / df.age.median()"),
    ("How many have an age of over four decades?", "return (df.age > 40).sum()"),
    ("Is bmi normally distributed?", "return {'not_normal': stats.shapiro(df.bmi).pvalue < 0.05}"),
    ("Was ist das durchschnittliche Alter?", "return df.age.mean()"),
    ("Anzahl nach Gebiet und Raucher", "return df.groupby(['region', 'smoker']).size()"),
    ("Wie viele haben einen bmi über 25,5?", "return (df.bmi > 25.5).sum()"),
    ("Wie viele zahlen mehr als 5.000?", "return (df.charges > 5000).sum()"),
    ("Edad media fuera de north", "return df[df.region != 'north'].age.mean()"),
    ("总体平均年龄是多少?", "return df.age.mean()"),
    ("Do a count of the rows", "return len(df)"),
    ("Are there any smokers, and how many?", "return (df.smoker == 'yes').sum()"),
    ("Name the region with the highest mean bmi", "return df.groupby('region').bmi.mean().idxmax()"),
    (
        "Which region has the highest mean bmi?",
        "return df.groupby('region').bmi.mean().nlargest(1).to_dict()",
    ),
    ("Show the name and region of the 3 with the highest age", "return df.nlargest(3, 'age')"),
    ("Mean bmi by region", "return df.groupby('region').mean(numeric_only=True)"),
    ("Total charges paid by smokers", "return df[df.smoker == 'yes'].charges.sum()"),
    ("Mean age in the north and south combined", "return df[df.region.isin(['north', 'south'])].age.mean()"),
    ("Mean age outside the north", "return df[df.region != 'north'].age.mean()"),
    ("Mean age of non-smokers", "return df[df.smoker == 'no'].age.mean()"),
    ("Mean age of smokers", "return df[df.smoker != 'no'].age.mean()"),
    ("What percentage of the total are smokers?", "return (df.smoker == 'yes').mean() * 100"),
    ("Mean bmi where age is over 40", "limit = 40\nreturn df.query('age > @limit').bmi.mean()"),
    ("Mean bmi where age is between 30 and 50", "return df.query('age.between(30, 50)').bmi.mean()"),
    ("Mean bmi where age is over 40", "return df[~df.age.le(40)].bmi.mean()"),
    ("Mean bmi, filtering out age over 60", "return df[df.age <= 60].bmi.mean()"),
    (
        "Mean bmi for age over 40 and the rest",
        "return df.groupby(np.where(df.age <= 40, 'a', 'b')).bmi.mean()",
    ),
    ("The 2nd highest age", "return df.age.sort_values(ascending=False).iloc[1]"),
    ("The 3 highest charges", "return df.charges.sort_values().tail(3)"),
    (
        "Mean age in the top 10% of charges",
        "return df[df.charges >= np.percentile(df.charges, 90)].age.mean()",
    ),
    ("Give 1) the mean age, 2) the median bmi", "return {'a': df.age.mean(), 'b': df.bmi.median()}"),
    ("95% confidence interval of mean age", "m, e = df.age.mean(), 1.96 * df.age.sem()\nreturn m - e, m + e"),
    ("Draw a random sample of 3 rows", "return df.sample(3, random_state=0)"),
    ("Mean bmi weighted by age", "return df.bmi @ df.age / df.age.sum()"),
    ("Harmonic mean of bmi", "return len(df) / (1 / df.bmi).sum()"),
    ("Count the distinct regions", "return len({region for region in df.region})"),
    ("How much do charges rise on average with age?", "return np.polyfit(df.age, df.charges, 1)[0]"),
    ("How much variance in charges does age explain?", "return smf.ols('charges ~ age', df).fit().rsquared"),
    (
        "Predict charges from age and bmi",
        "from sklearn.linear_model import LinearRegression\n"
        "x = df.select_dtypes('number').drop(columns='charges')\n"
        "model = LinearRegression()\n_ = model.fit(x, df.charges)\nreturn model.coef_",
    ),
    ("Count outliers in bmi", "z = stats.zscore(df.bmi)\nreturn {'count': (z > 1.2).sum(), 'limit': 1.2}"),
    ("Count each name matching ^A.*", "return df['name'].str.contains('^A.*').sum()"),
    ("Mean bmi by region. Return it as mean_bmi", "return {'mean_bmi': df.groupby('region').bmi.mean()}"),
    ("Histogram of bmi", "fig, ax = plt.subplots()\nbars = ax.hist(df.bmi)\nax.set(title='bmi')\nplt.show()"),
    ("Median age", "ages = sorted(df.age)\nn = len(ages)\nreturn (ages[n // 2] + ages[(n - 1) // 2]) / 2"),
    (
        "Mean age in the north",
        f"rows = df\nrows = {NORTH}\nout = {{}}\nout['m'] = rows.age.mean()\nreturn out",
    ),
    ("Mean age in the north", "df.query('region == \"north\"', inplace=True)\nreturn df.age.mean()"),
    ("Is any age over " + "9" * 400 + "?", "return (df.age > 1e999).any()"),
    ("Number of distinct regions", "return round(df.region.nunique(), 3)"),
    (
        "Mean age of tobacco users in the north",
        "return df[(df.region == 'north') & (df.smoker == 'yes')].age.mean()",
    ),
]
RIGHT_ON_ORDERS = [
    ("Mean channel revenue (total)", "return df.total.mean()"),
    ("How many orders are there?", "return len(df)"),
    ("Average total by group", "return df.groupby('group').total.mean()"),
    ("Mean value by group", "return df.groupby('group')['value'].agg(['mean', 'count'])"),
    ("Mean value of the count", "return df['count'].mean()"),
    ("Total number of rows by channel", "return df.channel.value_counts()"),
    ("Order the channels by mean value", "return df.groupby('channel').value.mean().sort_values()"),
    ("Highest value for terminal", "return df[df.channel == 'terminal'].value.sort_values().iloc[-1]"),
    ("Mean value for males", "return df[df.sex != 'female'].value.mean()"),
    (
        "Mean value for web or in March",
        "return df[(df.channel == 'web') | (df.date.dt.month == 3)].value.mean()",
    ),
    (
        "Mean value by channel at weekends",
        "return df[df.date.dt.dayofweek >= 5].groupby('channel').value.mean()",
    ),
    ("Mean value after 2023-12-31", "return df[df.date >= '2024-01-01'].value.mean()"),
    ("Rows in the last 2 years", "return df[df.date > df.date.max() - pd.Timedelta(days=730)]"),
    ("How many came from social media or web?", "return df.channel.isin(['web']).sum()"),
    ("Average total price, as value times count", "return (df.value * df['count']).mean()"),
    ("Total orders by channel", "return df.groupby('channel').order.count()"),
]
RIGHT_ON_ORDERS += [
    ("Revenue means total less value. Sum it.", "return (df.total - df.value).sum()"),
    (
        "Median survival time; count is the time",
        "status = df.member == 'yes'\nreturn df['count'][status].median()",
    ),
    ("How many came by post?", "return (df.channel == 'post').sum()"),
    ("How many names have 30 letters?", "return (df['name'].str.len() == 30).sum()"),
    ("How many names are just a number?", "return pd.to_numeric(df['name'], errors='coerce').notna().sum()"),
    ("Count members", "return ((df.member == 'yes') | (df.member == 'Yes')).sum()"),
    ("Count by sex", "out = {}\ndf.sex.map(lambda s: out.update({s: out.get(s, 0) + 1}))\nreturn out"),
    ("Slope", "try:\n    return np.polyfit(df.value, df.total, 1)[0]\nexcept Exception:\n    return np.nan"),
    (
        "Mean value",
        "try:\n    return df.channel.astype(float).mean()\nexcept ValueError:\n    return df.value.mean()",
    ),
]
WRONG_ON_PEOPLE = [
    ("Mean age", "try:\n    m = df.age.mean() + df.x\nfinally:\n    return len(df)", SWALLOWED),
    (
        "Mean age",
        "def mean():\n    try:\n        return df.name.mean()\n    except TypeError:\n        return 0\n"
        "return mean() * df.age.mean()",
        SWALLOWED,
    ),
    ("Mean age", "try:\n    return df.years.mean()\nexcept Exception:\n    return df.bmi.mean()", SWALLOWED),
    (
        "Mean age",
        "try:\n    df = df[df.age > 0]\nexcept Exception:\n    pass\nreturn df.age.mean()",
        SWALLOWED,
    ),
    ("Who is oldest?", "df.age.max()\nreturn 'Lou'", "result comes from the table"),
]


def failed_checks(kiln, question, table, body):
    code = "def run(df):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    reply = kiln.generate(question, table, code=code)
    return {check.name: check.detail for check in reply.checks if not check.passed}


def on(table, cases):
    return [pytest.param(table, *case, id=f"{case[0][:40]}-{place}") for place, case in enumerate(cases)]


@pytest.mark.parametrize(
    ("table", "question", "body"), on("people", RIGHT_ON_PEOPLE) + on("orders", RIGHT_ON_ORDERS)
)
def test_right_code_passes(kiln, request, table, question, body):
    assert failed_checks(kiln, question, request.getfixturevalue(table), body) == {}


@pytest.mark.parametrize(("table", "question", "body", "check"), on("people", WRONG_ON_PEOPLE))
def test_wrong_code_is_caught(kiln, request, table, question, body, check):
    assert check in failed_checks(kiln, question, request.getfixturevalue(table), body)
