"""The output folder. Results appear together once complete, and never cost an earlier one."""

import json
import os
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from zonate._version import __version__
from zonate.errors import InputError, listing
from zonate.pipeline.signals import ignoring

MANIFEST = "zonate-run.json"
_MAIN_FILES = (
    *(MANIFEST, "result.h5ad", "model.zonate", "report.html", "domains.png", "domains.csv"),
    *("genes.csv", "markers.csv", "patterns.csv", "proportions.csv"),
)


class OutputFolder:
    """Files are written to `drafts`, and `publish` moves them into the folder."""

    def __init__(self, path: Path, drafts: Path, inputs: set[Path], overwrite: bool) -> None:
        self.path, self.drafts, self._inputs, self._overwrite = path, drafts, inputs, overwrite

    def check_free(self, names: Iterable[str] = _MAIN_FILES) -> None:
        taken = [name for name in names if (self.path / name).exists()]
        if taken and not self._overwrite:
            raise InputError(
                f"{self.path} already holds results ({listing(taken, 3)}); "
                "choose another --out, or add --overwrite to replace them."
            )
        for name in taken:
            if (self.path / name).resolve() in self._inputs or (self.path / name).is_dir():
                raise InputError(
                    f"{self.path / name} is an input or a folder, and a result would replace it; "
                    "choose another --out."
                )

    @property
    def earlier(self) -> list[Path]:
        """The files of the run that last wrote here."""
        manifest = self.path / MANIFEST
        try:
            names = set(json.loads(manifest.read_bytes())["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [file for file in self.path.iterdir() if file.name in names and file.is_file()]

    def publish(self) -> list[str]:
        names = sorted(file.name for file in self.drafts.iterdir())
        self.check_free([*names, MANIFEST])
        record = {"version": __version__, "files": names}
        (self.drafts / MANIFEST).write_text(json.dumps(record, indent=1), encoding="utf-8")
        # What an earlier run left would pass for part of this one.
        stale = [f for f in self.earlier if f.name not in names and f.resolve() not in self._inputs]
        with ignoring(signal.SIGINT, signal.SIGTERM):
            self._swap([*(file.name for file in stale), *names, MANIFEST])
        return names

    def _swap(self, names: list[str]) -> None:
        """Replace or remove all these files or, if one is locked, none."""
        # Not among the drafts, which are deleted even if putting these back fails.
        aside = Path(mkdtemp(dir=self.path, prefix=".zonate-earlier-"))
        moves = [(self.path / n, aside / n) for n in names if os.path.lexists(self.path / n)]
        moves += [(self.drafts / n, self.path / n) for n in names if (self.drafts / n).exists()]
        done = []
        try:
            for source, target in moves:
                source.replace(target)
                done.append((source, target))
        except OSError as error:
            for was, now in reversed(done):
                now.rename(was)
            aside.rmdir()
            raise InputError(
                f"{self.path / source.name} could not be replaced ({error.strerror}), so the "
                "folder is as it was. Close any program that has it open, or choose another --out."
            ) from error
        shutil.rmtree(aside, ignore_errors=True)


@contextmanager
def output_folder(path: Path, inputs: Iterable[Path], overwrite: bool) -> Iterator[OutputFolder]:
    """Fails at once if the folder cannot be written. One made for nothing is removed again."""
    path = path.expanduser()
    is_new = not path.exists()
    try:
        path.mkdir(parents=True, exist_ok=True)
        drafts = TemporaryDirectory(dir=path, prefix=".zonate-")
    except OSError as error:
        cause = "it is a file" if path.is_file() else error.strerror
        raise InputError(f"Cannot write to {path} ({cause}); choose another --out.") from None
    try:
        with drafts:
            given = {item.expanduser().resolve() for item in inputs}
            folder = OutputFolder(path, Path(drafts.name), given, overwrite)
            # A model that is being applied is not written again, so it is not in the way.
            kept = {"model.zonate"} if (path / "model.zonate").resolve() in given else set()
            folder.check_free(name for name in _MAIN_FILES if name not in kept)
            yield folder
    finally:
        if is_new and not any(path.iterdir()):
            path.rmdir()
