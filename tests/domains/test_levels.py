import numpy as np
import pytest

import zonate as zn
from zonate.domains.shared.nesting import choose_parents


def nests(adata, fine, coarse):
    return (adata.obs.groupby(fine, observed=True)[coarse].nunique() == 1).all()


def test_each_level_subdivides_the_one_before(small, method):
    zn.tl.domains(small, [5, 2, 3], **method)
    assert small.obs["domain"].equals(small.obs["domain_5"])
    assert nests(small, "domain_5", "domain_3")
    assert nests(small, "domain_3", "domain_2")
    tree = small.uns["domain"]["tree"].query("level == 'domain_5'")
    parents = small.obs.groupby("domain_5", observed=True)["domain_3"].first()
    assert list(tree["parent"]) == list(parents[tree["domain"]])


def test_an_open_number_adds_a_finer_level(tissue):
    zn.tl.domains(tissue)
    k = tissue.obs["domain"].nunique()
    assert list(tissue.uns["domain"]["level_keys"]) == [f"domain_{k}", f"domain_{2 * k}"]
    assert tissue.obs["domain"].equals(tissue.obs[f"domain_{k}"])
    assert nests(tissue, f"domain_{2 * k}", "domain")


def test_a_coarse_domain_that_holds_no_majority_still_gets_a_child():
    fine, coarse = np.array([0, 0, 0, 1, 1, 1, 2, 2]), np.array([0, 0, 0, 0, 0, 1, 0, 0])
    assert choose_parents(fine, 3, coarse, 2).tolist() == [0, 1, 0]


def test_a_renamed_level_becomes_the_main_one_and_is_saved(small, tmp_path):
    model = zn.DomainModel([2, 4]).fit(small)
    before = model.predict(small, copy=True).obs
    model.rename({1: "A", "2": "A", "3": "L2/3"}, level=4).save(tmp_path / "m")
    after = zn.DomainModel.load(tmp_path / "m").predict(small, copy=True).obs
    expected = before["domain_4"].astype(str).replace({"1": "A", "2": "A", "3": "L2/3"})
    assert list(after["domain"]) == list(expected)
    assert after["domain_2"].equals(before["domain_2"])
    with pytest.raises(zn.InputError, match="no domain '9'"):
        model.rename({"9": "B"})
