import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pytest import approx
from scipy import stats

from toolkiln import kit


def axes_of(result):
    return result.figure.axes[0]


def render(figure):
    with warnings.catch_warnings(action="error"):
        figure.draw_without_rendering()


CHARTS = {
    "bar": lambda d: kit.bar_chart(d, "soil", "height"),
    "box": lambda d: kit.box_plot(d, x="soil", y="height"),
    "heatmap": lambda d: kit.heatmap(d.rename(columns={"water": "$^$"})),
    "histogram": lambda d: kit.histogram(d, "height", group="soil"),
    "line": lambda d: kit.line_chart(d, "sown", "height", group="soil", period="month"),
    "pie": lambda d: kit.pie_chart(d, "soil"),
    "scatter": lambda d: kit.scatter(d, "sown", "height", "soil"),
}


@pytest.mark.parametrize("chart", CHARTS)
def test_charts_are_labelled_and_draw_awkward_text(plants, chart):
    plants["soil"] = plants.soil.replace({"clay": "$5_$^", "loam": "very long " * 30, "sand": "_hidden"})
    result = CHARTS[chart](plants)
    render(result.figure)
    assert result.figure.get_suptitle()
    assert chart == "pie" or (axes_of(result).get_xlabel() and axes_of(result).get_ylabel())
    if legend := axes_of(result).get_legend():
        assert len(legend.get_texts()) == 3


def test_bars_are_the_aggregates_returned(plants):
    result = kit.bar_chart(plants, "soil", "height", agg="median", title="Mine")
    expected = plants.groupby("soil").height.median().sort_values(ascending=False)
    assert result.groups["median height"].to_dict() == expected.to_dict()
    assert [bar.get_height() for bar in axes_of(result).patches] == list(expected)
    assert [label.get_text() for label in axes_of(result).get_xticklabels()] == list(expected.index)
    assert result.figure.get_suptitle() == "Mine"


def test_counts_are_not_counted_again(plants):
    counts = plants.soil.value_counts()
    assert kit.bar_chart(counts).groups.iloc[:, 0].to_dict() == counts.to_dict()
    assert kit.pie_chart(plants, counts).groups["share"].to_dict() == approx((counts / 120).to_dict())
    means = plants.groupby(plants.sown.dt.month).height.mean()
    assert list(kit.line_chart(plants, means).points.iloc[:, 0]) == list(means)
    assert kit.trend(means).peak == means.max()
    with pytest.raises(ValueError, match="not made of df's rows"):
        kit.correlation(plants, means, "water")
    both = kit.bar_chart(plants.groupby(["soil", "fed"]).size()).groups
    assert both.iloc[:, 0].to_dict() == kit.bar_chart(plants, ["soil", "fed"]).groups["count"].to_dict()
    assert kit.pie_chart(plants, "soil").groups["share"].to_dict() == approx((counts / 120).to_dict())


def test_many_categories_are_all_returned_and_the_largest_drawn():
    frame = pd.DataFrame({"name": [f"item {i}" for i in range(200)], "amount": range(200)})
    bars = kit.bar_chart(frame, "name", "amount")
    assert len(bars.groups) == 200 and "30 largest of 200" in bars.warnings[0]
    assert [bar.get_width() for bar in axes_of(bars).patches] == list(range(199, 169, -1))
    slices = axes_of(kit.pie_chart(frame, "name", "amount")).patches
    assert (slices[0].theta2 - slices[0].theta1) / 360 == approx(199 / frame.amount.sum())


def test_months_keep_calendar_order():
    frame = pd.DataFrame({"month": ["Mar", "Jan", "Apr", "Feb"], "sales": [3, 1, 4, 2]})
    assert list(kit.bar_chart(frame, "month", "sales").groups["mean sales"]) == [1, 2, 3, 4]
    assert kit.trend(frame, "month", "sales").slope == approx(1)


def test_histogram_bins_hold_every_value_and_whole_numbers_evenly(whole):
    assert list(kit.histogram(whole, "height", bins=7).bins["count"]) == list(
        np.histogram(whole.height, 7)[0]
    )
    assert set(kit.histogram(pd.Series(range(1, 7))).bins["count"]) == {1}
    assert "outside" in kit.histogram(whole, "height", bins=[20, 25, 30]).warnings[0]


