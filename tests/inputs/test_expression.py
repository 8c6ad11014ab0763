import numpy as np
import pytest
from anndata import AnnData

from zonate import InputError
from zonate.inputs import find_expression, read_tissue
from zonate.inputs.gene_names import find_genes, gene_names


def with_x(tissue, values):
    return AnnData(values, var=tissue.var, obsm=dict(tissue.obsm))


def scaled(tissue):
    logs = np.log1p(tissue.X.toarray())
    return (logs - logs.mean(axis=0)) / logs.std(axis=0)


def test_counts_in_x_are_used_without_a_word(tissue, caplog):
    tissue.layers["counts"] = tissue.X * 2
    assert find_expression(tissue, None)[2] == "X" and not caplog.text


@pytest.mark.parametrize("name", ["counts", "Raw_Counts"])
def test_counts_are_found_in_a_layer(tissue, name, caplog):
    adata = with_x(tissue, tissue.X.log1p())
    adata.layers[name] = tissue.X.tocsc()
    counts, summary, source = find_expression(adata, None)
    assert (counts.load() != tissue.X).nnz == 0 and summary.kind == "counts"
    assert source == f"layers[{name!r}]" and source in caplog.text


def test_counts_in_raw_are_cut_to_the_genes_of_x(tissue):
    adata = with_x(tissue, scaled(tissue))
    adata.raw = tissue
    counts, _, source = find_expression(adata[100:, [7, 3, 50]], None)
    assert source == "raw" and (counts.load() != tissue.X[100:][:, [7, 3, 50]]).nnz == 0


def test_gaps_in_x_matter_only_without_counts_elsewhere(tissue):
    adata = with_x(tissue, scaled(tissue))
    adata.X[:, 0] = np.nan
    with pytest.raises(InputError, match="missing or infinite values in 1,500 spots"):
        find_expression(adata, None)
    adata.layers["counts"] = tissue.X
    assert find_expression(adata, None)[1].kind == "counts"


def test_without_counts_logs_are_preferred_and_count_models_refuse(tissue, caplog):
    adata = with_x(tissue, scaled(tissue))
    assert read_tissue(adata)[1].kind == "scaled"
    adata.raw = with_x(tissue, tissue.X.log1p())
    origin = read_tissue(adata)[1]
    assert (origin.source, origin.kind) == ("raw", "log") and "No counts" in caplog.text
    with pytest.raises(InputError, match="models raw counts"):
        origin.require_counts("SECE", "consensus")


@pytest.mark.parametrize(("factor", "message"), [(-1, "negative counts"), (0, "only zeros")])
def test_unusable_matrices_are_refused(tissue, factor, message):
    with pytest.raises(InputError, match=message):
        find_expression(with_x(tissue, tissue.X * factor), None)


def test_a_missing_layer_lists_the_others(tissue):
    tissue.layers["umi"] = tissue.X
    with pytest.raises(InputError, match=r"the layers are 'umi'\."):
        find_expression(tissue, "counts")


def normalised(values, total):
    return values * (total / values.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("intensities", lambda counts, noise: counts * (1 - 0.15 * noise)),
        ("intensities", lambda counts, noise: counts * noise + 0.01 * (noise > 0.9)),
        ("intensities", lambda counts, noise: counts * (0.7 + 0.6 * noise[:, :1])),
        ("intensities", lambda counts, noise: normalised(counts, 40)),
        ("log", lambda counts, noise: np.log1p(counts)),
        ("log", lambda counts, noise: np.log1p(counts * (1 - 0.15 * noise) * (noise > 0.6))),
        ("log", lambda counts, noise: np.log1p(normalised(counts, 1e4))[:, :40]),
        ("log", lambda counts, noise: np.log2(1 + normalised(counts, 40)).round(3)),
        ("log", lambda counts, noise: np.log1p(normalised(counts * noise, 100))),
        ("log", lambda counts, noise: np.arcsinh(20 * (counts + noise))),
    ],
)
def test_small_fractional_counts_are_told_from_logarithms(kind, change):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(6, 1 / 6, (600, 1)) * rng.gamma(1, 0.4, 120))
    summary = find_expression(AnnData(change(counts, rng.random(counts.shape))), None)[1]
    assert summary.largest < 25 and summary.kind == kind


def test_symbols_beside_ids_name_the_genes():
    adata = AnnData(var={"feature_name": ["A", "A", None]})
    adata.var_names = ids = [f"ENSG{i:011}" for i in range(3)]
    assert list(gene_names(adata)) == ["A", "A-1", ids[2]]
    assert find_genes(adata, ["A-1", ids[0]]).tolist() == [1, 0]
    adata.var_names = ["B", "C", "D"]
    assert list(gene_names(adata)) == ["B", "C", "D"]
