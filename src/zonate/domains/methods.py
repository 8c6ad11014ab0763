"""The one table of domain methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from zonate.arrays import Float64
from zonate.domains import sece
from zonate.domains.consensus import fit as consensus
from zonate.domains.consensus.predict import Consensus
from zonate.domains.consensus.settings import ConsensusSettings
from zonate.domains.labelling import Labelling, Study
from zonate.domains.sece import clustering
from zonate.domains.training import Training


class Labeller(Protocol):
    """A fitted method: a frozen dataclass of `stored` fields."""

    def predict(self, study: Study) -> Labelling: ...

    def params(self) -> dict[str, Any]:
        """The settings that were chosen from the data."""


@dataclass(frozen=True)
class Method:
    settings: type
    labeller: type[Labeller]
    # Returns the labeller, its labels, and the evidence if the number of domains was left open.
    fit: Callable[[Training], tuple[Labeller, Labelling, Float64 | None]]
    needs_counts: bool = False
    takes_labels: bool = False
    check_installed: Callable[[], None] = lambda: None


METHODS = {
    "consensus": Method(ConsensusSettings, Consensus, consensus.fit, takes_labels=True),
    "sece": Method(
        sece.SeceSettings,
        clustering.Sece,
        clustering.fit,
        needs_counts=True,
        check_installed=sece.require_torch,
    ),
}
