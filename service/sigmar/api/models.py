"""The shapes of the API's answers, for its OpenAPI description."""

from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, create_model

from sigmar.catalog.table import SHOWN

_FIELDS: dict[str, Any] = {
    column.name: (Any if isinstance(column.type, sa.JSON) else column.type.python_type | None, ...)
    for column in SHOWN
}
Run: Any = create_model("Run", __doc__="A row of the catalog.", **_FIELDS)

State = Literal["queued", "running", "done", "failed", "cancelled"]


class Page(BaseModel):
    runs: list[Run]
    next_offset: int | None = Field(description="The offset of the next page, if there is one.")


class Stage(BaseModel):
    done: int
    total: int


class Progress(BaseModel):
    runs: int
    runs_done: int
    runs_failed: int
    stages: dict[str, Stage] = Field(description="The tasks that were not in the store, by stage.")


class Submission(BaseModel):
    id: str
    name: str
    status: State
    submitted: str
    submitted_by: str
    finished: str | None
    error: str | None = Field(description="Why it failed, or what it is waiting for.")
    progress: Progress


class Upload(BaseModel):
    reference: str


class Error(BaseModel):
    detail: str
