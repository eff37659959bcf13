"""A saved labelling model over HTTP, behind the same guard as the rest of the service."""

from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import Field, StrictBool, StrictStr, ValidationError
from starlette.concurrency import run_in_threadpool

from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.chunks import Chunks
from nearwise.data.features.column_kinds import Embedded
from nearwise.semi_supervised.auto.one_text import OneTextClassifier
from nearwise.semi_supervised.targets import results_of
from nearwise.service.bodies import LARGEST_BATCH, Number, Strict
from nearwise.service.guard import Guard
from nearwise.service.quick import QuickResponse
from nearwise.service.strict import StrictRoute

LONGEST_QUICK_TEXT = 2_000  # a longer one is worth a thread

Cell = StrictStr | StrictBool | Number | list[StrictStr] | None


class RowsToLabel(Strict):
    """A row is its cells by column name, or just a text if the model has one column."""

    rows: Annotated[
        list[StrictStr | dict[str, Cell]], Field(min_length=1, max_length=LARGEST_BATCH)
    ]


def make_labelling_app(model: Any, token: str | None = None) -> FastAPI:
    names, one_text = _columns_of(model), OneTextClassifier.of(model)
    _label(
        model, names, [dict.fromkeys(names, None if model.encoder else 0)]
    )  # loads what it needs
    app = FastAPI(openapi_url=None)
    app.router.route_class = StrictRoute
    body = {"content": {"application/json": {"schema": RowsToLabel.model_json_schema()}}}

    @app.get("/health")
    async def health() -> Response:
        return QuickResponse({"status": "ok"})

    @app.post("/v1/labels", openapi_extra={"requestBody": body})
    async def labels(request: Request) -> Response:
        rows = [_cells(row, at, names) for at, row in enumerate(_parsed(await request.body()))]
        text = rows[0][names[0]]
        if (
            one_text
            and len(rows) == 1
            and isinstance(text, str)
            and len(text) <= LONGEST_QUICK_TEXT
        ):
            return QuickResponse({"results": [one_text.result(text)]})
        return QuickResponse({"results": await run_in_threadpool(_label, model, names, rows)})

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return QuickResponse({"detail": str(error)}, 422)

    app.add_middleware(Guard, token, ["/health"])
    return app


def _columns_of(model: Any) -> list[str]:
    if not (hasattr(model, "encoder") and hasattr(model, "feature_names_in_")):
        raise InputError("only a model of the default --method, fitted on a table, can be served")
    columns = model.encoder.columns if model.encoder else []
    if any(isinstance(column, Embedded) and column.medium == "image" for column in columns):
        raise InputError("a model of images cannot be served; give it a folder instead")
    return model.feature_names_in_.tolist()


def _parsed(body: bytes) -> list[str | dict[str, Any]]:
    try:
        return RowsToLabel.model_validate_json(body).rows
    except ValidationError as error:
        fault = error.errors()[0]
        if len(fault["loc"]) > 1:
            raise InputError(
                f"row {fault['loc'][1]} must be a text, or an object of texts, numbers and nulls"
            ) from None
        raise InputError(
            f"{fault['loc'][0] if fault['loc'] else 'the body'}: {fault['msg']}"
        ) from None


def _cells(row: str | dict[str, Any], at: int, names: list[str]) -> dict[str, Any]:
    """Other columns are passed over, as in a file. A misspelt one shows as missing."""
    if isinstance(row, str):
        if len(names) > 1:
            raise InputError(f"row {at} must be an object with the columns {', '.join(names)}")
        return {names[0]: row}
    for name in names:
        if name not in row:
            hint = f"; {did_you_mean(name, [*row])}" if row else ""
            raise InputError(f"row {at} lacks the column {name!r}, which may be null{hint}")
    return row


def _label(model: Any, names: list[str], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    table: Any = {name: np.array([_as_text(row[name]) for row in rows], object) for name in names}
    if model.encoder is None:  # it was fitted on Parquet that held only numbers
        try:
            matrix = np.array([[row[name] for name in names] for row in rows], np.float64)
        except ValueError as error:
            raise InputError(f"every cell must be a number: {error}") from error
        table = Chunks.of_array(matrix, names)
    results = results_of(model, table)
    columns = [
        column.astype(float).round(3) if name.startswith("score") else column
        for name, column in results.items()
    ]
    return [
        dict(zip(results, row, strict=True))
        for row in zip(*(one.tolist() for one in columns), strict=True)
    ]


def _as_text(cell: Any) -> str | None:
    """As a file would hold it, so that a row is read alike whichever rows come with it."""
    if isinstance(cell, list):
        return "|".join(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell
