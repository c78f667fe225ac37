"""What routes are given."""

from typing import Annotated

from fastapi import Depends, Query, Request

from sigmar.server.service import Service
from sigmar.server.tokens import User

MAX_PAGE = 1000


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _user(request: Request) -> User:
    return request.state.user


TheService = Annotated[Service, Depends(_service)]
Caller = Annotated[User, Depends(_user)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
