"""A saved labelling model over HTTP, behind the same guard as the rest of the service."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import Field, StrictBool, StrictStr, ValidationError
from starlette.concurrency import run_in_threadpool

from nearwise.core.errors import InputError, did_you_mean
from nearwise.data.features.column_kinds import Embedded
from nearwise.data.features.encoder import TableEncoder
from nearwise.data.io.reader import read_table
from nearwise.data.io.source import Source
from nearwise.semi_supervised.auto.one_text import OneTextClassifier
from nearwise.semi_supervised.new_rows import as_in_the_fit, encoder_of, features_of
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
    encoder, one_text = _checked_encoder(model), OneTextClassifier.of(model)
    names = [*dict.fromkeys(column.name for column in encoder.columns)]
    label = partial(_label, model, encoder)
    label([dict.fromkeys(names, None if model.encoder else 0)])  # loads what it needs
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
        return QuickResponse({"results": await run_in_threadpool(label, rows)})

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> Response:
        return QuickResponse({"detail": str(error)}, 422)

    app.add_middleware(Guard, token, ["/health"])
    return app


def _checked_encoder(model: Any) -> TableEncoder:
    if not hasattr(model, "encoder") or (encoder := encoder_of(model)) is None:
        raise InputError("only a model of the default --method, fitted on a table, can be served")
    if any(isinstance(one, Embedded) and one.medium == "image" for one in encoder.columns):
        raise InputError("a model of images cannot be served; give it a folder instead")
    return encoder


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


def _label(model: Any, encoder: TableEncoder, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    source, cells = as_in_the_fit(Source(None), model), {}
    for column in encoder.columns:
        marks = source.list_separator or getattr(column, "separator", "|"), source.decimal or "."
        cells[column.name] = np.array([_as_text(row[column.name], *marks) for row in rows], object)
    table = read_table(replace(source, table=cells))
    results = results_of(model, features_of(table, encoder, model))
    columns = [
        column.astype(float).round(3) if name.startswith("score") else column
        for name, column in results.items()
    ]
    return [
        dict(zip(results, row, strict=True))
        for row in zip(*(one.tolist() for one in columns), strict=True)
    ]


def _as_text(cell: Any, separator: str, decimal: str) -> str | None:
    """As a file would hold it, so that a row is read alike whichever rows come with it."""
    if isinstance(cell, list):
        return separator.join(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else cell
