// The table of genes, and the patterns.

const PAGE_ROWS = 100;
const VERDICTS = ["not tested", "no", "yes", "strongly"];

function geneColumns() {
  const verdict = (value) => element("span", { className: `verdict v${value}` }, VERDICTS[value]);
  const marked = (number) => (known(number) ? element("span", {}, dot(editedDomains()[number].color), nameOf(number)) : "");
  const marks = new Float32Array(genes.name.length).fill(NaN);
  shownLevel()?.domains.forEach(({ marked: own }, number) => own?.forEach((gene) => { marks[gene] = number; }));
  return [
    { text: "Gene", values: genes.name, rising: true },
    { text: "Spatial", values: genes.verdict, title: data.genes.rule, format: verdict },
    { text: "Effect", values: genes.fraction, title: "Share of the gene's variance that is spatial", format: percent },
    { text: "q", values: genes.qval, title: "False discovery rate of the spatial test", format: chance, rising: true },
    { text: "Seen", values: genes.detected, title: `Share of ${data.spot}s that express it`, format: percent },
    { text: "Marks", values: marks.some(known) && marks, title: "The domain of which it is a marker", format: marked, rising: true },
  ].filter(({ values }) => values);
}

function setUpGeneTable() {
  const everyGene = genes.name.map((_, gene) => gene).sort((a, b) => (genes.rank ? genes.rank[a] - genes.rank[b] : a - b));
  const atLeast = (verdict) => everyGene.filter((gene) => genes.verdict[gene] >= verdict);
  const lists = nodes([
    { name: "All genes", genes: everyGene },
    genes.verdict && [{ name: "Spatial", genes: atLeast(2) }, { name: "Strongly spatial", genes: atLeast(3) }],
    data.patterns.map(({ name, genes: own }) => ({ name: titled("Pattern", name), genes: own })),
    data.genes.lists,
  ]);
  const [names, ids] = [genes.name, genes.id ?? []].map((texts) => texts.map((text) => text.toLowerCase()));
  const alphabetical = new Intl.Collator("en", { numeric: true }).compare;
  const search = byId("search"), scroller = byId("gene-scroll");
  let shown = PAGE_ROWS, sorting = null, found = [];

  function compare({ values }) {
    return (a, b) => {
      const [first, second] = [values[a], values[b]];
      if (!known(first) || !known(second)) return known(second) - known(first);
      return (sorting.rising ? 1 : -1) * (values === genes.name ? alphabetical(first, second) : first - second);
    };
  }

  function heading({ text, title = "", rising = false }) {
    const current = sorting?.text === text;
    const onclick = () => {
      sorting = { text, rising: current ? !sorting.rising : rising };
      restart();
      scroller.querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    return element("th", { title, ariaSort: current ? (sorting.rising ? "ascending" : "descending") : null }, element("button", { onclick }, text));
  }

  function draw() {
    const query = search.value.trim().toLowerCase(), columns = geneColumns(), list = lists[byId("gene-list").selectedIndex];
    const matches = (gene) => names[gene].includes(query) || ids[gene]?.includes(query);
    const exact = (gene) => names[gene] === query || ids[gene] === query, sorted = columns.find(({ text }) => text === sorting?.text);
    found = list.genes.filter(matches);
    if (sorted) found.sort(compare(sorted));
    if (query) found.sort((a, b) => exact(b) - exact(a));
    fill(byId("gene-table").tHead, element("tr", {}, columns.map(heading)));
    fill(byId("gene-table").tBodies[0], found.slice(0, shown).map((gene) => geneRow(gene, columns.slice(1).map(({ values, format }) => format(values[gene])))));
    byId("more").hidden = found.length <= shown;
    const elsewhere = !found.length && everyGene.some(matches) && "It is among the other genes: choose All genes.";
    const lacking = found.slice(0, shown).some((gene) => !hasMap(gene)) && "Those in grey have no map in this report.";
    byId("gene-note").textContent = nodes([`${whole(found.length)} of ${counted(names.length, "gene")}.`, elsewhere || data.genes.rule, lacking]).join(" ");
    markCurrent();
  }

  function restart() {
    shown = PAGE_ROWS;
    draw();
    scroller.scrollTop = 0;
  }

  fill(byId("gene-list"), lists.map((list) => new Option(`${list.name} (${whole(list.genes.length)})`, list.name)));
  byId("gene-list").hidden = lists.length < 2;
  search.placeholder = genes.id ? "Search names and ids" : "Search genes";
  search.oninput = byId("gene-list").onchange = restart;
  search.onkeydown = ({ key }) => { if (key === "Enter" && found.length) update({ layer: `gene:${found[0]}` }); };
  byId("more").onclick = () => { shown += 5 * PAGE_ROWS; draw(); };
  watch(["level", "edits"], draw);
  return {
    first: everyGene.find(hasMap),
    showList(name) {
      [byId("gene-list").value, search.value] = [name, ""];
      update({ pane: "genes" });
      restart();
    },
  };
}

const geneTable = setUpGeneTable();

async function showPatterns() {
  if (state.pane !== "patterns" || byId("patterns").children.length) return;
  const cards = data.patterns.map((pattern, number) => {
    const layer = `pattern:${number}`, name = layerName(layer);
    return element(
      "div",
      { className: "pattern", dataset: { layer } },
      element("button", { onclick: () => update({ layer }) }, element("canvas", { width: 380, height: 300 }), element("b", {}, name)),
      element("p", {}, pattern.genes.slice(0, 6).map(geneLink)),
      button(`All ${counted(pattern.genes.length, "gene")} →`, () => geneTable.showList(name), { className: "link" }),
    );
  });
  fill(byId("patterns"), cards);
  for (const card of cards) {
    const { codes, colors } = await loadLayer(card.dataset.layer), canvas = card.querySelector("canvas");
    const sheet = arrange(spots.slices.slice(0, 1), canvas.width, canvas.height);
    const unit = Math.min(canvas.width, canvas.height / sheet.height);
    paintSpots(canvas.getContext("2d"), inPixels(sheet, unit, (canvas.width - unit) / 2, 0), spots, codes, colors, 1.15);
  }
}

watch(["pane"], showPatterns);
