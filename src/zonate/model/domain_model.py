"""`DomainModel`: fit domains once, save them, and label other slices alike."""

import os
import zipfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from zonate._version import __version__
from zonate.domains import fitted
from zonate.domains.consensus.settings import ConsensusSettings
from zonate.domains.labelling import MOST_DOMAINS, Labelling
from zonate.domains.sece import SeceSettings
from zonate.errors import InputError, check_choice, check_number, listing, notify
from zonate.files import atomic_path
from zonate.inputs import Origin, read_tissue
from zonate.inputs.representation import read_representation
from zonate.inputs.tissue import in_place_or_copy
from zonate.model.archive import read_index, rebuild, write_archive
from zonate.progress_bar import showing_progress
from zonate.results.domains import DEFAULT_KEY, check_key, write_domains
from zonate.tissue import Tissue

FORMAT_VERSION = 1
METHODS: dict[str, Any] = {"consensus": ConsensusSettings, "sece": SeceSettings}
_MOST_FILE_BYTES = 2**30


@dataclass(frozen=True)
class _Stored:
    format: str
    format_version: int
    zonate_version: str
    method: str
    n_domains: list[int] | None
    use_rep: str | None
    n_features: int
    seed: int
    settings: dict[str, Any]
    model: fitted.Fitted


