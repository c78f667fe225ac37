"""Small tables as people save them: ECSV, IPAC, or text with any usual separator, a title and blank rows."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sigmar_core.errors import BadData

MAX_BYTES = 5_000_000
_SEPARATORS = (";", "\t", ",", "|", " ")
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eEdD][-+]?\d+)?)\s*(\D.*)?")
_COMMENT = re.compile(r"(^|\s)#(?!N/A|[A-Z/0]+[!?]|##).*")  # but not a spreadsheet's error
_SUMMARY = re.compile(r"((grand|sub) ?)?(totals?|sum|mean|average|combined|all):?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    """`headings` include any units, and are empty if the file has none. Rows are their lines and cells."""

    name: str
    headings: list[str]
    rows: list[tuple[int, list[str]]]
    decimal_comma: bool = False

    def fault(self, line: int, message: str) -> BadData:
        return BadData(f"{self.name}, line {line}: {message}")

    def number(self, line: int, cell: str) -> tuple[float, str]:
        """A cell's value, and any unit written after it."""
        if not (match := _NUMBER.fullmatch(cell)) or re.match(r"[.,]", match[2] or ""):
            raise self.fault(line, f"`{cell:.40}` is not a number; write one such as 2.5")
        if _GROUPED.fullmatch(match[1]) and ("," in match[1]) != self.decimal_comma:
            raise self.fault(
                line, f"`{cell}` may have a thousands separator or a decimal mark; write 1050 or 1.05"
            )
        return float(match[1].replace(",", ".").lower().replace("d", "e")), match[2] or ""


def squeezed(text: str) -> str:
    """Letters and digits alone, so that `Depth P [µK·arcmin]` equals `depth_p_uk_arcmin`."""
    text = unicodedata.normalize("NFKC", text).lower()
    for symbol, word in (
        ("μ", "u"),
        ("micro", "u"),
        ("α", "alpha"),
        ("√", "sqrt"),
        ("°", "deg"),
        ("%", "percent"),
    ):
        text = text.replace(symbol, word)
    return re.sub(r"[^a-z0-9\ufffd]", "", re.sub(r"['′]", "arcmin", text))


def is_number(cell: str) -> bool:
    return bool((match := _NUMBER.fullmatch(cell)) and not match[2])


def _cells(line: str, separator: str) -> list[str]:
    line = unicodedata.normalize("NFKC", line).replace("−", "-")
    if separator == " ":  # a unit in brackets belongs to the heading before it
        return [
            cell.strip('"') for cell in re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?|\S+', line)
        ]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _described(name: str, text: str, kind: str) -> Table:
    from astropy.io import ascii

    try:
        with warnings.catch_warnings(action="ignore"):
            table = ascii.read(text.splitlines(), format=kind, guess=False)
    except (ValueError, LookupError, TypeError) as error:
        raise BadData(
            f"{name} is not a whole {kind.upper()} table: {str(error).splitlines()[0]:.100}"
        ) from None
    last = len(text.rstrip().splitlines()) - len(table)
    cells = zip(*(getattr(column, "value", column).tolist() for column in table.itercols()), strict=True)
    rows = [(last + n, ["" if cell is None else str(cell) for cell in row]) for n, row in enumerate(cells, 1)]
    return Table(
        name, [f"{key} {getattr(table[key], 'unit', None) or ''}".strip() for key in table.colnames], rows
    )


def _body(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(_COMMENT.sub("", line), separator)
        filled = [cell for cell in cells if cell.strip("-=:")]  # a ruled line holds nothing
        if filled and _SUMMARY.fullmatch(filled[0]):
            continue
        if filled and (len(filled) > 1 or _NUMBER.fullmatch(filled[0])):  # a lone text is a note
            yield number, cells


def read(path: Path, is_heading: Callable[[str], bool]) -> Table:
    """The table starts at the first line with a heading that the caller knows, or else with two numbers."""
    if path.stat().st_size > MAX_BYTES:
        raise BadData(f"{path.name} is larger than the limit of {MAX_BYTES // 10**6} MB for a table")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise BadData(f"{path.name} is not UTF-8 text; save it as CSV UTF-8")
    if text.startswith("# %ECSV"):
        return _described(path.name, text, "ecsv")
    if path.suffix.lower() in (".tbl", ".ipac"):
        return _described(path.name, text, "ipac")
    lines = text.splitlines()
    try:
        for start, line in enumerate(lines):
            for separator in _SEPARATORS:
                cells = _cells(line.lstrip("# "), separator)
                filled = [cell for cell in cells if cell]
                headed = len(filled) > 1 and any(map(is_heading, filled))
                if not headed and (
                    len(filled) < 2 or line.startswith("#") or not all(map(is_number, filled))
                ):
                    continue
                rows = list(_body(lines, start + headed, separator))
                if headed and rows and not any(_NUMBER.match(cell) for cell in rows[0][1]):
                    if any(
                        is_heading(cell)
                        for cell in rows[0][1]
                        if not squeezed(cell).endswith("hz") or len(cell) > 5
                    ):
                        continue  # this was a title
                    units = rows.pop(0)[1] + [""] * len(cells)
                    cells = [f"{cell} {unit}".strip() for cell, unit in zip(cells, units, strict=False)]
                if headed and not (rows and any(_NUMBER.match(cell) for cell in rows[0][1])):
                    continue
                numbers = [cell for _, row in rows for cell in row if is_number(cell)]
                comma = any("," in cell and not _GROUPED.fullmatch(cell) for cell in numbers)
                return Table(path.name, cells if headed else [], rows, comma)
    except csv.Error as error:
        raise BadData(f"{path.name} cannot be read as a table: {error}") from None
    raise BadData(f"{path.name} holds no rows of numbers; a table needs a heading such as freq_ghz, and rows")
