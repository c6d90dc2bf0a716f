"""Adds the imports that code leaves out. The worked examples omit them, since every token costs time."""

import ast
import re

from toolkiln.toolcode.syntax import parse
from toolkiln.wording import USUAL_IMPORTS

# Names that only one of the allowed libraries has, or that always mean that one.
_HOMES = {
    "scipy.stats": "chi2_contingency f_oneway fisher_exact kendalltau kruskal kstest kurtosis levene "
    "linregress mannwhitneyu normaltest pearsonr shapiro skew spearmanr ttest_1samp ttest_ind ttest_rel "
    "wilcoxon zscore",
    "sklearn.cluster": "KMeans",
    "sklearn.ensemble": "RandomForestClassifier RandomForestRegressor",
    "sklearn.linear_model": "LinearRegression LogisticRegression",
    "sklearn.metrics": "accuracy_score mean_absolute_error mean_squared_error r2_score",
    "sklearn.model_selection": "train_test_split",
    "sklearn.preprocessing": "LabelEncoder MinMaxScaler StandardScaler",
    "statsmodels.stats.multicomp": "pairwise_tukeyhsd",
    "collections": "Counter",
}
_IMPORTS = USUAL_IMPORTS | {
    name: f"from {module} import {name}" for module, names in _HOMES.items() for name in names.split()
}


def with_imports(code: str) -> tuple[str, list[str]]:
    """The code, and a sentence for each import. Only a name that is bound nowhere gets one."""
    tree = parse(code)
    nodes = list(ast.walk(tree))
    bound = {(node.asname or node.name).split(".")[0] for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    read = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    added = [line for name, line in _IMPORTS.items() if name in read]
    if not added:
        return code, []
    preamble = [
        node
        for index, node in enumerate(tree.body)
        if (index == 0 and ast.get_docstring(tree) is not None) or getattr(node, "module", "") == "__future__"
    ]
    lines = re.split(r"\r\n?|\n", code)  # Not splitlines(), which also splits inside a string.
    split = (preamble[-1].end_lineno or 0) if preamble else 0
    rest = "\n".join(lines[split:]).strip("\n")
    gap = "\n" if rest.startswith(("import ", "from ")) else "\n\n\n"
    edits = [f"Added the missing import of {_imported(line)}." for line in added]
    return "\n".join([*lines[:split], *added]) + gap + rest + "\n", edits


def _imported(line: str) -> str:
    words = line.split()
    return f"{words[1]}.{words[3]}" if words[0] == "from" else words[1]
