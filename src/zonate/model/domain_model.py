"""`DomainModel`: fit domains once, save them, and label other slices alike."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from anndata import AnnData

from zonate._version import __version__
from zonate.domains import fitted
from zonate.domains.fitted import Outcome
from zonate.domains.labelling import MOST_DOMAINS
from zonate.domains.methods import METHODS
from zonate.errors import InputError, Option, check_choice, check_number, listing
from zonate.files import atomic_path
from zonate.inputs.batches import BatchKey
from zonate.inputs.tissue import in_place_or_copy
from zonate.model.data import Data, read_data
from zonate.model.formats import SavedModel, read_model, write_model
from zonate.model.outcome import write_outcome
from zonate.progress_bar import showing_progress
from zonate.results.domains import DEFAULT_KEY
from zonate.results.names import check_key


class DomainModel:
    """A model of a tissue's domains, which can label other slices with the same names.

    Parameters
    ----------
    n_domains
        The number of domains, a list of numbers for nested levels, or None to choose it.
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
        known = [field.name for field in fields(METHODS[method].settings)]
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
        self.settings = METHODS[method].settings(**settings)
        self._saved: SavedModel | None = None

    def __repr__(self) -> str:
        numbers, state = self.n_domains, "not fitted"
        if self._saved:
            numbers, state = [len(n.names) for n in self._saved.predictor.namings], "fitted"
        return f"<DomainModel {self.method!r}, n_domains={numbers}, {state}>"

    def fit(
        self,
        adata: AnnData,
        *,
        labels: str | None = None,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
        batch_key: BatchKey = None,
    ) -> Self:
        """Learn the domains of `adata`, which is not changed. The options are `tl.domains`'s."""
        self._fit(adata, labels, layer, spatial_key, library_key, batch_key)
        return self

    def fit_predict(
        self,
        adata: AnnData,
        *,
        labels: str | None = None,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
        batch_key: BatchKey = None,
        key_added: str = DEFAULT_KEY,
        copy: bool = False,
    ) -> AnnData | None:
        """`fit` and then `predict` on the same data, without doing the shared work twice."""
        check_key(key_added, library_key)
        data, outcome = self._fit(adata, labels, layer, spatial_key, library_key, batch_key)
        adata = in_place_or_copy(adata, copy)
        write_outcome(adata, key_added, self._fitted(), data, outcome, applied=False)
        return adata if copy else None

    @showing_progress()
    def predict(
        self,
        adata: AnnData,
        *,
        layer: str | None = None,
        spatial_key: str = "spatial",
        library_key: str | None = None,
        batch_key: BatchKey = None,
        key_added: str = DEFAULT_KEY,
        copy: bool = False,
    ) -> AnnData | None:
        """Label `adata`, writing the same fields as `tl.domains`. Genes are matched by name.

        Each batch's effect is removed first. Tissue unlike anything that the model was fitted on
        still gets the nearest label, but a low confidence.
        """
        saved = self._fitted()
        check_key(key_added, library_key)
        data = read_data(
            adata, self.method, self.use_rep, None, layer, spatial_key, library_key, batch_key
        )
        if self.use_rep is not None and (width := len(data.study.tissue.genes)) != saved.n_features:
            raise InputError(
                f"{data.origin.source} has {width} columns, but the model was fitted on "
                f"{saved.n_features}; give the same features."
            )
        outcome = saved.predictor.predict(data.study)
        adata = in_place_or_copy(adata, copy)
        write_outcome(adata, key_added, saved, data, outcome, applied=True)
        return adata if copy else None

    def rename(self, names: Mapping[Any, str], *, level: int | None = None) -> Self:
        """Give the model's domains new names. Those that end up with the same name are merged.

        Parameters
        ----------
        names
            New names by old name, such as `{"1": "Cortex"}`. Other domains keep theirs.
        level
            The number in a level's name, such as 10 for `obs["domain_10"]`. That level is renamed
            and becomes the main one. By default, the main level.
        """
        saved = self._fitted()
        changes = {str(old): str(new) for old, new in names.items()}
        self._saved = replace(saved, predictor=saved.predictor.renamed(changes, level))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file of arrays and JSON. A failure leaves an older file intact."""
        saved = self._fitted()
        with atomic_path(path) as draft:
            write_model(draft, saved)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, device: str | None = None) -> Self:
        """Open a file that `save` wrote, in this release or an earlier one."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise InputError(f"There is no model file at {path}; zonate run writes model.zonate.")
        try:
            saved = read_model(path)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own
            raise InputError(
                f"{path} is damaged or is not a Zonate model ({type(error).__name__}: {error}); "
                "copy it again, or fit a new one."
            ) from error
        options = {"method": saved.method, "use_rep": saved.use_rep, **saved.settings}
        model = cls(saved.n_domains, device=device, rng=saved.seed, **options)
        model._saved = saved
        return model

    @showing_progress()
    def _fit(
        self,
        adata: AnnData,
        labels: str | None,
        layer: str | None,
        spatial_key: str,
        library_key: str | None,
        batch_key: BatchKey,
    ) -> tuple[Data, Outcome]:
        method = METHODS[self.method]
        method.check_installed()
        if labels is not None and not method.takes_labels:
            raise InputError(
                f"Method {self.method!r} takes no labels; use ", Option("method", "consensus"), "."
            )
        data = read_data(
            adata, self.method, self.use_rep, labels, layer, spatial_key, library_key, batch_key
        )
        rng = np.random.default_rng(self.seed)
        predictor, outcome = fitted.fit(
            method, data.study, self.n_domains, data.guide, self.settings, self.device, rng
        )
        self._saved = SavedModel(
            *(__version__, self.method, self.n_domains, self.use_rep),
            *(len(data.study.tissue.genes), self.seed, asdict(self.settings), predictor),
        )
        return data, outcome

    def _fitted(self) -> SavedModel:
        if self._saved is None:
            raise InputError("The model is not fitted yet; call fit, or use DomainModel.load.")
        return self._saved


def _checked_numbers(n_domains: Any) -> list[int] | None:
    if n_domains is None:
        return None
    several = isinstance(n_domains, Iterable) and not isinstance(n_domains, str)
    numbers = list(n_domains) if several else [n_domains]
    for number in numbers or [n_domains]:
        check_number("n_domains", number, 1, MOST_DOMAINS, whole=True)
    return list(dict.fromkeys(map(int, numbers)))
