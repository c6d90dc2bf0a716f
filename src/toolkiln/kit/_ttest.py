"""One-sample, paired, Student and Welch t-tests."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from toolkiln.kit._arguments import choose_alternative, kit_function
from toolkiln.kit._assumptions import (
    normality_warnings,
    variance_warnings,
)
from toolkiln.kit._columns import (
    Column,
    Floats,
    as_numbers,
    column_of,
    complete_rows,
    is_constant,
    require_variation,
)
from toolkiln.kit._effects import cohens_d, hedges_g
from toolkiln.kit._groups import Samples, paired_differences, separate_columns, two_samples
from toolkiln.kit._result import KitResult, details, differs, number, significance

_ALTERNATIVES = {"two-sided": "two-sided", "less": "smaller", "greater": "larger"}  # In statsmodels' words.


@kit_function(
    value="x a value1 column1 col1 before",
    other="b value2 column2 col2 after",
    groups="levels labels",
    mean="popmean mu populationmean expectedmean testvalue",
    equal_var="equalvariance equalvariances",
)
def ttest(
    df: pd.DataFrame,
    value: Column,
    group: "Column | None" = None,
    *,
    groups: list[Any] | None = None,
    other: "Column | None" = None,
    mean: float | None = None,
    paired: bool = False,
    equal_var: bool = False,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> KitResult:
    """Compare a mean between two groups, with a second column (`other`), or with a number (`mean`)."""
    alternative = choose_alternative(alternative)
    if mean is None and isinstance(group, int | float) and group not in df.columns:
        mean, group = group, None
    if paired and other is None and groups is None and group is not None:
        other, group = _second_measurement(column_of(df, group, "group")), None
    if sum((group is not None or groups is not None, other is not None, mean is not None)) != 1:
        raise TypeError(
            "Give exactly one thing to compare with: group='column of two groups', "
            "other='second numeric column', or mean=number."
        )
    if paired and other is None:
        raise ValueError("A paired test compares two columns: pass other='second column' and paired=True.")
    if equal_var and (paired or mean is not None):
        raise ValueError("equal_var applies only to two independent samples. Leave it out.")
    if mean is not None:
        if not isinstance(mean, numbers.Real) or not np.isfinite(mean):
            raise TypeError(f"mean must be a number, not {mean!r}. For a second column, use other=.")
        return _one_sample(column_of(df, value, "value"), float(mean), alternative, alpha)
    if other is None:
        return _independent(two_samples(df, value, group, groups, "anova"), equal_var, alternative, alpha)
    first, second = column_of(df, value, "value"), column_of(df, other, "other")
    if paired:
        return _paired(first, second, alternative, alpha)
    samples = separate_columns(first, second)
    if first.index.equals(second.index):
        samples.warnings.append("The columns were taken as independent. If rows are pairs, use paired=True.")
    return _independent(samples, equal_var, alternative, alpha)


def _second_measurement(column: pd.Series) -> pd.Series:
    if column.nunique() <= 2:
        raise ValueError(
            f"Nothing says which rows of the groups in {column.name!r} are pairs. Pivot to one row for "
            "each subject, then pass value='first column', other='second column', paired=True."
        )
    return column


def _against(data: Floats, mean: float, alternative: str, alpha: float) -> dict[str, Any]:
    """The one-sample test. As in scipy, the interval is for the sample's mean and not for the difference."""
    from statsmodels.stats.weightstats import DescrStatsW

    sample, n = DescrStatsW(data - data[0], ddof=1), len(data)  # Shifted, as in `Moments`.
    statistic, p_value, _ = sample.ttest_mean(mean - data[0], _ALTERNATIVES[alternative])
    low, high = np.add(sample.tconfint_mean(alpha), data[0])
    difference = sample.mean + (data[0] - mean)
    values = {"statistic": statistic, **significance(p_value, alpha), "dof": n - 1}
    values |= {"difference": difference, "ci_low": low, "ci_high": high}
    return values | cohens_d(difference / sample.std, np.sqrt(n), n - 1, alpha)


