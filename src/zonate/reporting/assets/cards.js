// The cards below the map that describe the domains and the slices.

function card(id, size, heading, lead, ...children) {
  return element("section", { id, className: `card ${size}` }, element("h2", {}, heading), lead && element("p", { className: "lead" }, lead), children);
}

const domainLink = ({ color, title, number }, level = state.level) => (
  button([dot(color), title], () => reveal({ level, selected: number, layer: "domains", pane: "domains" }), { className: "link name" })
);
const groupOf = ({ number }) => data.comparison?.sliceGroups[number] ?? "";
const sliceLink = (slice) => button([slice.name, note(groupOf(slice), "span")], () => reveal({ slice: slice.number }), { className: "link name" });
const groupNumber = (slice) => data.comparison?.groups.indexOf(groupOf(slice)) ?? 0;
const slicesByGroup = spots.slices.toSorted((a, b) => groupNumber(a) - groupNumber(b));

// A bar for each row, and on request the same shares as a table.
function sharesFigure(noun, rows, parts) {
  const bars = box("bars scroll", rows.map(([label, shares]) => [label(), stack(parts.map(([name, color], i) => [name, color, shares[i]]))]));
  const numbers = element("details", {}, element("summary", {}, "Every share, as a table"));
  numbers.addEventListener("toggle", () => {
    numbers.append(box("scroll", table([noun, ...parts.map(([name]) => name)], rows.map(([label, shares]) => tableRow([label(), ...shares.map(percent)])))));
  }, { once: true });
  return [bars, colorKey(parts), numbers];
}

function proportionsCard() {
  if (spots.slices.length < 2) return null;
  const domains = presentDomains().filter(({ number, members }) => number === members[0]);
  const rows = slicesByGroup.map((slice) => [slice, shownLevel().sliceCounts[slice.number]]).filter(([, counts]) => sum(counts) > 0);
  const shares = rows.map(([slice, counts]) => [() => sliceLink(slice), domains.map(({ members }) => sum(members.map((member) => counts[member])) / sum(counts))]);
  return card("proportions", "wide", "Domains in each slice", null, sharesFigure("Slice", shares, domains.map(({ title, color }) => [title, color])));
}

function makeUpCard() {
  const rows = presentDomains().filter(({ types }) => types).map((domain) => [() => domainLink(domain), typeOrder.map((type) => domain.types[type])]);
  const parts = typeOrder.map((type) => [data.types.names[type], data.types.colors[type]]);
  return rows.length > 0 && card("make-up", "wide", "Cell types in each domain", null, sharesFigure("Domain", rows, parts));
}

function abundanceCard() {
  const domains = presentDomains().filter(({ comparison }) => comparison);
  const open = ({ number }) => () => reveal({ pane: "compare", selected: number, layer: "domains" });
  return domains.length > 0 && card("abundance", "wide", "Each domain's share, by group", comparisonLead(), box("multiples", domains.map((domain) => figure(
    button([dot(domain.color), domain.title], open(domain), { className: "link name" }),
    shareChart(domain),
    note(capital(abundanceWords(domain))),
  ))));
}

function treeCard() {
  if (data.levels.length < 2) return null;
  const levels = data.levels.map((_, level) => presentDomains(level));
  const branch = (level, parent) => {
    const own = (levels[level] ?? []).filter((domain) => level === 0 || domain.parent === parent);
    const share = ({ count }) => note(percent(count / (data.nSpots - data.levels[level].unlabelled)), "span");
    return own.length > 0 && element("ul", {}, own.map((domain) => element("li", {}, box("node", domainLink(domain, level), share(domain)), branch(level + 1, domain.number))));
  };
  const lead = data.levels.every(({ nested }) => nested)
    ? "Each finer domain is part of one coarser domain. Click any to see it."
    : "These levels do not nest exactly: each finer domain is put with the coarser one that holds most of it.";
  return card("tree", "double", `Levels: ${levels.map(({ length }) => length).join(", ")} domains`, lead, box("tree scroll", branch(0)));
}

