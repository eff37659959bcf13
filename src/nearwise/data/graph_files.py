"""Graph files that are not tables, told apart by their names or their first lines."""

import gzip
import os
import re
import zlib
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from nearwise.core.errors import InputError
from nearwise.data.io.source import suffix_of

READ = ("MatrixMarket", "GraphML", "GML")
_SUFFIXES = {".mtx": "MatrixMarket", ".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF"}
_STARTS = {
    "MatrixMarket": r"\A%%MatrixMarket",
    "GraphML": r"(?s)\A\s*<.*?(?<=[<:])graphml\b",
    "GEXF": r"(?s)\A\s*<.*?(?<=<)gexf\b",
    "XML": r"\A\s*<\?xml",
    "GML": r"^[ \t]*graph\s*\[\s*(directed|multigraph|node|comment|label|name|id|hierarchic)\s",
    "Pajek": r"(?i)^\*vertices\s+\d",
    "DOT": r'^[ \t]*(strict\s+)?(di)?graph(\s+(\w+|"[^"\n]*"))?\s*\{',
    "DIMACS": r"^p (edge|sp|col|max|min) \d+ \d+",
    "UCINET DL": r"(?i)\Adl[\s,]+n\s*=",
    "GDF": r"\Anodedef>",
    "node-link JSON": r'(?s)\A\s*\{.*?"(nodes|links|edges)"\s*:\s*\[',
}


def opened(path: Any) -> IO[bytes]:
    opener: Any = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    return opener(path, "rb")


def first_lines(path: Any) -> str:
    """Empty for a pipe, which can be read only once."""
    if not Path(path).is_file():
        return ""
    try:
        with opened(path) as file:
            return file.read(4096).decode("utf-8-sig", "replace")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: {error}") from error


def format_of(path: Any) -> str | None:
    """None for a table."""
    head = first_lines(path)
    found = (name for name, start in _STARTS.items() if re.search(start, head, re.MULTILINE))
    return _SUFFIXES.get(suffix_of(path)) or next(found, None)


def read_gml(path: str) -> Any:
    """A NetworkX graph. Its nodes are the labels if those can serve as ids."""
    import networkx

    with opened(path) as file:
        text = file.read().decode("utf-8-sig")
    # Without this key, NetworkX refuses a repeated edge.
    text = re.sub(r"(?m)^\s*multigraph\s+\d", "", text)
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
    graph = networkx.parse_gml(text, label=None)
    labels = dict(graph.nodes(data="label"))
    are_ids = len({*map(str, labels.values())} - {"None", ""}) == len(labels)
    return networkx.relabel_nodes(
        graph, {node: str(label if are_ids else node) for node, label in labels.items()}
    )


def read_graphml(path: str) -> Any:
    """A NetworkX graph. NetworkX's own reader leaves out defaults and nested graphs."""
    import networkx

    with opened(path) as file:
        root = ElementTree.parse(file).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if (count := len(root.findall("graph"))) != 1:
        raise InputError(f"it holds {count} graphs, and must hold exactly one")
    for tag in "hyperedge", "locator":
        if root.find(f".//{tag}") is not None:
            raise InputError(f"a <{tag}> cannot be read; list plain edges in the file itself")
    keys = [key for key in root.findall("key") if key.get("for", "all") in ("edge", "all")]
    names = {key.get("id"): key.get("attr.name", key.get("id")) for key in keys}
    defaults = {names[key.get("id")]: key.findtext("default") for key in keys}
    graph = networkx.MultiDiGraph()
    graph.add_nodes_from(_required(node, "id") for node in root.iter("node"))
    for part in root.iter("graph"):
        usual = "true" if part.get("edgedefault") == "directed" else "false"
        for edge in part.findall("edge"):
            given = {
                names.get(at.get("key"), at.get("key")): at.text for at in edge.findall("data")
            }
            values = {
                name: text for name, text in [*defaults.items(), *given.items()] if text is not None
            }
            ends = _required(edge, "source"), _required(edge, "target")
            ways = [ends] if edge.get("directed", usual) in ("true", "1") else [ends, ends[::-1]]
            graph.add_edges_from((*way, None, values) for way in dict.fromkeys(ways))
    return graph


def _required(element: ElementTree.Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"an element <{element.tag}> has no {name}")
    return element.attrib[name]
