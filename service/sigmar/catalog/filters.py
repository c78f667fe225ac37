"""Users' conditions and sort keys as SQL expressions. Their text is only ever bound as a parameter."""

import operator
import re
from typing import Any

import sqlalchemy as sa

from sigmar.catalog.table import SHOWN, runs
from sigmar.errors import BadInput, suggestion
from sigmar.manifest.document import dotted_path, parse

_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(
    rf"""\s*([\w.]+)\s*({"|".join(_OPERATORS)})\s*('[^']*'|"[^"]*"|[^\s'"]+)\s*(?:$|and\s+(?=\S))""",
    re.IGNORECASE,
)
_COLUMNS = {column.name: column for column in SHOWN if not isinstance(column.type, sa.JSON)}


def _setting(key: str, example: Any) -> Any:
    """The value of a key among a run's details, swept values or resolved manifest, typed like `example`."""
    elements: Any = runs.c.manifest[dotted_path(key)], runs.c.params[key], runs.c.details[key]
    kind = (
        "as_boolean" if isinstance(example, bool) else "as_string" if isinstance(example, str) else "as_float"
    )
    return sa.func.coalesce(*(getattr(element, kind)() for element in reversed(elements)))


def _expression(connection: sa.Connection, key: str, example: Any) -> Any:
    if key in _COLUMNS:
        return _COLUMNS[key]
    used = sa.select(runs.c.run_id).where(_setting(key, "").is_not(None)).limit(1)
    if not re.fullmatch(r"[\w.]+", key) or not connection.execute(used).first():
        manifest = connection.execute(sa.select(runs.c.manifest).limit(1)).scalar() or {}
        keys = [f"{name}.{key}" for name, part in manifest.items() if isinstance(part, dict) for key in part]
        raise BadInput(f"no run has a result or setting `{key}`; {suggestion(key, [*_COLUMNS, *keys])}")
    return _setting(key, example)


def conditions(connection: sa.Connection, text: str) -> dict[tuple[str, int], Any]:
    """Conditions such as `sigma_r<1e-3 and cleaning.nside_beta=16`, by key and place."""
    found, place = {}, 0
    while place < len(text):
        if not (match := _CONDITION.match(text, place)):
            raise BadInput(
                f"cannot read the condition `{text}`; write it like 'sigma_r<1e-3 and name=s4-deep'"
            )
        key, sign, word = match.groups()
        is_text = word[0] in "'\"" or (key in _COLUMNS and isinstance(_COLUMNS[key].type, sa.String))
        value = (word[1:-1] if word[0] in "'\"" else word) if is_text else parse(word, text, False).data
        if isinstance(value, dict | list | None) or (
            key in _COLUMNS and isinstance(value, str) != isinstance(_COLUMNS[key].type, sa.String)
        ):
            raise BadInput(f"`{key}` cannot be compared with {word}; give a number such as 1e-3")
        found[key, place], place = _OPERATORS[sign](_expression(connection, key, value), value), match.end()
    return found


def ordering(connection: sa.Connection, key: str) -> Any:
    """`key` ascending, or `-key` descending. Runs without it come last."""
    expression = _expression(connection, key.removeprefix("-"), 0.0)
    return sa.nulls_last(expression.desc() if key.startswith("-") else expression.asc())
