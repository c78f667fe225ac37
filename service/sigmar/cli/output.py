"""Printing results. Data goes to standard output, and everything else to standard error."""

import csv
import json
import sys
from collections.abc import Sequence
from typing import Any

from sigmar.report import wording


def note(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    """Plain columns that are never cut or wrapped: a clipped number is a wrong number."""
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    for line in (header, *lines):
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_rows(rows: Sequence[dict[str, Any]]) -> None:
    print_table(*wording.result_table(rows))
    for caveat in wording.caveats(rows):
        note(f"note: {caveat}")


def print_csv(rows: Sequence[dict[str, Any]]) -> None:
    """Swept keys and stage times become columns of their own."""

    def cell(value: Any) -> Any:
        text = json.dumps(value) if isinstance(value, dict | list) else value
        # A spreadsheet would run such text as a formula.
        return (
            f"'{text}" if isinstance(text, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text
        )

    flat = [
        {key: value for key, value in row.items() if key not in ("params", "details", "stage_seconds")}
        | (row["details"] or {})
        | row["params"]
        | {f"{stage}_s": seconds for stage, seconds in (row["stage_seconds"] or {}).items()}
        for row in rows
    ]
    writer = csv.DictWriter(sys.stdout, list({key: None for row in flat for key in row}), lineterminator="\n")
    if flat:
        writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in flat)
