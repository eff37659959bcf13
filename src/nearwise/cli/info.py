from argparse import ArgumentParser, Namespace

from nearwise.cli import inputs
from nearwise.cli.output import print_facts, print_json

SUMMARY = "describe a catalogue"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalog", metavar="CATALOG")
    inputs.add_json_flag(parser)


def run(options: Namespace) -> None:
    from nearwise import Catalog

    (print_json if options.json else print_facts)(Catalog.load(options.catalog).info())
