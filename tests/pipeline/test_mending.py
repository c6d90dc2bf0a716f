"""A model's slips that have one reading cost no repair, and what may be meant is never mended away."""

import pytest

from tests.pipeline.test_checks import tool


@pytest.fixture
def parcels(tmp_path):
    path = tmp_path / "parcels.csv"
    rows = ["air,red,1,2,5", "air,,2,4,6", "sea,red,3,,7", "sea,blue,4,8,9", "sea,blue,10,20,13"]
    path.write_text("\n".join(["route,label,weight,fee,draw", *rows]) + "\n")
    return path


@pytest.mark.parametrize(
    ("question", "body", "name", "right"),
    [
        ("Median fee", "return np.median(df['fee'])", "value", 6),
        ("Correlation of weight and fee", "return pearsonr(df['weight'], df['fee'])[0]", "value", 1),
        (
            "Regress fee on weight and give the slope",
            "return LinearRegression().fit(df[['weight']], df['fee']).coef_[0]",
            "value",
            2,
        ),
        (
            "Correlation of weight and fee, and is it significant?",
            "r, p = stats.pearsonr(df['weight'], df['fee'])\nreturn {'r': r, 'significant': p < 0.05}",
            "significant",
            True,
        ),
        ("Regress fee on weight", "return kit.ols(df, 'fee', 'weight', r2=True, dropna=True)", "slope", 2),
        ("t-test of weight against 3", "return kit.ttest(df, 'weight', mean=3, group='route')", "n", 5),
        ("Scatter plot of weight and fee", "return kit.scatter(df, 'weight', 'fee', hue='label')", "n", 4),
        ("Bar chart of fee by route", "return kit.bar_chart(df, group='route', y='fee', x='label')", "n", 4),
        (
            "Summary of weight for sea",
            "return kit.summary(df, 'weight', subset=df['route'] == 'sea')",
            "n",
            3,
        ),
        ("Draw a histogram of weight", "return kit.histogram(df, 'weight')", "n", 5),
        ("Population variance of weight, for i = 1 to n", "return df['weight'].var()", "value", 10),
        ("Highest total of weight and fee", "return (df['weight'] + df['fee']).max()", "value", 30),
    ],
)
def test_the_first_solution_stands(kiln, ollama, parcels, question, body, name, right):
    ollama.script(tool(body))
    reply = kiln.generate(question, parcels)
    assert reply.result.values[name] == pytest.approx(right)
    assert (reply.verification, len(ollama.code_requests)) == ("confirmed", 2)


def test_figures_for_groups_keep_their_labels(kiln, ollama, parcels):
    ollama.script(tool("return df.groupby('route')['weight'].sum().nlargest(2).tolist()"))
    (table,) = kiln.generate("List the 2 routes with the highest total weight", parcels).result.tables
    assert table.rows == [["sea", 17], ["air", 3]]


@pytest.mark.parametrize(
    ("question", "body"),
    [
        ("Histogram of weight on a log scale", "return kit.histogram(df, 'weight', log=True)"),
        ("t-test of weight by route, one-sided", "return kit.ttest(df, 'weight', 'route', tail='left')"),
        ("Wilcoxon test: does weight differ by colour?", "return kit.wilcoxon(df, 'weight', group='label')"),
        ("Mean weight by route and label", "return kit.bar_chart(df, group='route', y='weight', x='label')"),
    ],
)
def test_a_keyword_that_the_question_may_need_is_not_dropped(kiln, ollama, parcels, question, body):
    ollama.script(tool(body))
    assert kiln.generate(question, parcels).status == "rejected"


def test_groups_that_are_asked_for_in_other_words_stay(kiln, ollama, parcels):
    ollama.script(tool("return kit.scatter(df, 'weight', 'fee', group='label')"))
    assert '"label"' in kiln.generate("Scatter plot of weight and fee in colours", parcels).code


def test_after_stray_filters_the_prompt_shows_only_the_columns_asked_about(kiln, ollama, parcels):
    stray = "return ((df['label'] == 'sea') & (df['draw'] > 6) & (df['weight'] < 5)).sum()"
    ollama.script(tool(stray), tool("return ((df['route'] == 'sea') & (df['weight'] < 5)).sum()"))
    assert kiln.generate("How many by sea weighing under 5?", parcels).result.values == {"value": 2}
    assert '"label"' not in ollama.code_requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("question", "right"), [("Most frequent tag", "rock"), ("Most frequent combination of tags", "[]")]
)
def test_cells_that_are_lists_are_counted_by_their_items(kiln, ollama, tmp_path, question, right):
    path = tmp_path / "songs.csv"
    cells = ["[]", "[]", "[]", "[rock, pop]", "['jazz', 'rock']", "[folk]"]
    path.write_text("plays,tags\n" + "".join(f'{place},"{cell}"\n' for place, cell in enumerate(cells)))
    ollama.script(tool("return df['tags'].value_counts().idxmax()"))
    assert kiln.generate(question, path).result.values == {"value": right}


def test_a_column_with_another_number_is_never_offered_in_place_of_an_absent_one(kiln, ollama, tmp_path):
    path = tmp_path / "years.csv"
    path.write_text("shop,sales_2023\na,1\nb,2\n")
    ollama.script(tool("return df['sales_2024'].mean()"))
    assert kiln.generate("Mean sales_2024", path).status == "rejected"
    assert not any('Use "sales_2023"' in str(request["messages"]) for request in ollama.requests)


def test_a_verdict_from_an_undefined_statistic_is_not_confirmed(kiln, parcels):
    code = tool("p = stats.shapiro(df['fee']).pvalue\nreturn {'p_value': p, 'normal': p > 0.05}")
    reply = kiln.generate("Is fee normal?", parcels, code=code, expected=False)
    assert reply.verification == "unconfirmed"
    assert [check.name for check in reply.checks if not check.passed] == ["statistics are defined"]


def test_a_row_that_is_looked_up_keeps_its_gap(kiln, ollama, parcels):
    ollama.script(tool("return df[df['weight'] == 3].iloc[0][['route', 'fee']].to_dict()"))
    assert kiln.generate("Route and fee for weight 3", parcels).result.values == {"route": "sea", "fee": None}


def test_styling_meant_for_another_library_is_dropped(kiln, ollama, parcels):
    ollama.script(
        tool("return kit.box_plot(df, 'fee', 'route', hue_order=df.route.unique(), palette='Set2')")
    )
    reply = kiln.generate("Box plot of fee by route", parcels)
    assert (reply.status, len(reply.result.plots)) == ("promoted", 1)
