"""The commands. Each gathers its options and calls the pipeline."""

import gc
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
from zonate.cli.groups import GeneTesting, Questions, Session, Source, with_groups
from zonate.cli.startup import load_libraries
from zonate.errors import InputError
from zonate.pipeline.plan import Plan, label_file
from zonate.pipeline.wording import cause

if TYPE_CHECKING:
    from zonate.pipeline.job import Job

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    # A job scheduler's stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="zonate")
    finally:
        gc.freeze()  # the process is ending, and its memory goes back whole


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
    *,
    domains: opt.Domains = None,
    method: opt.Method = "consensus",
    batch_key: opt.BatchKey = None,
    labels: opt.Labels = None,
    pixel_size: opt.PixelSize = None,
    use_rep: opt.UseRep = None,
    gene_method: opt.GeneTest = opt.GeneMethod.SCORE,
    testing: GeneTesting,
    questions: Questions,
    settings: opt.Settings = None,
    seed: opt.Seed = 0,
    device: opt.Device = None,
) -> None:
    """Find spatial genes, domains and markers, and write a report."""
    drawn = [label_file(text)[1] for text in labels or ()]
    with _job(session, source, *questions.paths(), *drawn) as job:
        from zonate.model import DomainModel

        if pixel_size is not None and not labels:
            raise InputError("--pixel-size needs --labels; add that, or leave it out.")
        names = [field.name for field in fields(DomainModel(method=method).settings)]
        for_genes, for_domains = values.settings(settings, values.GENE_SETTINGS[gene_method], names)
        options = {"use_rep": use_rep, "device": device, "rng": seed, **for_domains}
        plan = Plan(
            seed,
            source.min_counts,
            model=DomainModel(values.domain_numbers(domains), method=method, **options),
            batch_key=values.batch_key(batch_key),
            labels=labels or [],
            pixel_size=pixel_size,
            **testing.steps(method=gene_method.value, **for_genes),
            **questions.steps(),
        )
        _carry_out(job, plan, source)


@app.command()
@with_groups
def genes(
    source: Source,
    session: Session,
    testing: GeneTesting,
    gene_method: opt.GeneTestAlone = opt.GeneMethod.SCORE,
    patterns: opt.Patterns = None,
    settings: opt.Settings = None,
    seed: opt.Seed = 0,
) -> None:
    """Find spatial genes, and group them into patterns."""
    with _job(session, source) as job:
        (for_genes,) = values.settings(settings, values.GENE_SETTINGS[gene_method])
        steps = testing.steps(method=gene_method.value, **for_genes)
        _carry_out(job, Plan(seed, source.min_counts, n_patterns=patterns, **steps), source)


@app.command()
@with_groups
def apply(
    model: opt.Model,
    source: Source,
    session: Session,
    batch_key: opt.BatchKey = None,
    *,
    questions: Questions,
    device: opt.Device = None,
) -> None:
    """Label new slices with a saved model."""
    with _job(session, source, model, *questions.paths()) as job:
        from zonate.model import DomainModel

        plan = Plan(
            min_counts=source.min_counts,
            model=DomainModel.load(model, device=device),
            fit=False,
            batch_key=values.batch_key(batch_key),
            **questions.steps(),
        )
        _carry_out(job, plan, source)


@app.command()
@with_groups
def edit(
    results: opt.Results, edits: opt.Edits, session: Session, model: opt.EditedModel = None
) -> None:
    """Apply the names, merges and strokes that were made in a report."""
    results, edits = results.expanduser(), edits.expanduser()
    with _job(session, None, results / "result.h5ad", edits, *filter(None, [model])) as job:
        from zonate.pipeline import editing

        editing.edit(job, results, edits, model)


@app.command()
@with_groups
def demo(session: Session, seed: opt.Seed = 0) -> None:
    """Run everything on a simulated tissue."""
    with _job(session) as job:
        from zonate.model import DomainModel

        _carry_out(job, Plan(seed, genes={}, model=DomainModel(rng=seed)), None)


def _carry_out(job: "Job", plan: Plan, source: Source | None) -> None:
    from zonate.pipeline import checks, steps, writing

    checks.check_unread(job, plan)
    if source:
        job.read(**source.read_options())
    else:
        job.simulate(plan.seed)
    steps.analyse(job, plan)
    writing.write(job, domains=plan.model is not None)


@contextmanager
def _job(session: Session, source: Source | None = None, *more_inputs: Path) -> Iterator["Job"]:
    """Start a job with the shared options, and turn any failure into one line."""
    try:
        cluster = (source.workers, source.scheduler) if source else ()
        load_libraries(session.threads, cluster=any(cluster))
        from zonate.pipeline.job import start

        inputs = [*(source.paths() if source else ()), *more_inputs]
        with start(session.out, inputs, session.overwrite, session.threads, *cluster) as job:
            yield job
    except KeyboardInterrupt:
        _fail("Stopped. Nothing was written.", 130)
    except Exception as error:
        if session.traceback:
            raise
        _fail(f"Error: {cause(error)}", 1)


def _fail(message: str, status: int) -> NoReturn:
    print(" ".join(message.split()), file=sys.stderr)
    raise typer.Exit(status)
