"""The commands. Each gathers its options and calls the pipeline."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from zonate._version import __version__
from zonate.cli import options as opt
from zonate.cli import values
from zonate.cli.groups import Session, Source, with_groups
from zonate.errors import InputError
from zonate.pipeline.wording import with_flags

if TYPE_CHECKING:
    from zonate.pipeline.job import Job

# Libraries size their thread pools from these when first imported. PyTorch and Arrow follow OMP.
_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "ARROW_IO_THREADS", "ZARR_THREADING__MAX_WORKERS"),
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    # A job scheduler's stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="zonate")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"zonate {__version__}")
        raise typer.Exit


@app.callback()
def _zonate(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Find spatial genes and tissue domains in spatial transcriptomics data."""


@app.command()
@with_groups
def run(
    source: Source,
    session: Session,
    domains: opt.Domains = None,
    method: opt.Method = opt.DomainMethod.CONSENSUS,
    gene_method: opt.GeneTest = opt.GeneMethod.SCORE,
    use_rep: opt.UseRep = None,
    depth: opt.Depth = "total",
    settings: opt.Settings = None,
    seed: opt.Seed = 0,
    device: opt.Device = None,
) -> None:
    """Find spatial genes, domains and markers, and write a report."""
    with _job(session, source) as job:
        from zonate.domains import sece
        from zonate.model import DomainModel

        names = [field.name for field in fields(DomainModel(method=method.value).settings)]
        for_genes, for_domains = values.settings(settings, values.GENE_SETTINGS[gene_method], names)
        options = {"use_rep": use_rep, "device": device, "rng": seed, **for_domains}
        model = DomainModel(values.domain_numbers(domains), method=method.value, **options)
        if method is opt.DomainMethod.SECE:
            sece.require_torch()
        job.read(source.inputs, **source.read_options())
        job.check_room(model)
        if job.has_expression or use_rep is None:
            spot_depth = values.depth_source(depth)
            job.find_genes(seed, method=gene_method.value, depth=spot_depth, **for_genes)
        job.find_domains(model, fit=True)
        job.write()


@app.command()
@with_groups
def genes(
    source: Source,
    session: Session,
    gene_method: opt.GeneTestAlone = opt.GeneMethod.SCORE,
    covariates: opt.Covariates = None,
    depth: opt.Depth = "total",
    patterns: opt.Patterns = None,
    settings: opt.Settings = None,
    seed: opt.Seed = 0,
) -> None:
    """Find spatial genes, and group them into patterns."""
    with _job(session, source) as job:
        (for_genes,) = values.settings(settings, values.GENE_SETTINGS[gene_method])
        job.read(source.inputs, **source.read_options())
        job.find_genes(
            seed,
            patterns,
            method=gene_method.value,
            depth=values.depth_source(depth),
            covariates=covariates or None,
            **for_genes,
        )
        job.write(domains=False)


@app.command()
@with_groups
def apply(model: opt.Model, source: Source, session: Session, device: opt.Device = None) -> None:
    """Label new slices with a saved model."""
    with _job(session, source, model) as job:
        from zonate.model import DomainModel

        saved = DomainModel.load(model, device=device)
        job.read(source.inputs, **source.read_options())
        job.find_domains(saved, fit=False)
        job.write()


@app.command()
@with_groups
def demo(session: Session, seed: opt.Seed = 0) -> None:
    """Run everything on a simulated tissue."""
    with _job(session) as job:
        from zonate.model import DomainModel

        job.simulate(seed)
        job.find_genes(seed)
        job.find_domains(DomainModel(rng=seed), fit=True)
        job.write()


@contextmanager
def _job(session: Session, source: Source | None = None, *more_inputs: Path) -> Iterator["Job"]:
    """Start a job with the shared options, and turn any failure into one line."""
    try:
        if session.threads:
            most = str(min(session.threads, os.cpu_count() or 1))
            os.environ.update(dict.fromkeys(_THREAD_VARIABLES, most))
        from zonate.pipeline.job import start

        source = source or Source([])
        inputs, cluster = [*source.paths, *more_inputs], (source.workers, source.scheduler)
        with start(session.out, inputs, session.overwrite, session.threads, *cluster) as job:
            yield job
    except KeyboardInterrupt:
        _fail("Stopped. Nothing was written.", 130)
    except Exception as error:
        if session.traceback:
            raise
        _fail(f"Error: {_cause(error)}", 1)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return with_flags(error.message)
    if isinstance(error, MemoryError):
        return f"Out of memory; use larger bins, fewer slices or a larger machine. {error}"
    if isinstance(error, OSError):
        # HDF5's own text runs to several lines of offsets and addresses.
        cause = os.strerror(error.errno) if error.errno and not error.filename else error
        return f"{cause}. Check the disk's free space and the permissions."
    return f"{type(error).__name__}: {error}. Add --traceback to see where it arose."


def _fail(message: str, status: int) -> NoReturn:
    print(" ".join(message.split()), file=sys.stderr)
    raise typer.Exit(status)
