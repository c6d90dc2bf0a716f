"""Labels of periods are drawn and fitted in the order of time."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from toolkiln import kit

PERIODS = [
    "Nov-23,Dec-23,Jan-24,Feb-24",
    "Nov-99,Dec-99,Jan-00,Feb-00",
    "Nov '23,Dec '23,Jan '24,Feb '24",
    "Jun-22,Dec-22,Jun-23,Dec-23",
    "23-Nov,23-Dec,24-Jan,24-Feb",
    "November 2023,December 2023,January 2024,February 2024",
    "May 2024,Jun 2024,Jul 2024,Aug 2024",
    "2023 Nov,2023 Dec,2024 Jan,2024 Feb",
    "11/2023,12/2023,1/2024,2/2024",
    "2023M9,2023M10,2023M11,2023M12",
    "2023-11,2023-12,2024-01,2024-02",
    "Q3 2023,Q4 2023,Q1 2024,Q2 2024",
    "2023-Q3,2023-Q4,2024-Q1,2024-Q2",
    "3Q23,4Q23,1Q24,2Q24",
    "Q3 FY24,Q4 FY24,Q1 FY25,Q2 FY25",
    "FY24 Q3,FY24 Q4,FY25 Q1,FY25 Q2",
    "Q3 2023/24,Q4 2023/24,Q1 2024/25,Q2 2024/25",
    "H2 2022,H1 2023,H2 2023,H1 2024",
    "FY98,FY99,FY00,FY01",
    "FY 2021/22,FY 2022/23,FY 2023/24,FY 2024/25",
    "2010-11,2011-12,2012-13,2013-14",
    "2023-W51,2023-W52,2024-W01,2024-W02",
    "Week 52 2020,Week 53 2020,Week 1 2021,Week 2 2021",
    "Week 8,Week 9,Week 10,Week 11",
    "Day 8,Day 9,Day 10,Day 11",
    "Jan 22,Jan 29,Feb 5,Feb 12",
    "Week of 22 Jan 2024,Week of 29 Jan 2024,Week of 5 Feb 2024,Week of 12 Feb 2024",
    "Q1,Q2,Q3,Q4",
]


def rising(labels):
    return pd.DataFrame({"when": labels, "v": np.arange(len(labels)) + 1.0})


@pytest.mark.parametrize("labels", PERIODS)
def test_periods_are_in_time_order(labels):
    labels = labels.split(",")
    frame = rising(labels).iloc[[2, 0, 3, 1, 0]].reset_index(drop=True)
    bars = kit.bar_chart(frame, "when", "v")
    axes = bars.figure.axes[0]
    assert list(bars.groups.index) == labels
    assert labels in (
        [tick.get_text() for tick in axis.get_ticklabels()] for axis in (axes.xaxis, axes.yaxis)
    )
    trend = kit.trend(frame, "when", "v")
    assert list(trend.points["mean v"]) == [1, 2, 3, 4] and trend.direction == "increasing"
    assert trend.get("r_squared", 1) > 0.99


def test_every_chart_has_that_order_and_tests_keep_theirs():
    labels = ["Q4 2023", "Q1 2024"]
    frame = rising(labels * 4).assign(x=[1, 1, 2, 2] * 2)
    assert list(kit.box_plot(frame, "v", "when").groups["median"].items()) == [("Q4 2023", 4), ("Q1 2024", 5)]
    assert list(kit.pie_chart(frame, "when", "v").groups.index) == labels
    assert list(kit.line_chart(frame, "when", "v").points["mean v"]) == [4, 5]
    assert list(kit.line_chart(frame, "x", "v", group="when").points) == labels
    assert list(kit.scatter(frame, "x", "v", "when").groups.index) == labels
    assert kit.ttest(frame, "v", "when").difference == 1


def test_period_values_and_alphabetical_categories_are_in_time_order():
    months = pd.period_range("2023-11", periods=4, freq="M")
    for labels in (months, months.to_timestamp().date, pd.Categorical(months.strftime("%b-%y"))):
        assert list(kit.bar_chart(rising(labels), "when", "v").groups["mean v"]) == [1, 2, 3, 4]


def test_a_slope_is_for_each_period_and_respects_gaps():
    frame = pd.DataFrame({"when": ["Nov-23", "Dec-23", "Mar-24"], "v": [0, 2, 8]})
    trend = kit.trend(frame, "when", "v", period="month")
    assert (trend.slope, trend.slope_per) == (approx(2), "month")
    assert list(np.diff(trend.figure.axes[0].get_xticks())) == [1, 3]


def test_a_stray_label_goes_after_the_periods():
    frame = rising(["Oct-23", "Nov-23", "Dec-23", "Jan-24", "Unknown"])[::-1]
    assert list(kit.bar_chart(frame, "when", "v").groups["mean v"]) == [1, 2, 3, 4, 5]
    with pytest.raises(TypeError, match="such as 'Unknown'"):
        kit.trend(frame, "when", "v")


@pytest.mark.parametrize("labels", ["Q1,Q5,Q9", "May,June,April,Ann", "A-23,B-24,C-22", "10-19,20-29,30-39"])
def test_other_labels_stay_largest_first(labels):
    labels = labels.split(",")
    assert list(kit.bar_chart(rising(labels), "when", "v").groups.index) == labels[::-1]


@pytest.mark.parametrize(
    "labels",
    [
        "Oct Nov Dec Jan Feb Mar",
        "Apr May Jun Jul Aug Sep Oct Nov Dec Jan Feb Mar",
        "Jul Oct Jan Apr",
        "December January",
        "Fri Sat Sun Mon Tue",
        "Sun Mon Tue Wed Thu Fri Sat",
        "Q3 Q4 Q1 Q2",
        "Q4 Q1 Q2",
        "W51 W52 W1 W2",
        "W50 W51 W2 W3",
        "Jan Apr Jul Oct",
        "Mon Tue Wed Thu Fri",
    ],
)
def test_names_with_no_year_start_where_the_rows_do(labels):
    frame = rising(labels.split())
    newest_first = [frame[::-1]] if len(frame) > 4 else []
    for rows in (frame, pd.concat([frame, frame]), *newest_first):
        trend = kit.trend(rows, "when", "v")
        assert (list(trend.points.index), trend.direction) == (labels.split(), "increasing")


@pytest.mark.parametrize(
    "labels",
    [
        ["Dec", "Feb", "Jan", "Mar", "Nov", "Oct"],
        ["Jan", "Feb", "Mar", "Oct", "Nov", "Dec"],
        list(pd.period_range("2022-10", periods=18, freq="M").strftime("%b")),
        ["Q2", "Q1", "Q4", "Q3"],
        ["Q3", "Q4", "Q1", "Q2", "Q4", "Q1", "Q2"],
        [10, 11, 12, 1, 2, 3],
    ],
)
def test_a_trend_is_refused_where_the_start_is_unknown(labels):
    frame = rising(labels).rename(columns={"when": "month"})
    with pytest.raises(ValueError, match="ordered=True"):
        kit.trend(frame, "month", "v")
    frame["month"] = pd.Categorical(frame.month, list(dict.fromkeys(labels)), ordered=True)
    assert list(kit.trend(frame, "month", "v").points.index) == list(dict.fromkeys(labels))


def test_numbers_that_do_not_wrap_round_are_fitted_as_they_are():
    for name, numbers in (
        ("dose", [10, 11, 12, 1, 2, 3]),
        ("month", [3, 1, 6, 12]),
        ("month", [12, 18, 1, 6]),
    ):
        assert kit.trend(pd.DataFrame({name: numbers, "v": numbers}), name, "v").slope == approx(1)
