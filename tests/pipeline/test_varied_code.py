"""The checks against the many ways there are to write right code, and wrong code that looks like it."""

import pytest

pytestmark = pytest.mark.slow

COLUMNS, VALUES, NUMBERS = (f"uses the {things} named" for things in ("columns", "values", "numbers"))
METHOD = "calculates what was asked"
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
WRONG_ON_PEOPLE = [
    ("Is anyone in the north?", "return df.region == 'north'", METHOD),
    ("How many people have a perfect bmi?", "return df.bmi.max()", METHOD),
    ("What is the median charges-to-age ratio?", "return df.charges.median() / df.age.median()", METHOD),
    ("Is bmi normally distributed?", "return {'is_normal': stats.shapiro(df.bmi).pvalue < 0.05}", METHOD),
    ("Test bmi for normality", "p = stats.shapiro(df.bmi)[1]\nreturn 'normal' if p < 0.05 else 'no'", METHOD),
    ("Mean bmi in the north", f"{NORTH}\nreturn df.bmi.mean()", VALUES),
    ("Mean bmi in the north", "df.query('region == \"north\"')\nreturn df.bmi.mean()", VALUES),
    ("Mean bmi in the north", f"rows = {NORTH}\nprint(rows)\nreturn df.bmi.mean()", VALUES),
    ("Mean bmi in the north", f"rows = {NORTH}\nn = len(rows)\nreturn df.bmi.mean()", VALUES),
    ("Mean bmi in the north", f"rows = {NORTH}\nrows = df.bmi\nreturn rows.mean()", VALUES),
    ("Mean bmi in the north", f"def pick():\n    return {NORTH}\nreturn df.bmi.mean()", VALUES),
    ("Mean bmi in the north", "return f'Mean in the north: {df.bmi.mean()}'", VALUES),
    ("Histogram of bmi in the north", f"rows = {NORTH}\nreturn kit.histogram(df, 'bmi')", VALUES),
    ("Mean bmi", "answer = {'bmi': df.age.mean()}\nreturn answer", COLUMNS),
    ("Mean bmi", "return pd.DataFrame({'bmi': [df.age.mean()]})", COLUMNS),
    ("Show the top 3 by charges", "return df.nlargest(3, 'age')", COLUMNS),
    ("Median bmi by region", "return df.groupby('region').agg(median=('bmi', 'mean'))", METHOD),
    ("Median bmi by region", "return df.groupby('region').bmi.mean().reset_index(name='median')", METHOD),
    ("Median bmi", "out = {}\nfor c in ['bmi']:\n    out[c] = df[c].mean()\nreturn out", METHOD),
    ("Squared Spearman correlation of age and bmi", "return df.age.corr(df.bmi) ** 2", METHOD),
    ("Total charges by region", "return df.groupby('region').charges.count()", METHOD),
    ("Mean bmi where age is over 40", "return df[df.age > 41].bmi.mean()", METHOD),
    ("Mean bmi where age is at least 40", "return df.query('age > 40').bmi.mean()", METHOD),
    ("Mean bmi where age is at least 40", "return df[df.age.gt(40)].bmi.mean()", METHOD),
    ("Mean bmi where age is over 40", "limit = 40\nreturn df[df.age < limit].bmi.mean()", METHOD),
    ("Count age over 40", "if df.empty:\n    return 0\nreturn (df.age < 40).sum()", METHOD),
    ("Mean bmi in the north", "return df[df.region != 'north'].bmi.mean()", METHOD),
    ("Mean bmi of those not in the north", f"return {NORTH}.bmi.mean()", METHOD),
    ("Mean bmi of smokers", "return df[df.smoker == 'no'].bmi.mean()", METHOD),
    ("Mean bmi of non-smokers", "return df[df.smoker == 'yes'].bmi.mean()", METHOD),
    ("The 3 highest charges", "return df.sort_values('charges').head(3)", METHOD),
    ("What fraction are smokers?", "return (df.smoker == 'yes').mean() * 100", METHOD),
    ("Standard deviation of bmi", "return df.bmi.std(ddof=0)", METHOD),
    ("Mean age by nationality", "return df.age.mean()", METHOD),
    (
        "Mean age",
        "try:\n    m = df.age.mean() + df.x\nfinally:\n    return len(df)",
        "no swallowed exceptions",
    ),
    (
        "Mean age",
        "def mean():\n    try:\n        return df.name.mean()\n    except TypeError:\n        return 0\n"
        "return mean() * df.age.mean()",
        "no swallowed exceptions",
    ),
    ("Highest bmi by region", "return df.groupby('region').bmi.mean()", METHOD),
    ("Total age by region", "return df.groupby('region').age.count()", METHOD),
    ("How many are in the north?", "return len(df.region == 'north')", METHOD),
    ("How many are in the north?", "return df.region == 'north'", METHOD),
    ("Mean age", "return df.head().age.mean()", METHOD),
    ("Correlation of age and bmi", "df['age'] = df['bmi']\nreturn df['age'].corr(df['bmi'])", METHOD),
    ("Mean age in the north", "return df[(df.region == 'north') & (df.smoker == 'no')].age.mean()", METHOD),
    ("Median bmi by region", "return kit.bar_chart(df, 'region', 'bmi')", METHOD),
    ("Total charges by region", "return kit.bar_chart(df, 'region', 'charges')", METHOD),
]
WRONG_ON_ORDERS = [
    ("Mean value by group", "return df.groupby('group').total.mean()", COLUMNS),
    ("Mean value by group", "return df.groupby('channel').value.mean()", COLUMNS),
    ("Sum of total by channel", "return df.groupby('channel').total.mean()", METHOD),
    ("Mean value for males", "return df[df.sex == 'female'].value.mean()", VALUES),
    ("Mean value for web", "return df[df.channel == 'webinar'].value.mean()", VALUES),
    ("Mean value after 2024-03-01", "return df.value.mean()", NUMBERS),
    ("Mean value in March", "return df.value.mean()", NUMBERS),
    ("Mean value by month", "return df.value.mean()", METHOD),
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


@pytest.mark.parametrize(
    ("table", "question", "body", "check"), on("people", WRONG_ON_PEOPLE) + on("orders", WRONG_ON_ORDERS)
)
def test_wrong_code_is_caught(kiln, request, table, question, body, check):
    assert check in failed_checks(kiln, question, request.getfixturevalue(table), body)
