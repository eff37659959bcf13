"""The routes for operators and their tools."""

import prometheus_client as prometheus
from fastapi import FastAPI, Response

from nearwise.service.state import Service


def add_operation(app: FastAPI, service: Service, registry: prometheus.CollectorRegistry) -> None:
    prometheus.ProcessCollector(registry=registry)
    for name, meaning, measure in (
        ("cached_people", "People in memory", lambda: len(service.loaded.people)),
        ("catalog_items", "Items in the catalogue", lambda: len(service.loaded.catalog or ())),
        ("troubles", "Jobs, pages or writes that fail", lambda: len(service.health.troubles)),
    ):
        prometheus.Gauge(f"nearwise_{name}", meaning, registry=registry).set_function(measure)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """The process is running."""
        return {"status": "ok"}

    @app.head("/readyz", include_in_schema=False)
    @app.get("/readyz")
    async def readiness() -> dict[str, str]:
        """The database takes writes. The status is "degraded" if /v1/troubles lists anything."""
        await service.database.check()
        return {"status": "degraded" if service.health.troubles else "ok"}

    @app.get("/v1/service")
    async def describe_service() -> dict[str, bool]:
        """`demo` is true if all that it stores is forgotten when it stops."""
        return {"demo": service.settings.is_demo}

    @app.get("/v1/troubles")
    async def list_troubles() -> dict[str, dict[str, str]]:
        """What is failing in the process that answers, with each cause."""
        return {"troubles": service.health.troubles}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(
            prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST
        )
