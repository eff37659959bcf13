"""The command line. Commands import the library only when they run, so that help is instant."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from nearwise import InputError, __version__
from nearwise.cli import (
    build,
    compile_,
    demo,
    evaluate,
    export,
    import_,
    info,
    inputs,
    label,
    pages,
    predict,
    recommend,
    refit,
    revise,
    serve,
    similar,
    simulate,
)
from nearwise.cli.output import printable

COMMANDS = (
    demo,
    build,
    revise,
    info,
    recommend,
    similar,
    evaluate,
    pages,
    label,
    predict,
    simulate,
    serve,
    refit,
    export,
    import_,
    compile_,
)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nearwise", description="Learn what to show, and where, from a handful of reactions."
    )
    parser.add_argument("--version", action="version", version=f"nearwise {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        name, summary = command.__name__.rpartition(".")[2].rstrip("_"), command.SUMMARY
        # Abbreviated flags would break as soon as a later release added a similar one.
        options = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        options.set_defaults(run=command.run)
        command.add_arguments(options)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    from nearwise.cli.first_run import compiling_announced

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), compiling_announced():
            warnings.showwarning = lambda message, *_: _complain(f"warning: {message}")
            options.run(options)
            inputs.warn_of_idle_flags(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # how DuckDB reports Ctrl-C
            raise
        return 130
    except OSError as error:
        _complain(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
        return 1
    except (InputError, MemoryError) as error:
        _complain(f"error: {str(error) or 'out of memory'}")
        return 1
    return 0


def _complain(message: str) -> None:
    print(f"nearwise: {printable(message)}", file=sys.stderr)
