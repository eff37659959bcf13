"""Graphs in: SciPy matrices, NetworkX graphs, MatrixMarket, GraphML and tables of edges."""

import os
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nearwise.core.errors import InputError
from nearwise.tables.reader import is_path, read_table, suffix_of
from nearwise.tables.roles import role_of
from nearwise.tables.table import Table

MOST_NODES = 50_000_000


class Edges(NamedTuple):
    """A graph as it was given: loops, repeats and one-way edges are still in it."""

    ids: np.ndarray
    weights: Any  # (nodes, nodes), sparse or dense


def is_edge_table(source: Any) -> bool:
    if is_path(source):
        return suffix_of(source) not in (".mtx", ".graphml")
    is_matrix = sp.issparse(source) or isinstance(source, np.ndarray | list)
    return not is_matrix and not hasattr(source, "is_multigraph")


def read_graph(
    graph: Any, source: str | None = None, target: str | None = None, weight: str | None = None
) -> Edges:
    if is_edge_table(graph):
        return _from_table(read_table(graph, source, target, weight), source, target, weight)
    if is_path(graph):
        return _from_file(os.fspath(graph), weight)
    if hasattr(graph, "is_multigraph"):
        return _from_networkx(graph, weight)
    return Edges(np.arange(np.shape(graph)[0]), graph)


def _from_table(table: Table, source: str | None, target: str | None, weight: str | None) -> Edges:
    ends = table.require(source=source, target=target, by_position=True)
    weighted = table.find("weight", weight)
    if weighted is None and table.columns == ["1", "2", "3"]:
        weighted = table.use("weight", 2)
    weights = np.ones(len(table)) if weighted is None else table.numbers(weighted, least=0)
    ids, (rows, columns) = table.ids(*ends)
    return Edges(ids, sp.coo_array((weights, (rows, columns)), shape=(len(ids), len(ids))))


def _from_file(path: str, weight: str | None) -> Edges:
    from xml.etree.ElementTree import ParseError

    import networkx
    import scipy.io

    try:
        if suffix_of(path) == ".mtx":
            nodes = scipy.io.mminfo(path)[0]
            if nodes > MOST_NODES:
                raise InputError(f"{nodes:,} nodes are more than the limit of {MOST_NODES:,}")
            return Edges(np.arange(1, nodes + 1), scipy.io.mmread(path, spmatrix=False))
        graph = networkx.read_graphml(path)
        if all(node.isascii() and node.isdigit() and str(int(node)) == node for node in graph):
            graph = networkx.relabel_nodes(graph, int)
        return _from_networkx(graph, weight)
    except (ValueError, KeyError, ParseError, networkx.NetworkXError) as error:
        raise InputError(f"{path}: {error}") from error


def _from_networkx(graph: Any, weight: str | None) -> Edges:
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
    weights = networkx.to_scipy_sparse_array(graph, weight=weight or next(iter(likely), None))
    return Edges(np.array(nodes, dtype=object if kind is str else np.int64), weights)
