"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from nervelane.service.api import (
    bridges,
    console,
    history,
    jobs,
    models,
    pipelines,
    problems,
    recordings,
    sockets,
    system,
)
from nervelane.service.api.guard import DOCS_FILES, Guard
from nervelane.service.api.service import Service


def create_app(service: Service) -> FastAPI:
    """The routes over `service`, behind the guard."""
    app = FastAPIOffline(
        title="Nervelane",
        summary="EEG and EMG from LSL, decoded into commands.",
        version=version("nervelane"),
        redoc_url=None,
        static_url=DOCS_FILES,
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,  # A generated client's method.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = service
    for module in (system, models, pipelines, sockets, recordings, jobs, history, bridges, console):
        app.include_router(module.router)
    problems.install(app)
    app.add_middleware(Guard, config=service.config)
    if origins := service.config.allowed_origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    document = app.openapi()  # It is cached. Making it later would hold up the heartbeat.
    document["components"]["schemas"]["Problem"] = problems.Problem.model_json_schema(mode="serialization")
    return app
