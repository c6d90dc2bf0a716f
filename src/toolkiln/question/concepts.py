"""The calculations a question can name, and the marks each leaves in code that performs it."""

import re
from dataclasses import dataclass

from toolkiln.question.words import fold


@dataclass(frozen=True)
class Concept:
    name: str
    asked: str  # Searched in the folded question.
    done: str | None = None  # Searched in the code. None: too many ways to do it to tell.
    advice: str = ""


_HIGH = (
    r"highest|largest|biggest|greatest|maximum|max\b|top\b|best|most\b(?! (common|frequent))|oldest|longest|"
    r"heaviest|tallest|latest|peak|mayor|maxim|hochst|grosst|plus (eleve|grand)|mas alt|最高|最大|最多"
)
_LOW = (
    r"lowest|smallest|minimum|min\b|bottom|worst|(?<!at )least\b(?! squares)|"
    r"fewest|youngest|shortest|lightest|"
    r"cheapest|earliest|menor|minim|niedrigst|kleinst|plus (bas|petit|faible)|mas baj|最低|最小|最少"
)
_SUMMARY = r"describe|summary"

CONCEPTS = (
    Concept(
        "mean",
        r"average|avg\b|mean\b|means\b|promedio|media\b|medio\b|moyen|durchschnitt|mittelwert|средн|平均|均值|평균",
        rf"mean|average|pivot_table|{_SUMMARY}|ttest|anova|f_oneway|zscore|outliers|_chart|trend|barplot|lineplot|"
        r"polyfit|regress|\bols\b",
        ".mean()",
    ),
    Concept(
        "median",
        r"median|中位|中央値|медиан",
        rf"median|quantile|percentile|{_SUMMARY}|box|whitney",
        ".median()",
    ),
    Concept(
        "sum",
        r"total|(?<!rank.)sum\b|suma\b|somme|summe|gesamt|combined|сумм|总|合計|合计",
        r"sum|dot|len\(|count|shape|size|nunique|pie_chart|crosstab",
        ".sum()",
    ),
    Concept(
        "standard deviation",
        r"standard deviation|std\b|stdev|sd\b|desviacion|ecart.type|standardabweichung|标准差|標準偏差",
        rf"std|{_SUMMARY}|zscore|outliers",
        ".std()",
    ),
    Concept(
        "variance",
        r"(?<!of )variance\b|varianz|方差(?!分析)",
        r"var|levene|bartlett|ttest|anova|r_?squared|r2|score|regress",
        ".var()",
    ),
    Concept("standard error", r"standard error|sem\b", r"sem|std|bse|regress|summary", ".sem()"),
    Concept(
        "confidence interval",
        r"confidence interval|\d ?% ci\b",
        r"interval|ppf|sem|std|kit\.|conf_?int|bootstrap|quantile|percentile|sqrt|\bols\b|logit|glm|tukey",
        "stats.t.interval",
    ),
    Concept("skewness", r"skew", r"skew", ".skew()"),
    Concept("kurtosis", r"kurtosis", r"kurt", ".kurt()"),
    Concept("percentile", r"percentile|quantile|quartile|decile|iqr|分位", None),
    Concept(
        "most common value",
        r"(most|least) (common|frequent|popular|often)|mode\b|rarest|mas (comun|frecuente)|haufigst|最常见",
        r"mode|value_counts|size|count|sum|crosstab",
        ".value_counts()",
    ),
    Concept(
        "distinct values",
        r"unique|distinct|(many|the|all) different|distint|verschieden|不同的",
        r"unique|duplicate|value_counts|set\(|groupby",
        ".nunique() or .unique()",
    ),
    Concept(
        "count",
        r"how many|count\b|counts\b|(?<!mean )(?<!average )(?<!est )number of|"
        r"cuant[oa]s|combien|wie viele|anzahl|多少|数量|件数|сколько",
    ),
    Concept(
        "share", r"percent(?!ile)|proportion|share\b|fraction|rate\b|porcentaje|anteil|taux|比例|百分比|割合"
    ),
    Concept("highest", _HIGH),
    Concept("lowest", _LOW),
    Concept(
        "each",
        r"(?<!ed )(?<!id )by\b(?! the \S+ (method|rule|test))|(grouped|ranked) by|per\b(?! (capita|cent))|"
        r"each\b|every\b|across|breakdown|por\b|cada|par\b|chaque|pro\b|nach\b|按|每|各|別|ごと",
    ),
    Concept("comparison within a group", r"(its|their|his|her) (own|respective)\b"),
    Concept("missing", r"missing|null|nan\b|empty|blank|faltante|manquant|fehlend|缺失|欠損"),
    Concept("summary", r"summar|descri|overview|resumen|统计摘要|概要"),
    Concept("range", r"range\b|spread\b|span\b"),
    Concept("difference", r"differ(ence|s)?\b|gap\b|minus\b|subtract"),
    Concept(
        "arithmetic",
        r"plus\b|minus\b|times\b(?<!many times)|multipl[iy]|adding|new (column|feature|variable)",
    ),
    Concept("look-up", r"(with|has|had|have) the (most|least|\w+est)\b|of the (\w+est|most|least) "),
    Concept("calendar", r"month|year|week|hour|quarter\b|da(y|te)s?\b|daily|annual|earliest|latest|march\b"),
    Concept("text length", r"characters|letters|(long|short)est name"),
    Concept("bands", r"bands?\b|bins?\b|buckets?\b|brackets?\b|categori[sz]e"),
    Concept("change", r"growth|cumulative|running|rolling|moving"),
    Concept("learning", r"train\b|training|cluster|machine learning|classifier"),
    Concept("ratio", r"ratio\b|divided"),
    Concept(
        "text match",
        r"(?<!dataset )(?<!table )(?<!data )contain|(start|begin|end)\w* with|"
        r"mention|the word|(?<!\w)[\"'“][^\"'_]+[\"'”] in\b",
    ),
    Concept(
        "weighting", r"weighted|ponderad|gewichtet|加权", r"weights|\*|dot|\bmul", "np.average(x, weights=w)"
    ),
    Concept("geometric mean", r"geometric", r"gmean|log|geometric|prod", "stats.gmean(x)"),
    Concept("harmonic mean", r"harmonic", r"hmean|harmonic", "stats.hmean(x)"),
    Concept(
        "correlation", r"correla|korrela|相关|相関|корреляц", r"corr|pearson|spearman|kendall|heatmap|regress"
    ),
    Concept("Spearman's correlation", r"spearman", r"spearman|rank", 'method="spearman"'),
    Concept("Kendall's correlation", r"kendall", r"kendall", 'method="kendall"'),
    Concept("regression", r"regress|regres|predict|slope|r.squared|回归|回帰"),
    Concept("logistic regression", r"logistic|logit", r"logi|glm", "kit.logistic_regression"),
    Concept("ANOVA", r"anova|analysis of variance|方差分析|分散分析", r"anova|f_oneway", "kit.anova"),
    Concept("Tukey's test", r"tukey(?!.s fence)", r"tukey|outliers", 'posthoc="tukey"'),
    Concept("Games-Howell test", r"games.howell", r"games", 'posthoc="games-howell"'),
    Concept("Dunn's test", r"dunn", r"dunn", 'posthoc="dunn"'),
    Concept("t-test", r"t.?tests?\b|t.?检验|prueba t", r"t_?test|pearsonr|correlation|regress", "kit.ttest"),
    Concept(
        "Welch's test",
        r"welch",
        r"welch|equal_var=False|unequal|anova_oneway|kit\.t_?test(?!.*equal_var=True)",
        "kit.ttest",
    ),
    Concept(
        "Student's test",
        r"student.?s? t\b|pooled|(?<!not )(?<!without )assum\w+ equal variance",
        r"equal_var=True|ttest_|mean=|paired",
        "equal_var=True",
    ),
    Concept("paired test", r"paired", r"paired|ttest_rel|wilcoxon|1samp", "paired=True"),
    Concept("Mann-Whitney test", r"whitney|rank.sum", r"whitney|ranksums", "kit.mann_whitney"),
    Concept(
        "Wilcoxon test",
        r"wilcoxon(?!\S{0,2}.(rank.sum|mann))|signed.rank",
        r"wilcoxon|whitney|ranksums",
        "kit.wilcoxon",
    ),
    Concept("Kruskal-Wallis test", r"kruskal", r"kruskal", "kit.kruskal"),
    Concept("chi-square test", r"chi.?(squared?|2|cuadrado|quadrat)|卡方|カイ", r"chi", "kit.chi_square"),
    Concept("Fisher's test", r"fisher.?s? exact", r"fisher", "kit.fisher"),
    Concept("normality", r"normal(ity|ly)|normal distribution|gaussian|正态|正規"),
    Concept("Shapiro-Wilk test", r"shapiro", r"shapiro|normality", "kit.normality"),
    Concept("equal variances", r"levene|bartlett|homogene|(equal|same) variance|variances"),
    Concept("outliers", r"outlier|anomal|atipic|ausreisser|aberrant|异常值|外れ値"),
    Concept("z-score", r"z.?scores?", r"z_?-?score|std|scale", 'method="zscore"'),
    Concept(
        "chart",
        r"plot(?! (size|area|number|id))|(box|scatter|bar|line)plot|chart|graph\b|"
        r"histogram|visuali[sz]|draw\b|"
        r"heat ?map|grafic[oa]|graphique|diagram|图(?!书)|グラフ|график",
    ),
    Concept("trend", r"trend|over time|tendencia|tendance|趋势|推移"),
    Concept("distribution", r"(?<!normal )distribu(tion|cion)|verteilung|(?<!正态)分布"),
)
BY_NAME = {concept.name: concept for concept in CONCEPTS}
_ASKED = {
    concept.name: re.compile(rf"(?<![a-z])(?:{concept.asked})|(?![ -~])(?:{concept.asked})")
    for concept in CONCEPTS
}


def concepts_in(text: str) -> list[str]:
    folded = fold(text)
    return [name for name, pattern in _ASKED.items() if pattern.search(folded)]
