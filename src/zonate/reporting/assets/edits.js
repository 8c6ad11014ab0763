// The user's names and strokes: their history, their keeping in the browser, and their file.

// names: for each level, each domain's new name or null. kept: [name, whether to keep it] pairs.
const NO_EDITS = { names: data.levels.map(({ domains }) => domains.map(() => null)), strokes: [], kept: [], genes: [] };
const STORE = ["zonate", data.fingerprint, ...data.levels.map(({ checksum }) => checksum)].join(":");
const MOST_UNDONE = 200;
// A stroke that only grazes a domain does not replace it.
const CROSSING = 0.2;
const past = [], future = [];
let editsAreStored = true;

function storedEdits() {
  try {
    return JSON.parse(localStorage.getItem(STORE)) ?? NO_EDITS;
  } catch {
    return NO_EDITS;
  }
}

function setEdits(edits) {
  try {
    localStorage.setItem(STORE, JSON.stringify(edits));
    editsAreStored = true;
  } catch {
    editsAreStored = false;
  }
  update({ edits });
}

function edit(changes) {
  if (past.push(state.edits) > MOST_UNDONE) past.shift();
  future.length = 0;
  setEdits({ ...state.edits, ...changes });
}

function step(from, to) {
  if (!from.length) return;
  to.push(state.edits);
  setEdits(from.pop());
}
const undo = () => step(past, future);
const redo = () => step(future, past);

state.edits = storedEdits();
addEventListener("storage", ({ key }) => key === STORE && update({ edits: storedEdits() }));
addEventListener("beforeunload", (event) => editsAreStored || event.preventDefault());

// `newName` gives a name for a domain of the level on show, or nothing to leave it alone.
function rename(newName) {
  const own = shownLevel().domains.map(({ name }, number) => {
    const given = newName(number)?.trim() ?? state.edits.names[state.level][number];
    return given && given !== name ? given : null;
  });
  edit({ names: state.edits.names.with(state.level, own) });
}

// The name given to a domain, or else to the nearest coarser domain that holds it.
function givenName(level, number) {
  const { parent } = data.levels[level].domains[number];
  return state.edits.names[level][number] ?? (parent == null ? null : givenName(level - 1, parent));
}

function nameOf(number, level = state.level) {
  const { name } = data.levels[level].domains[number], inherited = givenName(level, number);
  return state.edits.names[level][number] ?? (inherited && !isNumber(inherited) && isNumber(name) ? `${inherited} ${name}` : name);
}

// A level's domains as edited. Those with one name are merged, and take the largest's colour.
function editedDomains(level = state.level) {
  const domains = (data.levels[level]?.domains ?? []).map((domain, number) => (
    { ...domain, number, original: domain.name, name: nameOf(number, level) }
  ));
  const merged = new Map();
  for (const domain of domains.toSorted((a, b) => b.count - a.count)) {
    merged.set(domain.name, [...(merged.get(domain.name) ?? []), domain]);
  }
  return domains.map((domain) => {
    const members = merged.get(domain.name);
    return { ...domain, title: titled("Domain", domain.name), color: members[0].color, members: members.map(({ number }) => number) };
  });
}
const presentDomains = (level) => editedDomains(level).filter(({ count }) => count);

// The finest level that was edited is the one that the result will have.
function editedLevel() {
  const { names, strokes } = state.edits;
  const finest = largest([names.findLastIndex((own) => own.some(Boolean)), ...strokes.map(({ level }) => level)]);
  return finest < 0 ? state.level : finest;
}

const strokeNames = () => [...new Set(state.edits.strokes.map(({ name }) => name))];

function strokeColor(name) {
  const domains = editedDomains(), taken = domains.map(({ color }) => color);
  const fresh = [...new Set([...strokeNames(), name])].filter((other) => !domains.some((domain) => domain.name === other));
  const spare = data.palette.filter((color) => !taken.includes(color));
  return domains.find((domain) => domain.name === name)?.color ?? spare[fresh.indexOf(name) % spare.length];
}

const covered = new WeakMap();

// The spots under a stroke, found by painting it small. edits.py finds them exactly.
function spotsUnder(stroke) {
  if (covered.has(stroke)) return covered.get(stroke);
  const [xs, ys] = [0, 1].map((axis) => stroke.points.map((point) => point[axis]));
  const [left, top] = [xs, ys].map((values) => extent(values)[0] - stroke.width);
  const side = 768, scale = side / (Math.max(largest(xs) - left, largest(ys) - top) + stroke.width);
  const context = element("canvas", { width: side, height: side }).getContext("2d", { willReadFrequently: true });
  traceStroke(context, stroke, { left: -left * scale, top: -top * scale, scale });
  context.stroke();
  const pixels = context.getImageData(0, 0, side, side).data, found = [], { start, count } = spots.slices[stroke.slice];
  for (let i = start; i < start + count; i++) {
    const x = Math.floor((spots.x[i] - left) * scale), y = Math.floor((spots.y[i] - top) * scale);
    if (x >= 0 && y >= 0 && x < side && y < side && pixels[4 * (y * side + x) + 3] > 127) found.push(i);
  }
  covered.set(stroke, found);
  return found;
}
const spotsNamed = (name) => [...new Set(state.edits.strokes.filter((stroke) => stroke.name === name).flatMap(spotsUnder))];

// Whether each domain outlives a refit: yes if it has a name, or if no stroke crosses it.
function keptDomains() {
  const level = editedLevel(), domains = editedDomains(level), crossed = new Set();
  for (const name of level == null ? [] : strokeNames()) {
    const under = spotsNamed(name), shares = domains.map(() => 0);
    for (const spot of under) shares[data.levels[level].codes[spot] - 1] += 1 / under.length;
    for (const domain of domains) if (shares[domain.number] >= CROSSING) crossed.add(domain.name);
  }
  const chosen = new Map(state.edits.kept);
  const usual = ({ name, number }) => !crossed.has(name) || !isNumber(domains[number].original) || givenName(level, number) != null || strokeNames().includes(name);
  return new Map(presentDomains(level).map((domain) => [domain.name, chosen.get(domain.name) ?? usual(domain)]));
}

function editsFile() {
  const level = editedLevel(), { strokes } = state.edits;
  const changed = presentDomains(level).filter(({ name, original }) => name !== original);
  return {
    format: "zonate-edits",
    version: 1,
    title: data.title,
    data: data.fingerprint,
    level: data.levels[level]?.key ?? null,
    labels: data.levels[level]?.checksum ?? null,
    names: Object.fromEntries(changed.map(({ original, name }) => [original, name])),
    strokes: strokes.map(({ name, slice, width, points }) => {
      const { name: sliceName, origin, scale } = spots.slices[slice], digits = clamp(Math.ceil(Math.log10(scale)), 0, 20);
      const placed = points.map((point) => point.map((value, axis) => Number((origin[axis] + value / scale).toFixed(digits))));
      return { name, slice: sliceName, width: width / scale, points: placed };
    }),
    replaced: strokes.length ? [...keptDomains()].filter(([, kept]) => !kept).map(([name]) => name) : [],
    genes: state.edits.genes.map((gene) => genes.name[gene]),
  };
}
