"""A job's results as files."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from zonate import io
from zonate.errors import InputError
from zonate.pipeline.job import Job
from zonate.pipeline.wording import cause
from zonate.reporting import report
from zonate.reporting.picture import write_picture
from zonate.reporting.tables import write_tables
from zonate.results.ledger import keep_only_after
from zonate.runtime.parallel import thread_count


def write(job: Job, *, domains: bool = True, genes: Iterable[str] = ()) -> None:
    """`domains` is False if the job found none, whatever labels the input came with."""
    adata, drafts = job.adata, job.folder.drafts
    adata.uns.setdefault("zonate", {})["timings"] = dict(job.display.timings)
    with job.display.step("Writing"):
        io.write_h5ad(adata, drafts / "result.h5ad")
    # Results that the input came with stay in that file, but are not shown as this run's.
    keep_only_after(adata, job.earlier)
    # Arrow writes the tables without Python's lock, which drawing the report mostly holds.
    with _meanwhile(write_tables, adata, drafts, "domain" if domains else ""):
        if domains or genes:
            with job.attempt("Report"):
                if domains:
                    write_picture(adata, drafts / "domains.png")
                report(adata, drafts / "report.html", title=job.title, genes=genes, layer=job.layer)
    for error in job.failures.values():
        # On a full disk, a whole earlier result is worth more than part of a new one.
        if isinstance(error, OSError) and job.folder.earlier:
            raise error
    names = job.folder.publish()
    job.display.say(f"Wrote to {job.folder.path}: {', '.join(names)}", "green")
    if job.failures:
        causes = " ".join(f"{step} failed: {cause(e)}" for step, e in job.failures.items())
        kept = f"The other results are in {job.folder.path}."
        raise InputError(f"{causes} {kept}") from next(iter(job.failures.values()))


@contextmanager
def _meanwhile(task: Callable[..., object], *arguments: object) -> Iterator[None]:
    """Run the task beside the block, if a second thread is allowed. Both end before this does."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(copy_context().run, task, *arguments)
        if thread_count() == 1:
            running.result()
        yield
        running.result()
