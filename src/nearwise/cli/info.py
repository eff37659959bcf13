from argparse import ArgumentParser, Namespace
from typing import Any

from nearwise.cli import inputs
from nearwise.cli.output import print_facts, print_json

SUMMARY = "verify and describe a catalogue, or any other saved model"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="FILE")
    inputs.add_json_flag(parser)


def run(options: Namespace) -> None:
    (print_json if options.json else print_facts)(_verified(options.catalog))


def _verified(path: str) -> dict[str, Any]:
    from nearwise import Catalog
    from nearwise.catalog import saved as catalogs
    from nearwise.pages import saved as pages
    from nearwise.pages.variants import saved as variants
    from nearwise.storage import archive

    kind, version, has_checksums = archive.summary(path)
    facts: dict[str, Any] = {"kind": kind}
    if kind == catalogs.KIND:
        facts = Catalog.load(path, verify=True).info()
    elif kind in (pages.KIND, pages.SET_KIND):
        pages.verify(path, kind)
    elif kind == variants.KIND:
        variants.load(path)
    else:
        from nearwise import semi_supervised
        from nearwise.core.checks import one_of

        getattr(semi_supervised, one_of("kind of file", kind, semi_supervised.__all__)).load(path)
    verified = "in full" if has_checksums else "only in part; save it again to give it checksums"
    return facts | {"format_version": version, "verified": verified}