def test_scatter_returns_a_summary_and_no_points(whole):
    result, line = kit.scatter(whole, "water", "height"), stats.linregress(whole.water, whole.height)
    assert (result.slope, result.intercept, result.r) == approx(line[:3])
    assert not result.tables


def test_lines_are_the_aggregates_returned(plants):
    plants["week"] = plants.index // 30
    result = kit.line_chart(plants, "week", "later", group="fed")
    expected = plants.pivot_table("later", "week", "fed")
    assert result.points.to_numpy() == approx(expected.to_numpy())
    assert list(axes_of(result).lines[1].get_ydata()) == approx(list(expected["yes"]))


@pytest.mark.parametrize("form", ["dates", "%Y-%m-%d", "%d/%m/%Y", "zoned"])
def test_trend_is_a_line_through_the_periods(plants, form):
    monthly = plants.resample("MS", on="sown").height.mean()
    line = stats.linregress(range(12), monthly)
    if form != "dates":
        plants["sown"] = (
            plants.sown.dt.tz_localize("+09:00") if form == "zoned" else plants.sown.dt.strftime(form)
        )
    result = kit.trend(plants.iloc[::-1], "sown", "height", period="monthly")
    assert list(result.points["mean height"]) == approx(list(monthly))
    assert (result.slope, result.p_value, result.slope_per) == (
        approx(line.slope),
        approx(line.pvalue),
        "month",
    )
    assert (result.direction, result.peak_time) == ("no clear trend", f"{monthly.idxmax():%Y-%m}")


def test_trend_respects_gaps_and_warns_of_partial_periods():
    years = pd.DataFrame({"year": [2000, 2001, 2010], "v": [0, 2, 20]})
    assert kit.trend(years, "year", "v").slope == approx(2)
    days = pd.date_range("2020-01-01", "2020-05-03")
    result = kit.trend(pd.DataFrame({"day": days[days.month != 3]}), "day", period="month")
    assert list(result.points["count"]) == [31, 29, 0, 30, 3]
    assert "count as zero" in result.warnings[0] and "part of '2020-05'" in result.warnings[1]


def test_any_figure_shows_dollars_and_keeps_its_logarithmic_ticks():
    figure, axes = pyplot.subplots()
    axes.bar(["$1_$", "$2^$"], [1, 1000], log=True)
    axes.set_title(r"in \$")
    assert kit.fonts.prepare_figure(figure) == []
    render(figure)
    assert all(label.get_parse_math() for label in [*axes.get_yticklabels(), axes.title])


def test_characters_that_no_font_has_are_reported():
    figure, axes = pyplot.subplots()
    axes.set_title("\U00013000\U00018b00")
    assert "\U00018b00" in kit.fonts.prepare_figure(figure)[0]


def test_cjk_labels_are_drawn_where_a_font_exists():
    result = kit.bar_chart(pd.DataFrame({"城市": ["北京", "上海", "北京"]}), "城市")
    if result.warnings:
        assert "Noto Sans CJK" in result.warnings[0]
        pytest.skip("no CJK font is installed")
    render(result.figure)  # A missing glyph is a warning, and so an error here.


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "category", "object"])
def test_numeric_labels_are_ordered_as_numbers(dtype):
    frame = pd.DataFrame({"step": pd.Series([10, 9, 100, -2]).astype(dtype), "v": [3, 2, 4, 1]})
    assert list(kit.summary(frame, "v", "step").groups.index) == [-2, 9, 10, 100]
    trend = kit.trend(frame, "step", "v")
    assert (trend.first, trend.last, trend.peak_time) == (1, 4, 100)


def test_durations_are_spaced_by_their_length():
    frame = pd.DataFrame({"elapsed": pd.to_timedelta([10, 0, 1], "h"), "v": [30, 0, 3]})
    trend = kit.trend(frame, "elapsed", "v")
    assert (trend.slope, trend.slope_per, trend.last) == (approx(3), "hour", 30)
