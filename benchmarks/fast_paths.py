"""What each hand-written fast path gains over the plain way.

python benchmarks/fast_paths.py [streams] [lanes] [routes]
"""

import asyncio
from typing import Annotated

import numpy as np
import scipy.sparse as sp
from fastapi import FastAPI, Query, Request, Response
from fastapi.routing import APIRoute
from measure import median_seconds, report, run_named

from nearwise.core.compiling import kernel
from nearwise.core.streams import new_stream, uniform
from nearwise.graph.products import empty_panel, multiply_subtract
from nearwise.ranking.search.quantised import BLOCK, decode
from nearwise.service.bodies import Name
from nearwise.service.people.bodies import PickRequest
from nearwise.service.quick import QuickRoute


def compare(what: str, fast, plain, calls: int) -> None:
    ours, theirs = (median_seconds(work, 21) / calls for work in (fast, plain))
    report(what, ours * 1e6, "µs", f"{theirs / ours:.1f}× as fast as {theirs * 1e6:.3g} µs")


@kernel
def from_generator(rng):
    return rng.random()


def streams() -> None:
    stream, rng, calls = new_stream(0), np.random.default_rng(0), range(1_000)
    compare(
        "a kernel call with a stream, against a Generator",
        lambda: [uniform(stream) for _ in calls],
        lambda: [from_generator(rng) for _ in calls],
        len(calls),
    )


@kernel
def decode_all(codes, weights, out):
    for block in codes:
        decode(block, weights, np.float32(0), out)


@kernel
def decode_all_plainly(codes, weights, out):
    for block in codes:
        out[:] = 0
        for j in range(len(weights)):
            row, weight = block[j], weights[j]
            for item in range(len(out)):
                out[item] += weight * np.float32(row[item])


@kernel
def multiply_plainly(starts, columns, weights, panel, out):
    for row, total in enumerate(out):
        for j in range(len(total)):
            total[j] = -total[j]
        for at in range(starts[row], starts[row + 1]):
            other, weight = panel[columns[at]], weights[at]
            for j in range(len(total)):
                total[j] += weight * other[j]


def lanes() -> None:
    graph = sp.random_array((10_000, 10_000), density=0.0015, format="csr", dtype="f4", rng=0)
    product = (
        graph.indptr,
        graph.indices,
        graph.data,
        *(empty_panel(10_000, "f4") for _ in range(2)),
    )
    compare(
        "a sparse product with lanes, against a plain loop",
        lambda: multiply_subtract(*product),
        lambda: multiply_plainly(*product),
        1,
    )
    codes = np.random.default_rng(0).integers(-127, 127, (300, 64, BLOCK), np.int8)
    arguments = codes, np.ones(64, np.float32), np.empty(BLOCK, np.float32)
    compare(
        "scoring a block with lanes, against a plain loop",
        lambda: decode_all(*arguments),
        lambda: decode_all_plainly(*arguments),
        len(codes),
    )


def routes() -> None:
    async def picks(person: Name, wanted: Annotated[PickRequest, Query()], request: Request):
        return Response(b"{}")

    async def ignore(message=None):
        return {"type": "http.request"}

    def requests_to(kind: type[APIRoute]):
        app = FastAPI()
        app.router.add_api_route("/{person}", picks, route_class_override=kind)
        scope = {"type": "http", "method": "GET", "path": "/a", "query_string": b"count=10"}

        async def many() -> None:
            for _ in range(500):
                await app(scope | {"headers": []}, ignore, ignore)

        return lambda: asyncio.run(many())

    compare("a quick route, against FastAPI's", requests_to(QuickRoute), requests_to(APIRoute), 500)


if __name__ == "__main__":
    run_named({work.__name__: work for work in (streams, lanes, routes)})
