import logging
from argparse import ArgumentParser, Namespace

from nearwise import InputError
from nearwise.cli.output import progress

SUMMARY = "compile the inner loops now, so that no later run has to"
JOBS = "picks", "pages", "labels", "policies"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", metavar="JOB", nargs="*", help=f"any of {', '.join(JOBS)}; or all")


def run(options: Namespace) -> None:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    from nearwise.core import checks
    from nearwise.core.compiling import thread_count

    jobs = [checks.one_of("JOB", job, JOBS) for job in dict.fromkeys(options.jobs or JOBS)]
    workers = min(thread_count(), len(jobs))
    with (
        progress("Compiling, which takes a minute or two"),
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
    ):
        for job, count in zip(jobs, pool.map(compile_job, jobs), strict=True):
            print(f"{job}: compiled {count} kernels" if count else f"{job}: already compiled")


def compile_job(job: str) -> int:
    """Returns the number of kernels that were not compiled before."""
    import gc
    import tempfile
    from pathlib import Path

    from nearwise.cli import rehearsal
    from nearwise.cli.first_run import on_compiling

    compiled: list[logging.LogRecord] = []

    def note(record: logging.LogRecord) -> None:
        if error := getattr(record, "unsaved", None):
            raise InputError(f"cannot keep the compiled code: {error}")
        compiled.append(record)

    gc.disable()  # the compiler makes millions of objects, and frees few
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, on_compiling(note):
        getattr(rehearsal, job)(Path(folder))
    gc.enable()
    return len(compiled)
