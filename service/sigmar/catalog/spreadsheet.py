"""Rows as CSV."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any


def _cell(value: Any) -> Any:
    text = json.dumps(value) if isinstance(value, dict | list) else value
    # A spreadsheet would run such text as a formula.
    return f"'{text}" if isinstance(text, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Sequence[dict[str, Any]]) -> str:
    """Swept keys and stage times become columns of their own."""
    flat = [
        {key: value for key, value in row.items() if key not in ("params", "details", "stage_seconds")}
        | (row["details"] or {})
        | row["params"]
        | {f"{stage}_s": seconds for stage, seconds in (row["stage_seconds"] or {}).items()}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in flat for key in row}), lineterminator="\n")
    if flat:
        writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in flat)
    return text.getvalue()
