# limma-voom with edgeR's default filter and TMM, in each domain of each folder of pseudobulk.
suppressMessages(library(edgeR))
for (folder in commandArgs(trailingOnly = TRUE)) {
  read <- function(name) read.csv(file.path(folder, name), row.names = 1, check.names = FALSE)
  counts <- read("pseudobulk_counts.csv")
  samples <- read("pseudobulk_samples.csv")
  tables <- lapply(unique(samples$domain), function(domain) {
    kept <- samples$domain == domain & samples$n_spots >= 10
    group <- factor(samples$group[kept], c("a", "b"))
    if (min(table(group)) < 2) return(NULL)
    design <- model.matrix(~group)
    y <- DGEList(counts[, kept])
    y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
    top <- topTable(eBayes(lmFit(voom(y, design), design)), coef = 2, number = Inf)
    data.frame(domain, gene = rownames(top), pval = top$P.Value, qval = top$adj.P.Val)
  })
  write.csv(do.call(rbind, tables), file.path(folder, "voom.csv"), row.names = FALSE)
}
