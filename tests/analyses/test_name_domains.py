import anndata
import numpy as np
import pytest

import zonate as zn


@pytest.fixture
def lists(labelled):
    """Each domain's three best markers, in capitals."""
    table = zn.tl.markers(labelled, copy=True).uns["domain"]["markers"]
    best = table[table["marker_rank"].between(1, 3)].groupby("domain", observed=True)["gene"]
    return {f"Zone {name}/{name}": [gene.upper() for gene in genes] for name, genes in best}


def names(adata, key="domain"):
    return adata.uns[key]["names"].set_index("domain")["name"].dropna().to_dict()


def test_a_domain_gets_its_lists_name_or_none(labelled, lists, caplog):
    del lists["Zone 4/4"]
    zn.tl.name_domains(labelled, {**lists, "Elsewhere": ["ALB"]})
    assert names(labelled) == {n: f"Zone {n}/{n}" for n in "123"}
    first = labelled.uns["domain"]["names"].iloc[0]
    assert set(first["genes"].upper().split(", ")) == set(lists["Zone 1/1"])
    assert 0.7 < first["score"] <= 1 + 1e-9
    assert list(labelled.obs["domain"].cat.categories) == list("1234")
    assert "none for 'Elsewhere'" in caplog.text


def test_random_lists_name_nothing(labelled, tmp_path):
    random = np.random.default_rng(0)
    lists = {i: random.choice(labelled.var_names, 5 + i, replace=False) for i in range(40)}
    zn.tl.name_domains(labelled, lists, apply=True)
    assert names(labelled) == {}
    labelled.write_h5ad(tmp_path / "a.h5ad")


def test_applying_numbers_twins_and_can_be_repeated(labelled, lists):
    labels = labelled.obs["domain"].astype(str)
    labelled.obs["domain"] = labels.mask((labels == "1") & (np.arange(len(labels)) % 2 == 0), "5")
    expected = {"Zone 1/1 (1)", "Zone 1/1 (2)", "Zone 2/2", "Zone 3/3", "Zone 4/4"}
    for _ in range(2):
        zn.tl.name_domains(labelled, lists, apply=True)
        assert set(labelled.obs["domain"]) == set(names(labelled)) == expected


def test_names_from_a_file_survive_saving_and_a_merge(labelled, lists, tmp_path):
    path = tmp_path / "lists.gmt"
    path.write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in lists.items()))
    zn.tl.name_domains(labelled, path, copy=True).write_h5ad(tmp_path / "a.h5ad")
    assert "domain" not in labelled.uns
    path.unlink()
    again = anndata.read_h5ad(tmp_path / "a.h5ad")
    zn.tl.merge_domains(again, ["3", "4"], name="both")
    assert names(again)["1"] == "Zone 1/1" and len(again.uns["domain"]["names"]) == 3


def test_ids_match_too(labelled, lists):
    labelled.var["gene_ids"] = [f"ENSG{name[4:]}.2" for name in labelled.var_names]
    zn.tl.name_domains(labelled, {"A": [f"ENSG{gene[4:]}" for gene in lists["Zone 2/2"]]})
    assert names(labelled) == {"2": "A"}


def test_one_domain_gets_no_name(labelled, lists):
    labelled.obs["domain"] = "all"
    zn.tl.name_domains(labelled, lists)
    assert names(labelled) == {}


@pytest.mark.parametrize(
    ("gene_sets", "words"),
    [
        ({"A": ["ALB"]}, "None of the listed genes"),
        (["gene1"], "must map names"),
        ({"A": 3}, "must map names"),
        ("absent.gmt", "no file"),
    ],
)
def test_bad_lists(labelled, gene_sets, words):
    with pytest.raises(zn.InputError, match=words):
        zn.tl.name_domains(labelled, gene_sets)


@pytest.mark.parametrize("section", [151507, 151510, 151673])
def test_cortical_layers(real_data, section):
    adata = anndata.read_h5ad(real_data / f"dlpfc_{section}.h5ad")
    lists = {
        "White matter": ["Mbp", "Plp1"],
        "Layer 5": "PCP4",
        "Skin": ["KRT5", "KRT14", "KRT17", "IVL"],
        "Liver": ["ALB", "APOA1", "TTR", "TF", "APOE", "HP"],
    }
    zn.tl.name_domains(adata, lists, key="truth")
    assert names(adata, "truth") == {"Layer5": "Layer 5", "WM": "White matter"}
