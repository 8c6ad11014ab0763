// The list of domains, and below it the one that is open. The list's rows never move.

function geneLink(gene) {
  const lacking = !hasMap(gene), layer = `gene:${gene}`;
  const title = genes.name[gene] + (lacking ? ": its map is not in this report" : "");
  return button(genes.name[gene], () => update({ layer }), { className: lacking ? "gene lacking" : "gene", title });
}

function geneRow(gene, cells) {
  const layer = `gene:${gene}`;
  return tableRow([geneLink(gene), ...cells], { className: "pick", dataset: { layer }, onclick: () => update({ layer }) });
}

function pickFromList(number) {
  update({ selected: number === state.selected && state.layer === "domains" ? null : number, layer: "domains" });
}

function domainRow({ number, color, title }, middle, end, className = "row domain") {
  const cells = [dot(color), element("b", { title }, title), Object.assign(note(middle, "span"), { title: middle }), note(end, "span")];
  return element("button", { className, dataset: { domain: number }, onclick: () => pickFromList(number) }, cells);
}

// Bring a row that was picked on the map into view. One that can be seen is left where it is.
function scrollToSelected(list) {
  const row = list.querySelector(`[data-domain="${state.selected}"]`);
  if (row && (row.offsetTop + row.offsetHeight <= list.scrollTop || row.offsetTop >= list.scrollTop + list.clientHeight)) {
    list.scrollTop = row.offsetTop - list.clientHeight / 2;
  }
}

function showDomainList() {
  const { unlabelled } = shownLevel();
  const summary = ({ markers, suggestion, name }) => nodes([
    suggestion && suggestion.name !== name && `${suggestion.name}?`,
    markers?.length === 0 ? "no markers" : markers?.slice(0, 4).map(([gene]) => genes.name[gene]).join(", "),
  ]).join(" ");
  fill(
    byId("domain-list"),
    presentDomains().map((domain) => domainRow(domain, summary(domain), percent(domain.count / (data.nSpots - unlabelled)))),
    unlabelled > 0 && element(
      "div",
      { className: "row", id: "unlabelled", title: `Such ${data.spot}s were empty, filtered out or never labelled` },
      [dot(data.unlabelled), element("b", {}, "No domain"), note("not in the shares", "span"), note(counted(unlabelled, data.spot), "span")],
    ),
  );
}

function markerTable({ markers, original, marked }) {
  if (!markers) return note("Markers need expression values and more than one domain.");
  if (!markers.length) return note("No gene marks this domain: none is significantly and clearly higher here than in every other domain.");
  const against = shownLevel().reference.filter((name) => name !== original).join(", ") || "all other domains";
  const headings = [
    "Gene", ["log₂ fold", "log₂ fold change"], ["Inside", `Share of this domain's ${data.spot}s that express it`],
    ["Outside", `Share of the other ${data.spot}s that express it`], ["Adj. p", "Ranks genes; it does not confirm the domain"],
  ];
  const rows = markers.map(([gene, fold, inside, outside, q]) => geneRow(gene, [fixed(fold), percent(inside), percent(outside), chance(q)]));
  const how = marked.length > markers.length ? `The first ${markers.length} of ${counted(marked.length, "marker")}` : counted(marked.length, "marker");
  return [element("h3", {}, `${how}, against ${against}`), table(headings, rows)];
}

function relatives({ number, parent }) {
  const link = (level) => (domain) => button([dot(domain.color), domain.title], () => showLevel(level, domain.number), { className: "link" });
  const children = presentDomains(state.level + 1).filter((child) => child.parent === number);
  return [
    parent != null && element("p", {}, "Part of ", link(state.level - 1)(editedDomains(state.level - 1)[parent])),
    children.length > 1 && element("p", {}, "Divides into ", children.map(link(state.level + 1))),
  ];
}

function suggestionLine({ suggestion, name, number }) {
  if (!suggestion || suggestion.name === name) return null;
  const use = button("Use it", () => rename((other) => (other === number ? suggestion.name : null)));
  const evidence = suggestion.genes ? `, from ${suggestion.genes}` : "";
  return element("p", {}, "Suggested name: ", element("b", {}, suggestion.name), ` (score ${short(suggestion.score)}${evidence}) `, use);
}

function showDomainDetail() {
  const domains = editedDomains(), domain = domains[state.selected], detail = byId("domain-detail");
  if (!domain) return fill(detail, note("Click a domain, here or on the map, to see its markers. Name and merge domains under Edit."));
  const facts = [counted(domain.count, data.spot), known(domain.confidence) && `mean confidence ${fixed(domain.confidence)}`];
  const shares = (rows) => rows.map(([name, share]) => `${name} ${percent(share)}`).join(", ");
  const types = domain.types?.map((share, type) => [data.types.names[type], share]).filter(([, share]) => share >= 0.01).sort((a, b) => b[1] - a[1]);
  fill(
    detail,
    element("h2", {}, dot(domain.color), domain.title, note(nodes(facts).join(" · "), "span")),
    domain.members.length > 1 && note(`One of ${domain.members.length} merged domains. These figures are for the former ${titled("domain", domain.original)}, until the edits are applied.`),
    domain.batch != null && element("p", { className: "caution" }, `Found in one batch alone: ${domain.batch}.`),
    suggestionLine(domain),
    relatives(domain),
    types?.length > 0 && element("p", {}, `Cell types: ${shares(types.slice(0, 6))}`),
    domain.borders && element("p", {}, `Borders: ${shares(domain.borders.map(([other, share]) => [domains[other].title, share]))}`),
    markerTable(domain),
  );
  detail.scrollTop = 0;
  scrollToSelected(byId("domain-list"));
}

if (data.levels.length) {
  watch(["level", "edits"], showDomainList);
  watch(["level", "edits", "selected"], showDomainDetail);
}
