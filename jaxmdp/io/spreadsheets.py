"""The apostrophe that keeps a cell as text in a spreadsheet."""

import re
from typing import Any

# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*([=+\-@'#]|[.,($€£]*\d|(true|false)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d+$)",
    re.IGNORECASE,
)


def guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.match(cell) else cell


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _NOT_TEXT.match(text, 1) else text
