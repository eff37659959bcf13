"""`nearwise label --review`."""

import os
import signal
import sys
import warnings
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from nearwise.cli import inputs
from nearwise.cli.output import print_json, printable, progress
from nearwise.core.errors import InputError, did_you_mean, import_extra

if TYPE_CHECKING:
    from nearwise.data.labelled import Given, Rows
    from nearwise.review.export import ReviewFiles

PATIENCE = 10


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("labelling by hand")
    group.add_argument("--review", action="store_true", help="label rows on a local web page")
    group.add_argument("--no-browser", action="store_true", help="only print the page's address")
    group.add_argument("--host", default="127.0.0.1", help="any but a loopback one needs a token")
    group.add_argument("--port", type=int, default=8077, help="0 takes a free one (default: 8077)")
    group.add_argument(
        "--token",
        default=os.environ.get("NEARWISE_TOKEN"),
        help="what the page asks for; NEARWISE_TOKEN keeps it out of process lists",
    )


def run(options: Namespace, rows: "Rows", given: "Given", model: Any) -> None:
    for module in "fastapi", "filelock", "uvicorn":
        import_extra(module, "serve")
    from nearwise.data.label_lists import ask_if_lists, split
    from nearwise.review.answers import AnswerFile
    from nearwise.review.app import make_app
    from nearwise.review.labels import ReviewLabels
    from nearwise.review.loop import Review
    from nearwise.service.listening import address_of, listen, run_until_stopped

    files, title = _files(options), Path(options.rows).resolve().name
    with ExitStack() as stack:
        labels = ReviewLabels(rows, given, stack.enter_context(closing(AnswerFile(files.answers))))
        if not (options.multi_label or options.single_label):  # the answers may be several each
            ask_if_lists(labels.as_given().classes, "|", is_multi_label=False)
        if labels.set_aside:
            warnings.warn(
                f"{labels.set_aside:,} of the answers in {files.answers} are not used, "
                f"since their rows in {options.rows} have changed, been relabelled or gone",
                stacklevel=2,
            )
        known = {part for name in labels.names for part in (name, *split(name))}
        if known and options.find not in (None, *known):
            hint = did_you_mean(options.find, sorted(known))
            warnings.warn(f"no row is labelled {options.find!r} yet; {hint}", stacklevel=2)
        listener = stack.enter_context(listen(options.host, options.port, options.token))
        with progress("Learning"):
            review = Review(title, rows, labels, model, files, options.find)
        stack.callback(review.trainer.close)

        def announce() -> None:
            address = address_of(options.host, listener)
            _say(*rows.read, f"Answers are kept in {files.answers} ({len(labels.steps):,} so far).")
            _say(f"Review at {address} and press Ctrl-C here to export and stop.")
            if not options.no_browser:
                _open_browser(address)

        run_until_stopped(make_app(review, options.token), listener, PATIENCE, announce)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # another Ctrl-C ends the export
        with progress("Exporting"):
            written = [*map(str, review.export())]
    if options.json:
        print_json({"answers": len(labels.steps), "written": written})
        return
    for path in written:
        print(f"Wrote {printable(path)}")
    if str(files.out) not in written:
        print("The rows were not labelled, since that takes labels of two classes.")


def _files(options: Namespace) -> "ReviewFiles":
    from nearwise.review.export import ReviewFiles

    if options.suggest is not None:
        raise InputError("--review chooses each next row itself, so it takes no --suggest")
    if options.method != "auto" or options.scheduler:
        raise InputError("--review uses the default method, so it takes no --method or --scheduler")
    out = Path(options.out or _default_out(Path(options.rows).resolve()))
    taken = [options.rows, options.labels]
    inputs.check_output(str(out), *taken)
    if out.exists() and not out.is_file():
        raise InputError(f"--review keeps its answers beside --out, so {out} must be a plain file")
    files = ReviewFiles.beside(out, options.save and Path(options.save), bool(options.out))
    if options.labels and files.given.resolve() == Path(options.labels).resolve():
        raise InputError(
            f"this review writes {files.given}; resume it without that file, or give another --out"
        )
    for path in filter(None, (files.out, files.given, files.answers, files.model)):
        inputs.check_output(str(path), *taken)
        taken.append(str(path))
    files.require_own()
    return files


def _default_out(source: Path) -> Path:
    """A folder has no suffix, so all of a name such as 2024.05 counts."""
    from nearwise.review.export import ReviewFiles

    short = source.with_name(f"{source.stem}.labelled.csv")
    if not source.is_dir():
        return short
    out = source.with_name(f"{source.name}.labelled.csv")
    shared, own = ReviewFiles.beside(short).answers, ReviewFiles.beside(out).answers
    if shared.exists() and not own.exists():
        warnings.warn(
            f"{shared} is not used; if its answers are about {source.name}, "
            f"stop and rename it to {own.name}",
            stacklevel=2,
        )
    return out


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def _open_browser(address: str) -> None:
    import webbrowser

    Thread(target=webbrowser.open, args=[address], daemon=True).start()  # some browsers block
