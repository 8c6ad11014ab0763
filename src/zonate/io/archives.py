"""See through gzip, tar and zip, as public repositories pack their downloads."""

import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from zonate.errors import InputError
from zonate.io.faults import blaming

PACKED = r"(\.gz|\.bz2)?"
ARCHIVE = r"\.tar(\.gz|\.bz2|\.xz)?|\.tgz|\.zip"
_READABLE = (
    rf"(?i)(\.(h5(ad)?|mtx|csv|tsv|txt|parquet|(geo)?json|ge[mf]|png|jpe?g){PACKED}|{ARCHIVE})$"
)
# Most of a vendor's bundle, by size, is never read.
_UNUSED = (
    r"(?i)(^|/)(\.|__MACOSX/|analysis/)|(transcripts|tx_file|boundaries|polygons|molecule_info"
    r"|feature_slice|barcode_mappings|zarr)\.[^/]*$"
)
_BLOCK_BYTES = 2**24

# The exit stack of the read in progress, and where it has unpacked each archive.
_unpacked: ContextVar[tuple[ExitStack, dict[Path, Path]]] = ContextVar("unpacked")


def is_archive(path: Path) -> bool:
    return re.search(rf"(?i)({ARCHIVE})$", path.name) is not None and path.is_file()


def ending(path: Path) -> str:
    """The suffix that tells the format: ".h5" for a.H5 and for a.h5.gz."""
    return Path(re.sub(rf"{PACKED}$", "", path.name.lower())).suffix


@contextmanager
def decompressed(path: Path) -> Iterator[Path]:
    """`path`, or a plain copy if it is compressed: HDF5 and Parquet are not read in order."""
    if path.suffix.lower() not in (".gz", ".bz2"):
        yield path
        return
    with TemporaryDirectory(prefix="zonate-", ignore_cleanup_errors=True) as folder:
        with blaming(path), pa.input_stream(path) as stream:
            _copy(stream, Path(folder, path.stem), path)
        yield Path(folder, path.stem)


@contextmanager
def unpacking() -> Iterator[None]:
    """Keep what `as_folder` unpacks until the block ends."""
    copies: dict[Path, Path] = {}
    with ExitStack() as stack:
        stack.callback(_unpacked.reset, _unpacked.set((stack, copies)))
        try:
            yield
        except InputError as error:
            parts = error.message.parts
            for archive, copy in reversed(copies.items()):
                parts = [
                    part.replace(str(copy), str(archive)) if isinstance(part, str) else part
                    for part in parts
                ]
            raise InputError(*parts) from error.__cause__


def as_folder(path: Path) -> Path:
    """`path`, or for an archive a temporary folder of those members that a reader might want."""
    if not is_archive(path):
        return path
    stack, copies = _unpacked.get()
    if path not in copies:
        root = stack.enter_context(TemporaryDirectory(prefix="zonate-", ignore_cleanup_errors=True))
        # Slices are named after their paths, so the copy keeps the end of the archive's.
        copies[path] = Path(root, *path.resolve().parent.parts[1:][-2:], path.name)
        copies[path].mkdir(parents=True)
        with blaming(path, tarfile.TarError, zipfile.BadZipFile, RuntimeError):
            for name, member in _members(path):
                _copy(member, copies[path] / name, path)
    return copies[path]


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Regular files only: no link is followed or made."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as bundle:
            for entry in bundle.infolist():
                if not entry.is_dir() and (name := _wanted(entry.filename)):
                    with bundle.open(entry) as member:
                        yield name, member
        return
    with tarfile.open(path) as tar:
        for info in tar:
            if info.isfile() and (name := _wanted(info.name)) and (file := tar.extractfile(info)):
                yield name, file


def _wanted(name: str) -> str | None:
    """A member's path within the folder. `_UNUSED` also rules out "..", which would leave it."""
    name = str(PurePosixPath(name.replace("\\", "/").replace(":", "_").lstrip("/")))
    return name if re.search(_READABLE, name) and not re.search(_UNUSED, name) else None


def _copy(stream: Any, target: Path, source: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        while block := stream.read(_BLOCK_BYTES):
            if shutil.disk_usage(target.parent).free < 4 * _BLOCK_BYTES:
                raise InputError(
                    f"There is no room to unpack {source} in the temporary folder; "
                    "unpack it yourself, or set TMPDIR to a larger disk."
                )
            file.write(block)
