"""The routes behind the review's page. They serve that page alone, and may change with it."""

import io
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import StrictInt, StringConstraints

from nearwise.core.errors import InputError
from nearwise.data.io import images
from nearwise.review.loop import Review
from nearwise.service.bodies import Strict
from nearwise.service.guard import Guard
from nearwise.service.refusals import NotFound, Refusal
from nearwise.service.strict import StrictRoute

WEB = Path(__file__).with_name("web")
KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    # Images come as blobs, since an <img> could not send the token.
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
LARGEST_PICTURE = 1_200, 1_200

Label = Annotated[str, StringConstraints(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=2_000)]


class Change(Strict):
    version: str


class Answered(Change):
    row: StrictInt
    label: Label | None
    guess: Label | None = None


class Renamed(Change):
    old: Label
    new: Label


def make_app(review: Review, token: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.router.route_class = StrictRoute

    @app.get("/api/state")
    def state() -> Response:
        return _json(review.state())

    @app.post("/api/answer")
    def answer(body: Answered) -> Response:
        review.answer(body.version, body.row, body.label, body.guess)
        return state()

    @app.post("/api/rename")
    def rename(body: Renamed) -> Response:
        review.rename(body.version, body.old, body.new)
        return state()

    @app.get("/api/answers")
    def answers(holding: str = "") -> Response:
        return _json(review.answered(holding))

    @app.get("/api/rows/{row}")
    def card(row: int) -> Response:
        return _json(review.card(row))

    @app.post("/api/undo")
    def undo(body: Change) -> Response:
        review.undo(body.version)
        return state()

    @app.post("/api/export")
    def export() -> Response:
        written, files = review.export(), review.files
        offered = {"out": files.out, "given": files.given}
        downloads = {kind: path.name for kind, path in offered.items() if path in written}
        return _json({"written": [*map(str, written)], "downloads": downloads})

    @app.get("/api/files/{kind}")
    def download(kind: Literal["out", "given"]) -> Response:
        path = review.download(getattr(review.files, kind))
        return FileResponse(path, headers=HEADERS, filename=path.name)

    @app.get("/api/images/{row}")
    def image(row: int) -> Response:
        review.check_row(row)
        if review.rows.images is None:
            raise NotFound("these rows are not images")
        return Response(_picture(review.rows.images[row]), headers=HEADERS, media_type="image/webp")

    pages = {f"/{file.name}": file for file in WEB.iterdir() if file.suffix in KINDS}
    pages["/"] = pages.pop("/index.html")
    for path, file in pages.items():
        page = Response(file.read_bytes(), headers=HEADERS, media_type=KINDS[file.suffix])
        app.add_route(path, page, ["GET"])  # type: ignore[arg-type]
    for error in InputError, MemoryError, OSError, Refusal, RequestValidationError:
        app.add_exception_handler(error, _explain)
    app.add_middleware(Guard, token, pages)
    return app


def _picture(path: Path) -> bytes:
    """Drawn anew, since browsers cannot show every format, and a photograph may be huge."""
    image = images.load(path)
    image.thumbnail(LARGEST_PICTURE)
    image.save(content := io.BytesIO(), "webp", quality=90, method=0)
    return content.getvalue()


def _json(value: Any, status: int = 200) -> Response:
    # Escaped to ASCII, since a file's name may not be valid Unicode.
    return Response(json.dumps(value), status, HEADERS, "application/json")


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return _json({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    if isinstance(error, MemoryError):
        return _json({"detail": "out of memory"}, 503)
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _json({"detail": cause}, 503)
    return _json({"detail": str(error)}, getattr(error, "status", 422))
