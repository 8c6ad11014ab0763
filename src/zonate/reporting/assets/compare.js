// Comparisons between groups: each domain's abundance and its changed genes, a point to a donor.

const SIGNIFICANT = 0.05;

const shareChart = ({ title, comparison }) => replicateChart(`Share of ${title}`, comparison.shares, (v) => `${short(100 * v)}%`);

function abundanceWords({ comparison }) {
  const { groups } = data.comparison, clear = comparison.abundance.filter(([, , q]) => known(q) && q < SIGNIFICANT);
  if (!comparison.abundance.some(([, , q]) => known(q))) return "not tested";
  const words = clear.map(([group, fold, q]) => `${short(Number((2 ** Math.abs(fold)).toPrecision(2)))}× ${fold > 0 ? "more" : "less"} in ${groups[group]} (q ${chance(q)})`);
  return words.join("; ") || "no clear change";
}

function comparisonLead() {
  const { groups, reference, replicateKey, groupKey } = data.comparison;
  return `Groups of “${groupKey}” against ${groups[reference]}. Each point is one “${replicateKey}”, and lines are means.`;
}

function showComparedDomains() {
  const rows = presentDomains().filter(({ comparison }) => comparison);
  fill(byId("compare-list"), rows.map((domain) => domainRow(domain, abundanceWords(domain), domain.comparison.nTested ? counted(domain.comparison.nChanged, "gene") : "", "row")));
}

function showChangedGene() {
  const changes = editedDomains()[state.selected]?.comparison?.genes;
  if (!changes?.length) return;
  const [gene, , , , values] = changes.find(([own]) => `gene:${own}` === state.layer) ?? changes[0];
  fill(byId("changed-gene"), values && figure(`${genes.name[gene]}, ${data.comparison.unit}`, replicateChart(genes.name[gene], values)));
}

function showComparison() {
  const domain = editedDomains()[state.selected], detail = byId("compare-detail"), { groups, level } = data.comparison;
  if (state.level !== level) {
    return fill(detail, note("The groups were compared at another level."), button("Show that level", () => showLevel(level)));
  }
  if (!domain?.comparison) return fill(detail, note(`${comparisonLead()} Click a domain to see its share and its changed genes.`));
  const { genes: changes, nChanged, nTested } = domain.comparison;
  const rows = changes.map(([gene, group, fold, q]) => geneRow(gene, [groups[group], signed(fold), chance(q)]));
  const count = `${whole(nChanged)} of ${counted(nTested, "gene")} changed within it (q < ${SIGNIFICANT})`;
  fill(
    detail,
    box("pair", figure(`Share of ${domain.title}`, shareChart(domain)), element("div", { id: "changed-gene" })),
    element("h3", {}, nTested ? count + (nChanged > changes.length ? `; the first ${changes.length}` : "") : "No genes were tested within it"),
    rows.length > 0 && table(["Gene", "Group", "log₂ fold", "q"], rows),
  );
  detail.scrollTop = 0;
  showChangedGene();
  scrollToSelected(byId("compare-list"));
}

if (data.comparison) {
  watch(["level", "edits"], showComparedDomains);
  watch(["level", "edits", "selected"], showComparison);
  watch(["layer"], showChangedGene);
}
