"""Find a platform's files by their names or headers, and never take another sample's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from zonate.errors import InputError, Option, listing, notify
from zonate.io.archives import ARCHIVE, PACKED, as_folder, is_archive
from zonate.io.faults import blaming
from zonate.io.tables.columns import coordinates_among_genes
from zonate.io.tables.layout import header_of

TABLE = rf"\.(parquet|csv|tsv|txt){PACKED}"
FOLDER = f"({ARCHIVE})?"
_ACCESSION = r"gs[me]\d+"
# Words of a file's name that say what it holds, not whose it is.
_STOCK_WORDS = {"spatial", "outs", "aggr", "filtered", "raw", "feature", "bc", "cell", "matrix"}
_MOST_NESTED = 12

Tag = frozenset[str]  # the words in a file's name that may name its sample


@dataclass(frozen=True)
class Name:
    """A kind of file: patterns for its usual stem and its ending, and an example for messages."""

    stem: str
    ending: str
    example: str
    header: str | None = None  # a pattern for its lower-case column names, joined by commas
    placed: bool = True  # whether that header has coordinates

    def tag(self, path: Path) -> Tag | None:
        """What `path` adds to the stem, such as a sample's name. None if it is another file."""
        match = re.fullmatch(
            rf"(?i)(.*?)(?:{self.stem})(?P<end>[^.]*?)(?:{self.ending})", path.name
        )
        if match is None or holds_files(path) != (self.ending == FOLDER):
            return None
        return _words(f"{match[1]} {match['end']}")

    def tag_by_header(self, path: Path) -> Tag | None:
        """As `tag`, for a table of any name. Only words such as A or S1 can then name a sample."""
        stem, is_table = re.subn(rf"(?i){TABLE}$", "", path.name)
        if not (self.header and is_table):
            return None
        names = header_of(path)
        fits = re.search(self.header, ",".join(names).lower())
        if fits and bool(coordinates_among_genes(names)) == self.placed:
            return frozenset(filter(_is_mark, _words(stem)))
        return None


@dataclass(frozen=True)
class Source:
    """The file that holds a slice's counts, from which its other files are found."""

    path: Path
    tag: Tag = frozenset()
    rivals: frozenset[Tag] = frozenset()  # of other slices in the same folder

    def beside(self, name: Name, within: str | None = None) -> Path | None:
        """The sample's file of this kind, here or in a folder or archive named like `within`."""
        for widely in (False, True):
            found = [
                (path, tag | outer)
                for folder, outer in self.folders(within, widely=widely)
                for path, tag in _matches(contents(folder), [name])
            ]
            if path := self._own(found):
                return path
        return None

    def require(self, name: Name, role: str, within: str | None = None) -> Path:
        if path := self.beside(name, within):
            return path
        there = [p for folder, _ in self.folders(within) for p in contents(folder)]
        others = [p for p in there if p != self.path and name.tag(p) is None]
        if path := self._own(_matches(others, [name], by_header=True)):
            notify(f"Taking the {role} of {self.path.name} from {path}.")
            return path
        named = " for the same sample" if self.tag else ""
        remedy = [", or name it with ", Option("positions"), "."] if role == "positions" else ["."]
        raise InputError(
            f"Found {self.path}, but not its {role}: expected {name.example}{named} beside it, "
            f"among {listing(p.name for p in there)}. Copy that file there",
            *remedy,
        )

    def folders(self, within: str | None, *, widely: bool = True) -> Iterator[tuple[Path, Tag]]:
        """Where to look, with the words that each place's name adds to its files'.

        `widely` includes whatever bears the sample's name, which may be a large archive.
        """
        here = self.path.parent
        for path in contents(here) if within else ():
            tag = _words(re.sub(rf"(?i){FOLDER}$", "", path.name))
            named = str(within) in path.name.lower() or (widely and tag and self.tag)
            if named and path != self.path and holds_files(path) and _may_be_one(tag, self.tag):
                for folder in nested(path):
                    yield from ((folder / str(within), tag), (folder, tag))
        yield here, frozenset()

    def _own(self, found: list[tuple[Path, Tag]]) -> Path | None:
        # Visium slides share barcodes, so another sample's file would join without complaint.
        own = [path for path, tag in found if tag == self.tag]
        likely = {
            tag: path
            for path, tag in reversed(found)
            if _may_be_one(tag, self.tag) and not any(_may_be_one(tag, r) for r in self.rivals)
        }
        if own:  # of raw_barcodes.tsv and filtered_barcodes.tsv, the one named as the counts are
            words = set(self.path.name.split("_"))
            return max(own, key=lambda path: len(words.intersection(path.name.split("_"))))
        return likely.popitem()[1] if len(likely) == 1 else None