// Rows are [label, colour, figures]. A column that no row has is left out.
// Without a noun for them, there is one row, and it is set as a list.
function qualityTable(noun, rows) {
  const top = largest(rows.map(([, , { depth }]) => depth?.[2] ?? 0));
  const columns = [
    ["count", `${capital(data.spot)}s`, whole],
    ["depth", `Median ${data.depthWord.toLowerCase()}`, (depth, color) => box("depth", whole(depth[1]), quartileBar(depth, top, color)), "The bar spans the middle half"],
    ["genes", "Median genes", whole],
    ["mito", "Mito.", percent, "The median share of mitochondrial counts"],
    ["controls", "Controls", percent, "The share of counts from control probes"],
    ["empty", "Empty", whole],
    ["unlabelled", "No domain", whole],
    ["correction", "Corrected", percent, "How much of its batch's difference was removed"],
    ["confidence", "Confidence", fixed, "The mean, from 0 to 1"],
  ].filter(([name]) => rows.some(([, , figures]) => figures[name]));
  if (!noun) return pairs(columns.map(([name, text, format]) => [text, format(rows[0][2][name], rows[0][1])]));
  const cells = ([label, color, figures]) => [label, ...columns.map(([name, , format]) => (figures[name] == null ? "–" : format(figures[name], color)))];
  return box("scroll", table([noun, ...columns.map(([, text, , title]) => [text, title])], rows.map((row) => tableRow(cells(row)))));
}

function domainQualityCard() {
  const lead = "A domain that differs from its neighbours mainly in depth, or has a low confidence throughout, is doubtful. Low confidence along borders is expected.";
  return card("confidence", "double", "Depth and confidence by domain", lead, qualityTable("Domain", presentDomains().map((domain) => [domainLink(domain), domain.color, domain])));
}

function inputCard() {
  const { kind, slices, depth, genesSeen } = data.quality, several = slices.length > 1;
  const words = { log: "log-normalised values", scaled: "scaled values", intensities: "intensities" }[kind];
  const lead = kind ? words && `The input holds ${words}, not raw counts.` : "There are no expression values in this data, so genes and markers are not shown.";
  const rows = slicesByGroup.map((slice) => [sliceLink(slice), "#6f9bcb", slices[slice.number]]);
  return card(
    "quality", "double", several ? "Depth by slice" : "Input quality", lead,
    several && qualityTable("Slice", rows),
    box("pair", !several && qualityTable(null, rows), depth && histogram(depth, `${data.depthWord} in a ${data.spot}`), genesSeen && histogram(genesSeen, `Genes seen in a ${data.spot}`)),
  );
}

function evidenceCard() {
  if (!data.evidence) return null;
  const { points, chosen } = data.evidence, scores = points.map(([, score]) => score);
  const [low, high] = extent(scores), room = 0.08 * (high - low) || 1;
  const numbers = points.map(([number]) => number).filter((_, i) => i % Math.ceil(points.length / 12) === 0);
  const x = { range: [points[0][0] - 0.5, points.at(-1)[0] + 0.5], title: "Number of domains", ticks: numbers };
  const lead = `The score is how much of the expression the domains explain, less a charge for each domain. Zonate chose ${chosen} (marked). Numbers that score about the same are equally defensible.`;
  return card("evidence", "", "Number of domains", lead, chart("Score by number of domains", [360, 190], x, { range: [low - room, high + room], title: "Score (higher is better)" }, (toX, toY) => [
    svg("polyline", { class: "curve", points: points.map(([number, score]) => `${toX(number)},${toY(score)}`).join(" ") }),
    points.map(([number, score]) => svg(
      "circle",
      { cx: toX(number), cy: toY(score), r: number === chosen ? 6 : 3, class: number === chosen ? "chosen" : "" },
      svg("title", {}, `${number}: ${short(score)}`),
    )),
  ]));
}

watch(["level", "edits"], () => fill(
  byId("results"),
  data.levels.length > 0 && [abundanceCard(), proportionsCard(), makeUpCard(), treeCard(), evidenceCard(), domainQualityCard()],
  inputCard(),
));
