"""Graphs in: SciPy matrices, NetworkX graphs, graph files and tables of edges."""

import os
import re
import warnings
import zlib
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.data import graph_files
from nearwise.data.io import scale, shape
from nearwise.data.io.literals import is_number
from nearwise.data.io.reader import read_table
from nearwise.data.io.roles import columns_for, naming, role_of
from nearwise.data.io.source import is_path
from nearwise.data.io.table import Table

MOST_NODES = 50_000_000
_AS_LIKES = "If the rows are users and items, give --likes, or Catalog.from_likes in Python"


class IdGraph(NamedTuple):
    """A graph as it was given: loops, repeats and one-way edges are still in it."""

    ids: np.ndarray
    weights: Any  # (nodes, nodes), sparse or dense


def is_edge_table(source: Any) -> bool:
    if is_path(source):
        return graph_files.format_of(source) is None
    is_matrix = sp.issparse(source) or isinstance(source, np.ndarray | list)
    return not is_matrix and not hasattr(source, "is_multigraph")


def read_graph(
    graph: Any, source: str | None = None, target: str | None = None, weight: str | None = None
) -> IdGraph:
    if is_edge_table(graph):
        return _from_table(read_table(graph, source, target, weight), source, target, weight)
    if is_path(graph):
        return _from_file(os.fspath(graph), weight)
    if hasattr(graph, "is_multigraph"):
        return _from_networkx(graph, weight)
    return IdGraph(np.arange(np.shape(graph)[0]), graph)


def _from_table(
    table: Table, source: str | None, target: str | None, weight: str | None
) -> IdGraph:
    table.find("weight", weight)  # which is then no end of an edge
    ends = table.require(source=source, target=target, by_position=True)
    shape.check_rows(table, ends)
    ids, (rows, columns) = table.ids(*ends)
    if source is None or target is None:
        _check_kinds(table, ends, rows, columns)
    weights = _weights(table, weight, ends)
    return IdGraph(ids, sp.coo_array((weights, (rows, columns)), shape=(len(ids), len(ids))))


def _check_kinds(table: Table, ends: list[int], rows: np.ndarray, columns: np.ndarray) -> None:
    """Two kinds of node that are numbered separately would be merged."""
    head = graph_files.first_lines(table.source) if is_path(table.source) else ""
    is_marked = re.match(r"[%#]\s*bip(artite)?\b", head, re.IGNORECASE)
    names = [table.columns[at] for at in ends]
    is_named = all(len(columns_for(role, names, loosely=True)) == 1 for role in ("user", "item"))
    if (is_marked or is_named) and np.isin(rows, columns, kind="table").any():
        sign = "is marked as bipartite" if is_marked else f"joins {names[0]!r} to {names[1]!r}"
        raise InputError(
            f"{table.name} {sign}, so two kinds of node that share an id would become one. "
            f"{_AS_LIKES}. If they are one kind, name both columns with --source-column and "
            "--target-column, or source= and target="
        )


def _weights(table: Table, name: str | None, ends: list[int]) -> np.ndarray:
    column, doubt = table.find("weight", name), None
    if column is not None:
        weights = table.numbers(column, least=0)
        if name is None and scale.look_like_times(weights):
            warnings.warn(f"{table.name}: the weights look like times", stacklevel=2)
        return weights
    if table.columns == ["1", "2", "3"] and 2 not in ends:
        weights = table.numbers(table.use("weight", 2), least=0)
        if not scale.look_like_times(weights):
            return weights
        del table.used["weight"]
        doubt = "column '3' looks like times. Is it the weight?"
    elif (spare := _possible_weight(table, ends)) is not None:
        doubt = f"column {spare!r} is unused. Is it the weight?"
    if doubt:
        message = f"{table.name}: every edge has weight 1, and {doubt} {naming('weight')}"
        warnings.warn(message, stacklevel=2)
    return np.ones(len(table))


def _possible_weight(table: Table, ends: list[int]) -> str | None:
    for at, name in enumerate(table.columns):
        is_other = role_of(name) == "id" or columns_for("time", [name], loosely=True)
        cells = table.sample(at) if name and at not in ends and not is_other else []
        if cells and all(map(is_number, cells)):
            return name
    return None


def _from_file(path: str, weight: str | None) -> IdGraph:
    from xml.etree.ElementTree import ParseError

    import networkx

    form = graph_files.format_of(path)
    if form not in graph_files.READ:
        raise InputError(
            f"{path} is in the {form} format, which is not read; save it as a table of edges, "
            f"or as one of {', '.join(graph_files.READ)}"
        )
    damage = ValueError, OverflowError, EOFError, RecursionError, zlib.error, ParseError
    try:
        if form == "MatrixMarket":
            return _from_matrix_market(path)
        graph = graph_files.read_gml(path) if form == "GML" else graph_files.read_graphml(path)
        if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", node) for node in graph):
            graph = networkx.relabel_nodes(graph, int)
        return _from_networkx(graph, weight)
    except (*damage, networkx.NetworkXError) as error:
        raise InputError(f"{path}: {error}") from error


def _from_matrix_market(path: str) -> IdGraph:
    import scipy.io

    nodes, columns, entries, *_ = scipy.io.mminfo(path)
    if nodes > MOST_NODES:
        raise InputError(f"{nodes:,} nodes are more than the limit of {MOST_NODES:,}")
    if nodes != columns:
        raise InputError(f"a graph's matrix must be square, and this is {nodes:,} × {columns:,}")
    try:
        return IdGraph(np.arange(1, nodes + 1), scipy.io.mmread(path, spmatrix=False))
    except MemoryError as error:
        raise InputError(f"its {entries:,} entries do not fit in memory") from error


def _from_networkx(graph: Any, weight: str | None) -> IdGraph:
    import networkx

    nodes = list(graph)
    if not nodes:
        raise InputError("the graph is empty")
    kind = str if isinstance(nodes[0], str) else Integral
    for node in nodes:
        if not isinstance(node, kind):
            raise InputError(
                f"node {node!r}: ids must be all integers or all text; "
                "networkx.relabel_nodes(graph, str) makes them so"
            )
    attributes = {name for *_, values in graph.edges(data=True) for name in values}
    if weight is not None and weight not in attributes:
        raise InputError(f"no edge has an attribute {weight!r}")
    likely = sorted((name for name in attributes if role_of(str(name)) == "weight"), reverse=True)
    chosen = weight or next(iter(likely), None)
    if chosen is None and (spare := _numeric_attribute(graph)) is not None:
        doubt = f"attribute {spare!r} is unused. Is it the weight? {naming('weight')}"
        warnings.warn(f"every edge has weight 1, and {doubt}", stacklevel=2)
    try:
        weights = networkx.to_scipy_sparse_array(graph, weight=chosen, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"attribute {chosen!r} must hold numbers: {error}") from error
    return IdGraph(np.array(nodes, dtype=object if kind is str else np.int64), weights)


def _numeric_attribute(graph: Any) -> Any:
    """Of the first edge. A file's attributes are text."""
    *_, values = next(iter(graph.edges(data=True)), [{}])
    for name, value in values.items():
        if role_of(str(name)) not in ("id", "time", "label") and is_number(str(value)):
            return name
    return None
