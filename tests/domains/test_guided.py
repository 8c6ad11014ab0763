import numpy as np
import pytest
from scipy.spatial import KDTree

import zonate as zn

NAMES = {"1": "Cortex", "2": "L2/3", "3": "Medulla", "4": "Tumour"}


@pytest.fixture(scope="module")
def _study():
    adata = zn.datasets.simulate(5000, 150, 4, effect=1.2, n_slices=2, batch_effect=0.4, rng=5)
    adata.obs["name"] = adata.obs["true_domain"].map(NAMES).astype(object)
    first = np.flatnonzero(adata.obs["sample"] == "slice 1")
    positions, names = adata.obsm["spatial"][first], adata.obs["name"].to_numpy()[first]
    rng, drawn = np.random.default_rng(0), np.full(adata.n_obs, None)
    for name in NAMES.values():
        centres = positions[rng.choice(np.flatnonzero(names == name), 3)]
        dabs = KDTree(positions).query(centres, 7)[1].ravel()
        drawn[first[dabs[names[dabs] == name]]] = name
    adata.obs["strokes"] = drawn
    return adata


@pytest.fixture
def study(_study):
    return _study.copy()


def accuracy(adata):
    return (adata.obs["domain"].astype(object) == adata.obs["name"]).mean()


def test_a_few_dabs_name_every_slice(study):
    zn.tl.domains(study, labels="strokes")
    assert list(study.obs["domain"].cat.categories) == sorted(NAMES.values())
    assert accuracy(study[study.obs["sample"] == "slice 2"]) > 0.9
    assert study.obs["domain_confidence"].median() > 0.6


def test_a_saved_model_carries_the_names(study, tmp_path):
    first, second = (study[study.obs["sample"] == name].copy() for name in ("slice 1", "slice 2"))
    zn.DomainModel().fit(first, labels="strokes").save(tmp_path / "m")
    zn.DomainModel.load(tmp_path / "m").predict(second)
    assert accuracy(second) > 0.9


def test_one_wrong_label_in_ten_does_little_harm(study):
    drawn = np.flatnonzero(study.obs["strokes"].notna())[::10]
    study.obs.iloc[drawn, -1] = np.roll(study.obs["strokes"].to_numpy()[drawn], 3)
    zn.tl.domains(study, labels="strokes")
    assert accuracy(study) > 0.88


def test_tissue_without_a_name_is_doubted_or_found(study):
    study.obs.loc[study.obs["strokes"] == "Tumour", "strokes"] = None
    unnamed = study.obs["name"] == "Tumour"
    confidence = zn.tl.domains(study, labels="strokes", copy=True).obs["domain_confidence"]
    assert confidence[unnamed].median() < 0.4 < confidence[~unnamed].median()
    zn.tl.domains(study, 4, labels="strokes")
    assert (unnamed == (study.obs["domain"] == "1")).mean() > 0.97


def test_a_label_that_the_expression_contradicts_is_reported(study, caplog):
    cortex = np.flatnonzero(study.obs["name"] == "Cortex")
    study.obs["strokes"] = study.obs["name"]
    study.obs.iloc[cortex[::12], -1] = "Scattered"
    zn.tl.domains(study, labels="strokes")
    kept = study.uns["domain"]["label_agreement"].set_index("domain")["share_kept"]
    assert kept["Scattered"] < 0.5 < kept.drop("Scattered").min()
    assert "contradicts the labels 'Scattered'" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "absent"}, "must name a column"),
        ({"labels": "strokes", "n_domains": 3}, "at least 4"),
        ({"labels": "strokes", "n_domains": [4, 8]}, "one number"),
        ({"labels": "strokes", "method": "sece"}, "takes no labels"),
    ],
)
def test_impossible_requests_are_refused(study, options, message):
    with pytest.raises(zn.InputError, match=message):
        zn.tl.domains(study, **options)
