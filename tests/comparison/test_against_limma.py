import numpy as np
import pandas as pd

import zonate as zn
from zonate.comparison.design import Model
from zonate.comparison.moderated_t import moderated_t
from zonate.comparison.voom import log_cpm, tmm_sizes, voom_weights
from zonate.io.pseudobulk import write_pseudobulk


def test_each_stage_is_limmas(run_r, tmp_path):
    random = np.random.default_rng(0)
    groups = np.arange(9) % 3
    matrix = np.column_stack([np.ones(9), random.normal(size=9), groups == 1, groups == 2])
    spread = random.lognormal(-1.3, 0.4, (600, 1))
    rates = random.lognormal(5, 0.7, (600, 1)) * random.lognormal(0, spread, (600, 9))
    counts = random.poisson(rates * random.uniform(1, 3, 9) + 25).astype(float)
    sizes = tmm_sizes(counts)
    values = log_cpm(counts, sizes)
    weights = voom_weights(values, sizes, matrix)
    for name, array in {"counts": counts, "design": matrix, "weights": weights}.items():
        np.savetxt(tmp_path / name, array)
    run_r("""
        read <- function(name) as.matrix(read.table(name))
        save <- function(x, name) write.table(x, name, row.names = FALSE, col.names = FALSE)
        design <- read("design")
        v <- voom(calcNormFactors(DGEList(read("counts"))), design)
        save(v$E, "values")
        save(v$weights, "voom")
        save(eBayes(lmFit(v$E, design, weights = read("weights")))$p.value[, 3:4], "weighted")
        save(eBayes(lmFit(v$E, design))$p.value[, 3:4], "plain")
        save(eBayes(lmFit(v$E, design), trend = TRUE)$p.value[, 3:4], "trend")
    """)
    model = Model(np.arange(9), matrix, np.array([1, 2]), paired=False)
    # The two trends are smoothed in slightly different ways.
    for name, ours, tolerance in [
        ("values", values, 1e-8),
        ("voom", weights, 0.02),
        ("weighted", moderated_t(values, model, weights).pval, 1e-6),
        ("plain", moderated_t(values, model).pval, 1e-6),
        ("trend", moderated_t(values, model, trend=True).pval, 0.3),
    ]:
        np.testing.assert_allclose(ours, np.loadtxt(tmp_path / name), rtol=tolerance, err_msg=name)


def test_edger_reads_the_pseudobulk_and_agrees(study, run_r, tmp_path):
    study.obs["donor"] = study.obs["donor"].replace({"d0": "=1+1", "d1": 'Zoë, "b"'})
    study.var_names = [*(f"g{i}" for i in range(299)), "@gene"]
    zn.tl.compare(study, "condition")
    write_pseudobulk(zn.tl.pseudobulk(study), tmp_path)
    run_r("""
        counts <- read.csv("pseudobulk_counts.csv", row.names = 1, check.names = FALSE)
        samples <- read.csv("pseudobulk_samples.csv", row.names = 1, check.names = FALSE)
        stopifnot(identical(colnames(counts), rownames(samples)), sapply(counts, is.integer))
        x <- samples$domain == "x"
        design <- model.matrix(~ I(condition == "case"), samples[x, ])
        y <- DGEList(counts[, x])
        y <- estimateDisp(calcNormFactors(y[filterByExpr(y, design), ]), design)
        write.csv(topTags(glmQLFTest(glmQLFit(y, design)), Inf), "edger.csv")
    """)
    theirs = pd.read_csv(tmp_path / "edger.csv", index_col=0)["logFC"]
    ours = study.uns["domain"]["differences"].query("domain == 'x'").set_index("gene")
    assert theirs.corr(ours["log2_fold_change"].rename(index=str)) > 0.98
    for name in ("counts", "samples"):
        text = (tmp_path / f"pseudobulk_{name}.csv").read_text(encoding="utf-8")
        assert '"=' not in text and '"@' not in text and "'=1+1_x" in text
