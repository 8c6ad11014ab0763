// Read the arrays that packing.py and gene_maps.py wrote.

// The bytes come in planes: every value's first byte, then every value's second, and so on.
async function unpack(text, Type = Uint8Array) {
  const binary = atob(text), packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const width = Type.BYTES_PER_ELEMENT, n = planes.length / width, bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < n; i++) bytes[i * width + plane] = planes[plane * n + i];
  }
  return new Type(bytes.buffer);
}

async function loadSpots() {
  const { x, y, tileStarts, slices } = data.spots;
  const tile = Int32Array.from(await unpack(tileStarts));
  for (let i = 1; i < tile.length; i++) tile[i] += tile[i - 1];
  const labels = distinctParts(slices.map(({ name }) => name));
  let start = 0;
  for (const [number, slice] of slices.entries()) {
    Object.assign(slice, { start, number, label: labels[number] });
    start += slice.count;
    if (slice.image) await (slice.picture = element("img", { src: slice.image })).decode();
  }
  return { x: await unpack(x, Uint16Array), y: await unpack(y, Uint16Array), tile, slices, nTiles: tile.at(-1) + 1 };
}

// With a comparison, a slice that lies within one group is shown with that group's name.
const withGroup = (name, { number }) => nodes([name, data.comparison?.sliceGroups[number]]).join(" · ");

const spots = await loadSpots();
const tiled = spots.nTiles < spots.x.length;
for (const level of data.levels) level.codes = await unpack(level.codes, Uint16Array);

const genes = { name: data.genes.name, id: data.genes.id };
for (const [name, text] of Object.entries(data.genes.numbers)) genes[name] = await unpack(text, Float32Array);

const bundles = new Map(data.maps.bundles.flatMap((bundle) => bundle.genes.map((gene) => [gene, bundle])));
const depthFactors = data.maps.factors && (await unpack(data.maps.factors, Float32Array));

// A gene's expression in each tile, and its counts where the data has them.
async function geneValues(gene) {
  const values = new Float32Array(spots.nTiles), counts = depthFactors && new Float32Array(spots.nTiles);
  const bundle = bundles.get(gene);
  if (!bundle) return { values, counts };
  const [gaps, codes] = await Promise.all([unpack(bundle.gaps), unpack(bundle.codes)]);
  const place = bundle.genes.indexOf(gene);
  for (let i = 0, entry = 0, tile = -1 - place * spots.nTiles; i < gaps.length; i++) {
    tile += gaps[i];
    if (gaps[i] === 255) continue;
    const code = codes[entry++];
    if (++tile >= spots.nTiles) break;
    if (tile < 0) continue;
    if (counts) counts[tile] = data.maps.counts[code];
    values[tile] = counts ? Math.log1p(counts[tile] * depthFactors[tile]) : bundle.lows[place] + code * bundle.steps[place];
  }
  return { values, counts };
}
