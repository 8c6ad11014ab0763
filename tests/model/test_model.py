import json
import zipfile
from pathlib import Path

import anndata
import numpy as np
import pytest

import zonate as zn
from zonate.model.archive import read_archive, write_archive


@pytest.fixture(scope="module")
def pair():
    both = zn.datasets.simulate(4000, 200, 5, effect=1.3, n_slices=2, batch_effect=0.5, rng=2)
    return both[:2000].copy(), both[2000:].copy()


@pytest.fixture(scope="module")
def model(pair):
    return zn.DomainModel(n_domains=5).fit(pair[0])


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.zonate")
    return tmp_path / "model.zonate"


def test_a_saved_model_repeats_the_fitted_result(method, tmp_path):
    adata = zn.datasets.simulate(800, 60, 3, n_slices=2, batch_effect=0.5)
    fitted = zn.tl.domains(adata, [3, 5], copy=True, **method)
    zn.DomainModel([3, 5], **method).fit(adata).save(tmp_path / "m")
    assert "domain" not in adata.obs
    zn.DomainModel.load(tmp_path / "m").predict(adata)
    assert adata.obs.equals(fitted.obs)
    assert np.array_equal(adata.obsm["X_niche"], fitted.obsm["X_niche"])
    adata.write_h5ad(tmp_path / "result.h5ad")


def test_new_slices_get_the_same_names_from_fewer_reordered_genes(model, pair, score):
    new = pair[1][:, np.random.default_rng(0).permutation(200)[:140]]
    both = anndata.concat([model.predict(a, copy=True) for a in (pair[0], new)])
    assert score(both) > 0.85
    assert both.obs["domain_confidence"][2000:].median() > 0.7


def test_part_of_a_slice_is_not_stretched_over_every_domain(model, pair):
    whole = model.predict(pair[1], copy=True)
    part = pair[1][pair[1].obs["true_domain"].isin(["1", "2"])].copy()
    model.predict(part)
    assert (part.obs["domain"] == whole.obs["domain"][part.obs_names]).mean() > 0.9


def test_too_few_shared_genes_is_an_error_with_the_numbers(model, pair):
    with pytest.raises(zn.InputError, match="Only 30 of the model's 200 genes"):
        model.predict(pair[1][:, :30].copy())


def test_other_tissue_gets_low_confidence(model, pair):
    other, shuffled = zn.datasets.simulate(2000, 200, 5, rng=77), pair[1].copy()
    shuffled.obsm["spatial"] = np.random.default_rng(0).permutation(shuffled.obsm["spatial"])
    for adata in (other, shuffled):
        assert model.predict(adata, copy=True).obs["domain_confidence"].mean() < 0.2


def test_a_domain_that_the_model_never_saw_gets_low_confidence(pair):
    known = pair[0][pair[0].obs["true_domain"] != "1"]
    obs = zn.DomainModel(4).fit(known).predict(pair[1], copy=True).obs
    medians = obs["domain_confidence"].groupby(obs["true_domain"] == "1").median()
    assert medians[True] < 0.5 < medians[False]


def test_an_unfitted_model_says_so(pair):
    with pytest.raises(zn.InputError, match="not fitted"):
        zn.DomainModel().predict(pair[0])


@pytest.mark.parametrize("damage", ["cut", "flipped", "text"])
def test_a_damaged_file_is_refused(saved, damage):
    data = bytearray(saved.read_bytes())
    data[len(data) // 2] ^= 1
    saved.write_bytes({"cut": data[:2000], "flipped": data, "text": b"hello"}[damage])
    with pytest.raises(zn.InputError, match="damaged or is not a Zonate model"):
        zn.DomainModel.load(saved)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "zonate", "format_version": 99}))
    with pytest.raises(zn.InputError, match=r"version 99.*upgrade"):
        zn.DomainModel.load(tmp_path / "m")


def test_the_file_holds_only_json_and_plain_arrays(saved):
    with zipfile.ZipFile(saved) as archive:
        index, *arrays = archive.namelist()
        assert json.loads(archive.read(index))["format_version"] == 2
        assert all(
            np.load(archive.open(a), allow_pickle=False).dtype.kind in "biufU" for a in arrays
        )


def test_a_failed_save_leaves_the_older_file(model, saved, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.read_bytes() == before


def test_prediction_depends_on_no_random_stream(method, pair, monkeypatch):
    model = zn.DomainModel(3, **method).fit(pair[0][:600])
    old = zn.DomainModel.load(Path(__file__).parent / "format1" / "batches.zonate")
    before = [each.predict(pair[1], copy=True).obs for each in (model, old)]
    monkeypatch.setattr(
        np.random, "default_rng", lambda *_: np.random.Generator(np.random.SFC64(5))
    )
    for each, expected in zip((model, old), before, strict=True):
        assert each.predict(pair[1], copy=True).obs.equals(expected)


def test_a_model_of_another_organ_says_so(real_data, caplog):
    ovary, bulb = (zn.read(real_data / f"{name}.h5ad") for name in ("ovary_0h", "mob_rep12"))
    zn.DomainModel(4).fit(ovary).predict(bulb)
    assert bulb.obs["domain_confidence"].median() < 0.3
    assert not bulb.uns["domain"]["familiar"]
    assert "unlike" in caplog.text


def test_a_file_without_a_later_field_gets_its_default(saved, pair):
    expected = zn.DomainModel.load(saved).predict(pair[1], copy=True).obs
    record = read_archive(saved)
    del record["predictor"]["labeller"]["projection"]["least_length"]
    write_archive(saved, record)
    assert zn.DomainModel.load(saved).predict(pair[1], copy=True).obs.equals(expected)
