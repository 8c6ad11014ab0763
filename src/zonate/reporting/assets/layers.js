// What colours the spots. A layer's id is "domains", "types", a key of data.spots.layers, or
// "gene:", "pattern:" or "type:" and a number. Spot i takes colors[codes[i]]; code 0 is no value.

const VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
const FADED = "#e7e9ee";
const FLAGGED = "#d55e00";
const SHADES = data.spots.shades;

const hasMap = (gene) => bundles.has(gene) || genes.detected?.[gene] === 0;
const layerSource = (id) => data.spots.layers[id] ?? shownLevel()?.layers[id];

function layerName(id) {
  const [kind, number] = id.split(":");
  if (kind === "gene") return genes.name[number];
  if (kind === "pattern") return titled("Pattern", data.patterns[number].name);
  if (kind === "type") return data.types.names[number];
  if (kind === "types") return data.types.title;
  if (kind === "domains") return data.levels.length ? "Domains" : "Tissue";
  return layerSource(id).name;
}

// Only the map of domains is ever limited to the selected one.
function domainLayer() {
  const domains = editedDomains(), chosen = state.pane === "edit" ? null : domains[state.selected];
  const shown = ({ name }) => !chosen || name === chosen.name;
  const key = new Map(domains.filter((domain) => domain.count && shown(domain)).map(({ title, color }) => [title, color]));
  if (chosen) key.set("Other domains", FADED);
  else if (shownLevel()?.unlabelled) key.set("No domain", data.unlabelled);
  return {
    codes: shownLevel()?.codes ?? new Uint8Array(spots.x.length),
    colors: [chosen ? FADED : data.unlabelled, ...domains.map((domain) => (shown(domain) ? domain.color : FADED))],
    key: [...key],
    name: chosen ? `${chosen.title} alone` : layerName("domains"),
  };
}

const perSpot = (values) => (tiled ? spots.tile.map((tile) => values[tile]) : values);
const shaded = (stops) => [data.unlabelled, ...ramp(stops, SHADES)];

async function geneLayer(gene) {
  if (!hasMap(gene)) return { codes: new Uint8Array(spots.x.length), colors: [FADED], lacking: gene };
  const { values, counts } = await geneValues(gene), sorted = values.toSorted(), seen = sorted.filter((value) => value);
  // A few extreme spots do not decide the scale.
  const low = sorted[Math.floor(0.01 * sorted.length)], top = seen[Math.floor(0.99 * seen.length)] ?? 1;
  const high = top > low ? top : low + 1;
  const codes = Uint8Array.from(values, (value) => 1 + Math.round((SHADES - 1) * clamp((value - low) / (high - low), 0, 1)));
  const describe = (spot) => {
    const tile = spots.tile[spot], count = counts?.[tile];
    return short(values[tile]) + (counts && !tiled ? ` (${count > 128 ? "about " : ""}${counted(count, "count")})` : "");
  };
  return { codes: perSpot(codes), colors: shaded(data.ramp), range: [low, high], unit: data.maps.unit, describe };
}

async function numberLayer(source, byTile) {
  const levels = await unpack(source.data), codes = byTile ? perSpot(levels) : levels, [low, high] = source.range;
  const describe = (spot) => {
    const value = low + ((codes[spot] - 1) / (SHADES - 1)) * (high - low);
    return (codes[spot] === SHADES && high !== 1 ? "≥ " : "") + short(codes[spot] ? Number(value.toPrecision(2)) : null);
  };
  if (source.flags) {
    const colors = [FADED, FADED, ...Array(SHADES - 1).fill(FLAGGED)], label = "Flagged";
    return { codes, colors, key: [[label, FLAGGED], ["Others", FADED]], label, describe: (spot) => (codes[spot] > 1 ? "yes" : "no") };
  }
  return { codes, colors: shaded(byTile ? data.ramp : VIRIDIS), range: source.range, unit: source.unit, describe };
}

// Every type, or the cells of one alone.
async function typeLayer(only) {
  const { names } = data.types, codes = await unpack(data.types.codes, Uint16Array), present = new Set(codes);
  const colors = data.types.colors.map((color, type) => (only == null || type === only ? color : FADED));
  const key = names.map((name, type) => [name, colors[type]]).filter(([, color], type) => present.has(type + 1) && color !== FADED);
  if (only != null) key.push(["Other types", FADED]);
  return { codes, colors: [only == null ? data.unlabelled : FADED, ...colors], key, label: "Type", describe: (spot) => names[codes[spot] - 1] ?? "–" };
}

async function loadLayer(id) {
  const [kind, number] = id.split(":"), name = layerName(id);
  const loaders = {
    domains: domainLayer,
    types: typeLayer,
    gene: () => geneLayer(Number(number)),
    pattern: () => numberLayer(data.patterns[number].layer, true),
    type: () => (data.types.layers ? numberLayer(data.types.layers[number], true) : typeLayer(Number(number))),
  };
  return { id, name, ...(await (loaders[kind]?.() ?? numberLayer(layerSource(id), false))) };
}
