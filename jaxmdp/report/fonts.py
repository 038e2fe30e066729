"""Users' labels in figures. Matplotlib is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.text import Text


def as_written(texts: Iterable[Text]) -> None:
    """Read no `$` as mathematics, and add the installed fonts that their scripts need."""
    from matplotlib import font_manager

    def drawn_by(path: str) -> set[str]:
        return set(map(chr, font_manager.get_font(path).get_charmap()))

    for text in texts:
        text.set_parse_math(False)
        missing = set(text.get_text()) - drawn_by(font_manager.findfont(text.get_fontproperties()))
        for font in font_manager.fontManager.ttflist:
            # Last Resort has a placeholder for every character.
            if missing and "Last Resort" not in font.name and missing & drawn_by(font.fname):
                text.set_fontfamily([*text.get_fontfamily(), font.name])
                missing -= drawn_by(font.fname)
