"""A contract for import-linter: what starts with an underscore stays inside its package."""

import re

from importlinter import Contract, ContractCheck, output


class PrivateImports(Contract):
    def check(self, graph, verbose):
        faults = [
            f"{importer}, line {found['line_number']}: {found['line_contents']}"
            for importer in graph.modules
            for imported in graph.find_modules_directly_imported_by(importer)
            if importer.split(".")[:2] != imported.split(".")[:2]
            for found in graph.get_import_details(importer=importer, imported=imported)
            if re.search(r"[ .]_(?!_)", f"{imported} {found['line_contents']}")
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)