class DomainModel:
    """A model of a tissue's domains, which can label other slices with the same names.

    Parameters
    ----------
    n_domains
        The number of domains, a list of numbers for several levels, or None to choose it.
    method
        `"consensus"`, or `"sece"` for the published method.
    use_rep
        An `obsm` entry to use in place of the counts.
    device
        Where SECE trains, such as `"cpu"` or `"cuda"`. By default a GPU if there is one. The
        consensus method always runs on the CPU.
    rng
        A seed or a generator. The same seed gives the same result.
    **settings
        The method's own settings, listed in the manual's pages on the methods.
    """

    def __init__(
        self,
        n_domains: int | Iterable[int] | None = None,
        *,
        method: str = "consensus",
        use_rep: str | None = None,
        device: str | None = None,
        rng: int | np.random.Generator | None = 0,
        **settings: Any,
    ) -> None:
        check_choice("method", method, METHODS)
        known = [field.name for field in fields(METHODS[method])]
        if unknown := set(settings) - set(known):
            raise InputError(
                f"Method {method!r} has no setting {listing(sorted(unknown))}; "
                f"it has {listing(known, len(known))}."
            )
        if rng is None or isinstance(rng, np.random.Generator):
            rng = int(np.random.default_rng(rng).integers(2**31))
        check_number("rng", rng, 0, 2**63 - 1, whole=True)
        self.n_domains = _checked_numbers(n_domains)
        self.method, self.use_rep, self.device, self.seed = method, use_rep, device, int(rng)
        self.settings = METHODS[method](**settings)
        self._stored: _Stored | None = None

    def __repr__(self) -> str:
        numbers = self._numbers() if self._stored else self.n_domains
        state = "fitted" if self._stored else "not fitted"
        return f"<DomainModel {self.method!r}, n_domains={numbers}, {state}>"

    def fit(
        self,
        adata: AnnData,
        *,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
    ) -> Self:
        """Learn the domains of `adata`, which is not changed. The options are `tl.domains`'s."""
        self._fit(adata, layer, spatial_key, library_key)
        return self

    def fit_predict(
        self,
        adata: AnnData,
        *,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
        key_added: str = DEFAULT_KEY,
        copy: bool = False,
    ) -> AnnData | None:
        """`fit` and then `predict` on the same data, without doing the shared work twice."""
        check_key(key_added, library_key)
        labelling, origin = self._fit(adata, layer, spatial_key, library_key)
        structured = self._require_fit().model.structure_found
        return self._write(adata, key_added, copy, labelling, origin, structured)

    @showing_progress()
    def predict(
        self,
        adata: AnnData,
        *,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
        key_added: str = DEFAULT_KEY,
        copy: bool = False,
    ) -> AnnData | None:
        """Label `adata`, writing the same fields as `tl.domains`. Genes are matched by name.

        Each slice's batch effect is removed first. Tissue unlike anything that the model was
        fitted on still gets the nearest label, but a low confidence.
        """
        stored = self._require_fit()
        check_key(key_added, library_key)
        tissue, origin, features = self._read(adata, layer, spatial_key, library_key)
        if features is not None and features.shape[1] != stored.n_features:
            raise InputError(
                f"{origin.source} has {features.shape[1]} columns, but the model was fitted on "
                f"{stored.n_features}; give the same features."
            )
        labelling, structured = fitted.predict(stored.model, tissue, features, self.device)
        return self._write(adata, key_added, copy, labelling, origin, structured)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file of arrays and JSON. A failure leaves an older file intact."""
        stored = self._require_fit()
        with atomic_path(path) as draft:
            write_archive(draft, stored)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None) -> Self:
        """Open a file that `save` wrote, in this release or an earlier one."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise InputError(f"There is no model file at {path}; zonate run writes model.zonate.")
        try:
            stored = _read_stored(path)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own
            raise InputError(
                f"{path} is damaged or is not a Zonate model ({type(error).__name__}: {error}); "
                "copy it again, or fit a new one."
            ) from error
        options = {"method": stored.method, "use_rep": stored.use_rep, **stored.settings}
        model = cls(stored.n_domains, device=device, rng=stored.seed, **options)
        model._stored = stored
        return model

    @showing_progress()
    def _fit(
        self, adata: AnnData, layer: str | None, spatial_key: str, library_key: str | None
    ) -> tuple[Labelling, Origin]:
        tissue, origin, features = self._read(adata, layer, spatial_key, library_key)
        rng = np.random.default_rng(self.seed)
        model, labelling = fitted.fit(
            tissue, features, self.n_domains, self.settings, self.device, rng
        )
        self._stored = _Stored(
            *("zonate", FORMAT_VERSION, __version__, self.method, self.n_domains, self.use_rep),
            *(len(tissue.genes), self.seed, asdict(self.settings), model),
        )
        return labelling, origin

    def _read(
        self, adata: AnnData, layer: str | None, spatial_key: str, library_key: str | None
    ) -> tuple[Tissue, Origin, np.ndarray | None]:
        if self.use_rep is not None:
            if layer is not None:
                raise InputError("use_rep replaces the counts; give use_rep or layer, not both.")
            return read_representation(adata, self.use_rep, spatial_key, library_key)
        tissue, origin = read_tissue(
            adata, layer=layer, spatial_key=spatial_key, library_key=library_key
        )
        if self.method == "sece":
            origin.require_counts("SECE", "consensus")
        return tissue, origin, None

    def _write(
        self,
        adata: AnnData,
        key: str,
        copy: bool,
        labelling: Labelling,
        origin: Origin,
        structured: bool,
    ) -> AnnData | None:
        check_key(key, origin.library_key)
        model = self._require_fit().model
        params = asdict(model.sece.network.settings if model.sece else self.settings)
        if model.consensus:
            params["smoothing"] = model.consensus.hops
        params = {name: value for name, value in params.items() if value is not None}
        record = {"method": self.method, "params": {**params, "rng": self.seed}, **origin.record()}
        record["structure_found"] = structured
        if self.use_rep is not None:
            record["use_rep"] = self.use_rep
        if (scores := model.evidence) is not None:
            record["evidence"] = pd.DataFrame(
                {"n_domains": np.arange(1, len(scores) + 1), "score": scores}
            )
        if not structured:
            notify("No spatial structure was found, so the domains have a confidence of 0.")
        adata = in_place_or_copy(adata, copy)
        write_domains(adata, key, labelling, self._numbers(), record)
        return adata if copy else None

    def _numbers(self) -> list[int]:
        return [len(ranks) for ranks in self._require_fit().model.numbering]

    def _require_fit(self) -> _Stored:
        if self._stored is None:
            raise InputError("The model is not fitted yet; call fit, or use DomainModel.load.")
        return self._stored


def _checked_numbers(n_domains: Any) -> list[int] | None:
    if n_domains is None:
        return None
    several = isinstance(n_domains, Iterable) and not isinstance(n_domains, str)
    numbers = list(n_domains) if several else [n_domains]
    for number in numbers or [n_domains]:
        check_number("n_domains", number, 1, MOST_DOMAINS, whole=True)
    return list(dict.fromkeys(map(int, numbers)))


def _read_stored(path: Path) -> _Stored:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_FILE_BYTES:
            raise ValueError("it unpacks to more than 1 GB")
        if (member := archive.testzip()) is not None:
            raise ValueError(f"{member} fails its checksum")
        index = read_index(archive)
        if index["format"] != "zonate":
            raise ValueError("it is another program's file")
        if index["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {index['format_version']}, and this Zonate reads up "
                f"to version {FORMAT_VERSION}; upgrade Zonate to open it."
            )
        stored: _Stored = rebuild(_Stored, index, archive)
        return stored
