"""The test within groups, and what leads a list of spatial genes."""

import anndata
import numpy as np
import pytest

import zonate as zn
from zonate.results.spatial_genes import gene_summary, group_table, leading_genes, strong_genes


@pytest.fixture
def typed(build, rng):
    """Three types in overlapping bands. Every gene differs between them; one has a gradient."""
    positions = rng.random((1800, 2))
    kind = np.digitize(positions[:, 0] + rng.normal(0, 0.15, 1800), [0.35, 0.65])
    means = rng.lognormal(0, 1, (3, 500))[kind] * np.exp(positions[:, :1])
    means[:, 0] = 2 * np.where(kind == 1, 3 * positions[:, 1], 1) * np.exp(positions[:, 0])
    adata = build(rng.poisson(means), positions, kind=np.array(["a", "b", "c"], object)[kind])
    adata.obs.iloc[:20, 0], adata.obs.iloc[20:23, 0] = None, "rare"
    return adata


def test_a_gradient_is_found_in_its_own_type_and_the_rest_is_calibrated(typed, tmp_path):
    zn.tl.spatial_genes(typed, groupby="kind")
    assert typed.var.empty
    typed.write_h5ad(tmp_path / "typed.h5ad")
    table = group_table(anndata.read_h5ad(tmp_path / "typed.h5ad"))
    planted = table[table["gene"] == "0"].set_index("group")
    assert planted["strongly_spatial"].to_dict() == {"a": False, "b": True, "c": False}
    assert list(planted.index[planted["spatially_variable"]]) == ["b"]
    assert 0.03 < (table["pval"][table["gene"] != "0"] < 0.05).mean() < 0.065


def test_a_group_gives_what_its_own_spots_give(typed, method, run):
    typed.obs["sample"] = np.arange(typed.n_obs) % 2
    zn.tl.spatial_genes(typed, method=method, groupby="kind", library_key="sample")
    table = group_table(typed).query("group == 'b'").set_index("gene")
    own = run(typed[typed.obs["kind"] == "b"].copy(), method=method, library_key="sample")
    np.testing.assert_allclose(table["qval"], own["qval"][table.index], rtol=1e-3)
    assert len(table) == own["qval"].count()


@pytest.mark.parametrize(("column", "message"), [("type", "no column"), ("id", "spots enough")])
def test_unusable_groups_are_refused(column, message, typed):
    typed.obs["id"] = np.arange(typed.n_obs) // 5
    with pytest.raises(zn.InputError, match=message):
        zn.tl.spatial_genes(typed, groupby=column)


def test_effect_leads_and_significance_alone_is_not_strong(build, run, rng):
    positions = rng.random((6000, 2))
    means = np.full((6000, 30), 4.0)
    means[positions[:, 0] > 0.5, :3] *= [1.15, 2, 3]
    adata = build(rng.poisson(means), positions)
    genes = run(adata)
    assert genes["spatially_variable"][:3].all()
    assert list(np.flatnonzero(genes["strongly_spatial"])) == [1, 2]
    assert list(strong_genes(adata)) == [2, 1]
    assert list(leading_genes(adata)[:3]) == [2, 1, 0]
    assert gene_summary(adata).startswith("2 strongly spatial of ")
    assert gene_summary(adata).endswith(": 2, 1")


def test_the_table_follows_an_edit_of_its_groups(tissue, caplog):
    tissue.obs["domain"] = tissue.obs["true_domain"]
    first = tissue.obs["domain"].cat.categories[0]
    zn.tl.spatial_genes(tissue, groupby="domain", depth=None, fdr=0.2)
    before = tissue.uns["spatial_genes_by_group"]
    zn.tl.rename_domains(tissue, {first: "Cortex"})
    after = tissue.uns["spatial_genes_by_group"]
    assert after["params"] == before["params"]
    assert after["table"]["pval"].equals(before["table"]["pval"])
    assert (after["table"]["group"] == "Cortex").equals(before["table"]["group"] == first)
    assert not caplog.records