def contents(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    with blaming(folder):
        # Reversed, so that of two copies the Parquet one comes before the CSV one.
        paths = sorted((p for p in folder.iterdir() if not p.name.startswith(".")), reverse=True)
    return sorted(paths, key=is_archive)  # an unpacked copy is quicker to read


def nested(path: Path) -> Iterator[Path]:
    """`path`, unpacked if need be, and then the folders that it merely wraps, such as outs/."""
    for _ in range(_MOST_NESTED):
        yield (path := as_folder(path))
        inner = [p for p in contents(path) if holds_files(p)]
        inner = [p for p in inner if re.fullmatch(rf"(?i)(.*[-_.])?outs{FOLDER}", p.name)] or inner
        if len(inner) != 1:
            return
        path = inner[0]


def find_source(path: Path, names: Sequence[Name], *, by_header: bool = False) -> Source | None:
    """`path` if it has one of `names`, or else the best of them in the folder `path`."""
    if own := _matches([path], names, by_header=by_header):
        tags = {tag for _, tag in _matches(contents(path.parent), names, by_header=by_header)}
        return Source(*own[0], frozenset(tags - {own[0][1]}))
    found = _matches(contents(path), names, by_header=by_header)
    if len({tag for _, tag in found}) > 1 or (by_header and len(found) > 1):
        raise InputError(
            f"{path} holds counts of several samples: {listing(p.name for p, _ in found)}. "
            "Give one of those files, or a list of them."
        )
    return Source(*found[0]) if found else None


def _matches(
    paths: Iterable[Path], names: Sequence[Name], *, by_header: bool = False
) -> list[tuple[Path, Tag]]:
    """Each file with its tag under the first of `names` that fits, in the order of `names`."""
    paths, found = list(paths), {}
    for name in names:
        for path in paths:
            tag = name.tag_by_header(path) if by_header else name.tag(path)
            if tag is not None and path not in found:
                found[path] = tag
    return list(found.items())


def of_one_sample(a: Path, b: Path) -> bool:
    """Whether no mark in two files' names, such as A or S1, tells them apart."""
    ours, theirs = (frozenset(filter(_is_mark, _words(p.name.partition(".")[0]))) for p in (a, b))
    return _may_be_one(ours, theirs)


def _may_be_one(a: Tag, b: Tag) -> bool:
    """Whether two tags may name one sample: one only adds plain words, such as "matched"."""
    names = [frozenset(w for w in tag if not re.fullmatch(_ACCESSION, w)) for tag in (a, b)]
    fewer, more = sorted(names, key=len)
    accessions = a - names[0], b - names[1]
    if all(accessions) and accessions[0] != accessions[1]:  # two records of one sample, at most
        return bool(fewer) and fewer == more
    return not fewer or (fewer <= more and not any(map(_is_mark, more - fewer)))


def _words(text: str) -> Tag:
    """A number stays with the word before it, so that S_1_2 is not S_2_1."""
    words = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _STOCK_WORDS]
    return frozenset(re.findall(rf"{_ACCESSION}|\S+(?: \d+\b)*", " ".join(words)))


def _is_mark(word: str) -> bool:
    return len(word) == 1 or any(map(str.isdigit, word))


def holds_files(path: Path) -> bool:
    return path.is_dir() or is_archive(path)
