"""What a refit or an edit does to other results, and to the user's own fields."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import zonate as zn
from zonate.results.labels import current_table, find_labels
from zonate.results.ledger import write_result

FORMAT1 = Path(__file__).parents[1] / "model" / "format1"


@pytest.fixture(scope="module")
def _fresh():
    adata = zn.datasets.simulate(400, 30, 3, effect=2.5, n_slices=2, rng=13)
    zn.tl.domains(adata, [3, 4])
    zn.tl.rename_domains(adata, {"1": "Cortex"})
    for tool in (zn.tl.markers, zn.tl.cell_types, zn.tl.borders, zn.tl.umap):
        tool(adata)
    zn.tl.trajectory(adata, root="2")
    return adata


@pytest.fixture
def fresh(_fresh):
    return _fresh.copy()


@pytest.fixture(params=["today", "format 1"])
def result(request, _fresh, tmp_path):
    """Every kind of result, as read from a file."""
    path = FORMAT1 / "analysed.h5ad"
    if request.param == "today":
        _fresh.copy().write_h5ad(path := tmp_path / "result.h5ad")
    yield anndata.read_h5ad(path)
    pyplot.close("all")


def originals(adata):
    names = [*adata.obs, *adata.var, *adata.obsm, *adata.uns]
    return sorted(name for name in names if name.startswith("original_"))


def draw_all(adata):
    for plot in (
        zn.pl.domains,
        zn.pl.markers,
        zn.pl.composition,
        zn.pl.embedding,
        zn.pl.trajectory,
    ):
        plot(adata)


def test_a_stored_result_plots_before_and_after_edits(result, tmp_path):
    draw_all(result)
    zn.tl.rename_domains(result, {"2": "L2/3"})
    zn.tl.subdivide_domain(result, "L2/3", n_domains=2)
    zn.tl.merge_domains(result, ["3", "Cortex"], name="rest")
    result.write_h5ad(tmp_path / "edited.h5ad")
    result = anndata.read_h5ad(tmp_path / "edited.h5ad")
    draw_all(result)
    root = result.uns["domain"]["analyses"]["trajectory"]["params"]["root"]
    assert list(root) == ["L2/3.1", "L2/3.2"]
    assert set(result.uns["domain"]["markers"]["domain"]) == {"rest", *root}
    assert not originals(result)


def test_a_refit_removes_what_rested_on_the_old_fit(result):
    zn.tl.borders(result, key="domain_4")
    zn.tl.domains(result, [2, 5])
    assert {name for name in result.obs if "domain" in name} == {
        "true_domain",
        *(f"domain{k}{end}" for k in ("", "_2", "_5") for end in ("", "_confidence")),
    }
    assert {name for name in result.obsm if name.startswith("X_")} == {"X_expression", "X_niche"}
    assert not {"domain_4", "domain_4_colors", "X_umap_niche", "X_umap_spatial"} & set(result.uns)
    assert "cell_cluster" in result.obs and not originals(result)
    for plot in (zn.pl.embedding, zn.pl.trajectory, zn.pl.composition):
        with pytest.raises(zn.InputError, match=r"run tl\."):
            plot(result)


def test_the_result_of_a_format_1_run_is_refitted():
    adata = zn.read(FORMAT1 / "result.h5ad")
    zn.tl.umap(adata)
    assert "X_umap_spatial" in adata.obsm
    zn.tl.spatial_genes(adata)
    zn.tl.domains(adata, 3)
    assert not {"X_umap_spatial", "X_spatial", "spatial_patterns"} & set(adata.obsm)
    assert not originals(adata)


def test_composition_follows_an_edit_of_the_cell_types(result):
    zn.tl.merge_domains(result, ["C1", "C2"], name="T", key="cell_cluster")
    types = result.uns["domain"]["composition"]["cell_type"]
    assert set(types) == set(result.obs["cell_cluster"]) and "T" in set(types)
    zn.pl.composition(result)


def test_changes_by_hand_are_noticed(fresh):
    def current(adata, name):
        return current_table(adata, find_labels(adata, "domain"), name) is not None

    assert not current(fresh[10:], "markers")
    fresh.obs["cell_cluster"] = fresh.obs["true_cell_type"]
    assert current(fresh, "markers") and not current(fresh, "composition")
    fresh.obs.loc[fresh.obs["domain"] == "3", "domain"] = "2"
    assert not current(fresh, "markers")


def test_the_users_own_fields_are_kept():
    adata = zn.datasets.simulate(400, 30, 3, effect=2.5)
    adata.obs["domain"], adata.uns["domain_colors"] = adata.obs["true_domain"], ["r", "g", "b"]
    adata.obs["original_domain"] = "older still"
    adata.obsm["X_spatial"] = adata.obsm["X_niche"] = positions = adata.obsm["spatial"]
    zn.tl.markers(adata)
    for n_domains in (2, 4):
        zn.tl.domains(adata, n_domains)
    assert (adata.obs["original_domain_2"] == adata.obs["true_domain"]).all()
    assert adata.uns["original_domain_2_colors"] == ["r", "g", "b"]
    assert np.array_equal(adata.obsm["X_spatial"], positions)
    assert np.array_equal(adata.obsm["original_X_niche"], positions)
    assert len(originals(adata)) == 4 and "markers" not in adata.uns["domain"]


def test_labels_corrected_by_hand_outlive_a_refit_but_a_subset_is_not_a_correction(fresh):
    part = fresh[np.arange(399, 50, -1)]
    with pytest.warns(anndata.ImplicitModificationWarning):
        zn.tl.domains(part, 2)
    assert not originals(part) and "X_umap_niche" in fresh.obsm
    fresh.obs.loc[fresh.obs["domain"] == "3", "domain"] = "2"
    corrected = fresh.obs["domain"].copy()
    zn.tl.domains(fresh, 2)
    assert fresh.obs["original_domain"].equals(corrected)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda adata: zn.tl.cell_types(adata, key_added="sample"), "is an input"),
        (lambda adata: zn.tl.cell_types(adata, key_added="domain_4"), "result of tl.domains"),
        (lambda adata: zn.tl.umap(adata, key_added="X_expression"), "result of tl.domains"),
        (lambda adata: zn.tl.markers(adata, key_added="params"), "something else"),
    ],
)
def test_a_name_that_is_needed_is_refused(fresh, _fresh, call, words):
    with pytest.raises(zn.InputError, match=words):
        call(fresh)
    assert fresh.obs.equals(_fresh.obs) and fresh.uns.keys() == _fresh.uns.keys()


def test_a_column_that_holds_the_same_values_is_not_copied(fresh):
    fresh.obs["total"] = np.arange(400)
    write_result(fresh, "qc", "qc", obs={"total": np.arange(400.0)})
    assert not originals(fresh)


def test_levels_and_the_fits_own_tables_follow_edits(fresh):
    fresh.uns["domain"]["agreement"] = pd.DataFrame(
        {"domain": ["Cortex", "2", "3"], "n": [1, 2, 3]}
    )
    zn.tl.rename_domains(fresh, {"1": "first"}, key="domain_4")
    zn.tl.rename_domains(fresh, {"Cortex": "L1", "2": "deep", "3": "deep"})
    assert fresh.obs["domain_3"].equals(fresh.obs["domain"])
    assert fresh.uns["domain"]["agreement"].to_numpy().tolist() == [["L1", 1]]
    tree = fresh.uns["domain"]["tree"]
    assert list(tree["domain"]) == ["first", "2", "3", "4"]
    assert set(tree["parent"]) == {"L1", "deep"} and set(tree["parent_level"]) == {"domain_3"}


def test_a_backed_object_is_copied_into_memory():
    backed = anndata.read_h5ad(FORMAT1 / "analysed.h5ad", backed="r")
    for tool in (zn.tl.spatial_genes, zn.tl.gene_patterns, zn.tl.borders):
        assert not tool(backed, copy=True).isbacked
    assert "zonate_results" not in backed.uns
