"""A command's data, folder and display, for as long as it runs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anndata import AnnData

from zonate import datasets, io
from zonate.errors import InputError
from zonate.inputs.once import unchanging
from zonate.io.naming import slice_names
from zonate.io.samples import read_sheet
from zonate.pipeline.cluster import dask_client
from zonate.pipeline.console import Display
from zonate.pipeline.folder import OutputFolder, output_folder
from zonate.pipeline.wording import cause, counted
from zonate.results.ledger import last_serial, read_ledger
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
    failures: dict[str, Exception] = field(default_factory=dict)  # by step

    def take(self, adata: AnnData) -> None:
        """Work on `adata`. Call this again if its counts, positions or slices change."""
        self.adata = adata
        self.stack.close()
        self.stack.enter_context(unchanging(adata))

    def read(self, inputs: list[Path], sheet: Path | None = None, **options: Any) -> None:
        with self.display.step("Reading"):
            options |= {"lazy": "dask"} if cluster_client() else {}
            if sheet:
                self.take(io.read_samples(sheet, **options))
            else:
                self.take(_read(inputs, options))
        self.title = sheet.stem if sheet else _title(inputs)
        self.earlier = last_serial(read_ledger(self.adata))
        # Several inputs are joined with their positions and slices in the usual fields.
        kept = ("layer", "spatial_key", "library_key") if len(inputs) == 1 else ("layer",)
        self.fields = {name: options[name] for name in kept if name in options}
        self.display.say(" and ".join(map(counted, self.adata.shape, ("spot", "gene"))))

    def simulate(self, seed: int) -> None:
        self.title = "A simulated tissue"
        with self.display.step("Simulating"):
            self.take(datasets.simulate(8000, 300, 7, rng=seed))

    @property
    def layer(self) -> str | None:
        return self.fields.get("layer")

    @property
    def layout(self) -> dict[str, Any]:
        """Where the positions and the slices are."""
        return {name: value for name, value in self.fields.items() if name != "layer"}

    @property
    def has_expression(self) -> bool:
        matrices = self.adata.X is not None or len(self.adata.layers) > 0
        return self.adata.n_vars > 0 and (matrices or self.adata.raw is not None)

    @contextmanager
    def attempt(self, step: str) -> Iterator[None]:
        """A step whose failure must not cost the finished results. The command fails at its end."""
        try:
            with self.display.step(step):
                yield
        except Exception as error:
            self.failures[step] = error
            self.display.say(f"{step} failed: {cause(error)}", "red")


def _read(inputs: list[Path], options: dict[str, Any]) -> AnnData:
    try:
        return io.read(inputs if len(inputs) > 1 else inputs[0], **options)
    except InputError as error:
        if _is_sheet(inputs[0]):
            raise InputError(f"{inputs[0]} is a sample sheet; give it with --samples.") from error
        raise


def _is_sheet(path: Path) -> bool:
    try:
        return path.suffix.lower() in (".csv", ".tsv", ".txt") and not read_sheet(path).empty
    except InputError:
        return False


def _title(inputs: list[Path]) -> str:
    names = slice_names(inputs)[:3]
    return ", ".join(names) + f" and {len(inputs) - 3} more" * (len(inputs) > 3)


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
