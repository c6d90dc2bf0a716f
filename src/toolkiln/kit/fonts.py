"""Making any figure's text come out as it was written."""

import functools
import re
from typing import Any

__all__ = ["prepare_figure"]

# Tried first, as they have one consistent style across Chinese, Japanese and Korean.
_PREFERRED = re.compile(
    "Noto Sans CJK|Source Han Sans|WenQuanYi|PingFang|Hiragino Sans|Microsoft YaHei|Yu Gothic|Malgun Gothic"
)
# What matplotlib's own formatters write, on logarithmic axes for instance.
_GENERATED_MATH = re.compile(r"\$(\\times|\\mathdefault\{)([-−+.,\d^{} e]|\\times|\\mathdefault)*\$")


@functools.cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    try:
        return frozenset(get_font(path).get_charmap())
    except (OSError, RuntimeError):  # Listed in matplotlib's cache, but gone or unreadable.
        return frozenset()


def _fallbacks(missing: set[int]) -> tuple[list[str], set[int]]:
    """Installed families that draw the missing characters, and the characters that none draws."""
    from matplotlib.font_manager import fontManager

    families = []
    upright = [font for font in fontManager.ttflist if font.style == "normal"]
    for font in sorted(upright, key=lambda f: (not _PREFERRED.match(f.name), f.weight != 400, f.name)):
        if not missing:
            break
        # Last Resort draws a placeholder for everything, and the TeX fonts misuse code points.
        if font.name.startswith(("Last Resort", ".", "LastResort", "cm")) or font.name in families:
            continue
        if found := missing & _characters(font.fname):
            families.append(font.name)
            missing = missing - found
    return families, missing


def _texts(figure: Any) -> list[Any]:
    from matplotlib.text import Text

    for axes in figure.axes:
        # Tick labels get their text only when asked for, or drawn.
        axes.get_xticklabels()
        axes.get_yticklabels()
    return [text for text in figure.findobj(Text) if text.get_text()]


def prepare_figure(figure: Any) -> list[str]:
    """Show `$` literally and give each label a font that has its characters. Returns warnings."""
    from matplotlib.font_manager import findfont

    lacking, missing = [], set[int]()
    for text in _texts(figure):
        content = text.get_text()
        # A "\$" was escaped on purpose, and shows as "$" only if parsing stays on.
        if "$" in content.replace("\\$", "") and not _GENERATED_MATH.fullmatch(content):
            text.set_parse_math(False)
        if not content.isascii():
            wanted = {ord(character) for character in content if character.isprintable()}
            if absent := wanted - _characters(findfont(text.get_fontproperties())):
                lacking.append(text)
                missing |= absent
    if not missing:
        return []
    families, missing = _fallbacks(missing)
    for text in lacking:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    if not missing:
        return []
    return [
        f"No installed font has {''.join(map(chr, sorted(missing)[:8]))!r}, so the chart shows boxes there. "
        "Install one that does (for Chinese, Japanese or Korean: Noto Sans CJK), then delete matplotlib's "
        "font cache and restart."
    ]
