"""The application: the API, the pages and the health checks, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import SQLAlchemyError

from sigmar.api import failures, models, runs, submissions
from sigmar.api.depends import TheService
from sigmar.api.guard import Guard
from sigmar.server.service import Service
from sigmar.web import pages

health = APIRouter(tags=["operations"])
monitoring = APIRouter(tags=["operations"])


@health.get("/health")
async def alive(service: TheService) -> dict[str, str]:
    """Whether the process works. It does not ask the database or the store, which a restart would not cure."""
    if not service.dispatcher.is_alive():
        raise HTTPException(503, "the dispatcher has stopped")
    return {"status": "ok"}


@health.get("/health/ready")
def ready(service: TheService) -> dict[str, str]:
    """Whether submissions can be accepted."""
    try:
        service.queue.listed(1)
    except SQLAlchemyError:
        raise HTTPException(503, "the database cannot be reached") from None  # strangers get no details
    return {"status": "ok"}


@monitoring.get("/metrics", response_class=PlainTextResponse)
def metrics(service: TheService) -> Response:
    counts = service.queue.counts()
    for status in get_args(models.State):
        service.metrics.submissions.labels(status).set(counts.get(status, 0))
    service.metrics.runs.set(service.catalog.count())
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def dispatching(_: FastAPI) -> AsyncIterator[None]:
        service.dispatcher.start()
        yield
        service.dispatcher.close()

    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(
        title="sigmar", version=version("sigmar"), lifespan=dispatching, docs_url=None, redoc_url=None
    )
    app.state.service = service
    errors: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": models.Error, "description": "Bad input, a missing token, or a limit passed."},
        503: {"model": models.Error, "description": "The database or the store is out of reach."},
    }
    app.include_router(health)
    for router in (submissions.router, runs.router, monitoring):
        # The guard checks the token; this only declares it.
        app.include_router(router, responses=errors, dependencies=[Depends(HTTPBearer(auto_error=False))])
    app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(pages.__file__).with_name("static")))
    for kind in failures.HANDLED:
        app.add_exception_handler(kind, failures.answer)
    app.add_middleware(Guard, service=service)
    return app