def _result(
    values: dict[str, Any], claim: str, test: str, warnings: list[str], **tables: pd.DataFrame
) -> KitResult:
    tail = details(values, f"{test} t({values['dof']:.6g}) = {number(values['statistic'])}")
    extras = dict.fromkeys(("t", "t_statistic", "t_stat", "t_value"), values["statistic"])
    extras["effect_size"] = values["cohens_d"]
    return KitResult(values, tables, f"{claim} {tail}", warnings, extras=extras)


def _one_sample(column: pd.Series, mean: float, alternative: str, alpha: float) -> KitResult:
    rows = complete_rows(as_numbers(column), at_least=2)
    data = rows.columns[0].to_numpy()
    require_variation(data, column.name)
    values = _against(data, mean, alternative, alpha)
    values |= {"mean": data.mean()} | rows.counts
    finding = differs(values["significant"], alternative)
    claim = f"Mean {column.name}, {number(data.mean())}, {finding} {number(mean)}"
    warnings = rows.warnings + normality_warnings({column.name: data}, "kit.wilcoxon")
    return _result(values, claim, "one-sample", warnings)


def _paired(first: pd.Series, second: pd.Series, alternative: str, alpha: float) -> KitResult:
    differences, rows = paired_differences(first, second)
    # The subtraction's rounding error is relative to the measurements, not to their difference.
    if is_constant(differences + max(column.abs().max() for column in rows.columns)):
        raise ValueError(f"Every pair differs by the same {differences[0]:g}, so t is undefined.")
    values = _against(differences, 0.0, alternative, alpha)
    values |= {"mean1": rows.columns[0].mean(), "mean2": rows.columns[1].mean()} | rows.counts
    finding = differs(values["significant"], alternative)
    claim = f"Mean {first.name}, {number(values['mean1'])}, {finding} mean {second.name}, "
    warnings = rows.warnings + normality_warnings({"the differences": differences}, "kit.wilcoxon")
    return _result(values, claim + number(values["mean2"]), "paired", warnings)


def _independent(samples: Samples, equal_var: bool, alternative: str, alpha: float) -> KitResult:
    from statsmodels.stats.weightstats import CompareMeans

    samples.require_size(2, "A t-test")
    if all(is_constant(array) for array in samples.arrays):
        raise ValueError(f"{samples.value!r} does not vary within either group, so t is undefined.")
    (first, second), sizes = samples.arrays, samples.sizes
    usevar, shift = "pooled" if equal_var else "unequal", first[0] - second[0]
    compared = CompareMeans.from_data(first - first[0], second - second[0])  # Shifted, as in `Moments`.
    statistic, p_value, dof = compared.ttest_ind(_ALTERNATIVES[alternative], usevar, value=-shift)
    low, high = np.add(compared.tconfint_diff(alpha, usevar=usevar), shift)
    difference = compared.d1.mean - compared.d2.mean + shift
    squares, pooled_dof = samples.moments.squares.sum(), int(sizes.sum()) - 2
    warnings = samples.warnings + normality_warnings(samples.by_label, "kit.mann_whitney")
    if equal_var:
        warnings += variance_warnings(samples, "equal_var=False allows for that.")
    values = {"statistic": statistic, **significance(p_value, alpha), "dof": pooled_dof if equal_var else dof}
    values |= {"difference": difference, "ci_low": low, "ci_high": high}
    values |= cohens_d(
        difference / np.sqrt(squares / pooled_dof), (1 / sizes).sum() ** -0.5, pooled_dof, alpha
    )
    values["hedges_g"] = float(hedges_g(difference, squares, pooled_dof))
    values |= samples.counts
    claim = (
        f"Mean {samples.value} for {samples.group} {samples.labels[0]}, {number(first.mean())}, "
        f"{differs(values['significant'], alternative)} that for {samples.labels[1]}, {number(second.mean())}"
    )
    result = _result(
        values, claim, "Student" if equal_var else "Welch", warnings, groups=samples.means_table(alpha)
    )
    result.extras |= {"mean1": first.mean(), "mean2": second.mean()}
    return result
