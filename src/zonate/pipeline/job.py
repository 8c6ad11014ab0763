"""The steps that the commands are made of."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anndata import AnnData

from zonate import datasets, io, tl
from zonate.domains.fitted import check_memory
from zonate.domains.labelling import check_enough_spots
from zonate.errors import InputError, notify
from zonate.inputs.once import unchanging
from zonate.inputs.positions import find_positions
from zonate.inputs.slices import find_slices
from zonate.io.naming import slice_names
from zonate.model import DomainModel
from zonate.pipeline.cluster import dask_client
from zonate.pipeline.console import Display
from zonate.pipeline.folder import OutputFolder, output_folder
from zonate.reporting import report
from zonate.reporting.picture import write_picture
from zonate.reporting.tables import write_tables
from zonate.results.ledger import keep_only_after, last_serial, read_ledger
from zonate.results.spatial_genes import gene_summary
from zonate.runtime.parallel import cluster_client, resources


@dataclass
class Job:
    folder: OutputFolder
    display: Display
    stack: ExitStack  # holds the checked inputs
    adata: AnnData = field(default_factory=AnnData)
    fields: dict[str, Any] = field(default_factory=dict)  # layer, spatial_key and library_key
    title: str | None = None  # of the report
    earlier: int = 0  # the serial of the last result that the input came with

    def take(self, adata: AnnData) -> None:
        """Work on `adata`. Call this again if its counts, positions or slices change."""
        self.adata = adata
        self.stack.close()
        self.stack.enter_context(unchanging(adata))

    def read(self, inputs: list[Path], **options: Any) -> None:
        with self.display.step("Reading"):
            options |= {"lazy": "dask"} if cluster_client() else {}
            self.take(io.read(inputs if len(inputs) > 1 else inputs[0], **options))
        self.title = _title(inputs)
        self.earlier = last_serial(read_ledger(self.adata))
        # Several inputs are joined with their positions and slices in the usual fields.
        kept = ("layer",) if len(inputs) > 1 else ("layer", "spatial_key", "library_key")
        self.fields = {name: options[name] for name in kept}
        self.display.say(" and ".join(map(_counted, self.adata.shape, ("spot", "gene"))))

    def simulate(self, seed: int) -> None:
        self.title = "A simulated tissue"
        with self.display.step("Simulating"):
            self.take(datasets.simulate(8000, 300, 7, rng=seed))

    def check_room(self, model: DomainModel) -> None:
        """Refuse now, not after the genes, what would keep the domains from being fitted."""
        positions = find_positions(self.adata, self.fields.get("spatial_key", "spatial"))
        slices = find_slices(self.adata, positions, self.fields.get("library_key"))[0]
        check_enough_spots(len(slices), model.n_domains)
        check_memory(slices, model.n_domains)

    def find_genes(self, seed: int, n_patterns: int | None = None, **options: Any) -> None:
        with self.display.step("Spatial genes"):
            tl.spatial_genes(self.adata, rng=seed, **options, **self.fields)
        self.display.say(gene_summary(self.adata))
        if self.adata.var["spatially_variable"].sum() >= 2:
            with self.display.step("Gene patterns"):
                tl.gene_patterns(self.adata, n_patterns=n_patterns, rng=seed, **self.fields)

    def find_domains(self, model: DomainModel, *, fit: bool) -> None:
        fields: dict[str, Any] = self.fields | ({"layer": None} if model.use_rep else {})
        with self.display.step("Domains"):
            (model.fit_predict if fit else model.predict)(self.adata, **fields)
            if fit:
                model.save(self.folder.drafts / "model.zonate")
        labels = self.adata.obs["domain"]
        found = _counted(labels.nunique(), "domain")
        self.display.say(f"{found}, on {labels.notna().mean():.1%} of the spots")
        if labels.nunique() > 1 and self.has_expression:
            with self.display.step("Markers"):
                try:
                    tl.markers(self.adata, layer=self.fields.get("layer"))
                except InputError as error:
                    notify("Markers were left out. ", error.message)

    @property
    def has_expression(self) -> bool:
        matrices = self.adata.X is not None or len(self.adata.layers) > 0
        return self.adata.n_vars > 0 and (matrices or self.adata.raw is not None)

    def write(self, *, domains: bool = True) -> None:
        """`domains` is False if this job found none, whatever labels the input came with."""
        drafts = self.folder.drafts
        self.adata.uns.setdefault("zonate", {})["timings"] = dict(self.display.timings)
        with self.display.step("Writing"):
            io.write_h5ad(self.adata, drafts / "result.h5ad")
            # Results that the input came with stay in that file, but are not shown as this run's.
            keep_only_after(self.adata, self.earlier)
            write_tables(self.adata, drafts, "domain" if domains else "")
        try:
            if domains:
                with self.display.step("Report"):
                    write_picture(self.adata, drafts / "domains.png")
                    layer = self.fields.get("layer")
                    report(self.adata, drafts / "report.html", title=self.title, layer=layer)
        except Exception as error:
            # On a full disk, a whole earlier result is worth more than part of a new one.
            if isinstance(error, OSError) and self.folder.earlier:
                raise
            self.folder.publish()
            raise InputError(
                f"The report could not be drawn ({type(error).__name__}: {error}). "
                f"The tables and result.h5ad are in {self.folder.path}."
            ) from error
        names = self.folder.publish()
        self.display.say(f"Wrote to {self.folder.path}: {', '.join(names)}", "green")


def _title(inputs: list[Path]) -> str:
    names = slice_names(inputs)[:3]
    return ", ".join(names) + f" and {len(inputs) - 3} more" * (len(inputs) > 3)


def _counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


@contextmanager
def start(
    out: Path,
    inputs: Iterable[Path],
    overwrite: bool,
    threads: int | None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Job]:
    with (
        output_folder(out, inputs, overwrite) as folder,
        Display().showing_notes() as display,
        dask_client(workers, scheduler) as client,
        resources(threads=threads, client=client),
        ExitStack() as stack,
    ):
        yield Job(folder, display, stack)
