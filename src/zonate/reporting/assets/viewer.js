// The map's controls, and what it says about the layer on show and the spot under the pointer.

function setUpToolbar() {
  const choice = (id) => new Option(layerName(id), id);
  watch(["layer", "level"], () => {
    const ids = ["domains", data.types && "types", Object.keys({ ...shownLevel()?.layers, ...data.spots.layers })];
    const offered = new Set(nodes([ids, data.patterns.map((_, number) => `pattern:${number}`), state.layer]));
    fill(byId("layer"), [...offered].map(choice));
    byId("layer").value = state.layer;
    byId("level").selectedIndex = state.level;
  });
  byId("layer").onchange = ({ target }) => (target.value === "domains" ? showAllDomains() : update({ layer: target.value }));

  byId("level").parentNode.hidden = data.levels.length < 2;
  fill(byId("level"), data.levels.map((_, level) => new Option(counted(presentDomains(level).length, "domain"))));
  byId("level").onchange = ({ target }) => showLevel(target.selectedIndex);

  byId("slice").parentNode.hidden = spots.slices.length < 2;
  fill(byId("slice"), new Option("All slices"), spots.slices.map((slice) => Object.assign(new Option(withGroup(slice.label, slice), slice.name), { title: slice.name })));
  byId("slice").onchange = ({ target: { selectedIndex } }) => update({ slice: selectedIndex ? selectedIndex - 1 : null });
  watch(["slice"], () => {
    byId("slice").selectedIndex = (state.slice ?? -1) + 1;
    map.set({ view: null, slices: state.slice == null ? spots.slices : [spots.slices[state.slice]] });
  });

  byId("opacity").parentNode.hidden = !spots.slices.some(({ image }) => image);
  byId("opacity").oninput = ({ target }) => map.set({ opacity: Number(target.value) });
  byId("zoom-in").onclick = () => map.zoomBy(1.6);
  byId("zoom-out").onclick = () => map.zoomBy(1 / 1.6);
  byId("fit").onclick = () => map.set({ view: null });
  byId("save").onclick = savePicture;
  byId("back").onclick = showAllDomains;
}

function explainLackingMap(gene) {
  byId("lacking").hidden = gene == null;
  if (gene == null) return;
  const name = genes.name[gene], asked = state.edits.genes.includes(gene);
  const heading = element("b", {}, `The map of ${name} is not in this report.`);
  if (!data.maps.unit) return fill(byId("lacking"), heading, element("p", {}, "The data has no expression values."));
  fill(
    byId("lacking"),
    heading,
    element("p", {}, `To keep the file small, it holds the maps of ${counted(bundles.size, "gene")}: markers and the most spatial first.`),
    asked
      ? element("p", {}, "It will be in the report that zonate edit makes from your edits. ", button("Go to Edit", () => update({ pane: "edit" })))
      : button("Add it to the next report", () => edit({ genes: [...state.edits.genes, gene] })),
    element("p", { className: "note" }, "Or in Python: ", element("code", {}, `zn.pl.gene(adata, ${JSON.stringify(name)})`)),
  );
}

let layerRequests = 0;

async function showLayer() {
  const request = ++layerRequests;
  map.wait("layer", true);
  const layer = await loadLayer(state.layer);
  if (request !== layerRequests) return;
  map.set({ layer });
  map.canvas.ariaLabel = `Map of the tissue: ${layer.name}`;
  byId("showing-name").textContent = layer.name;
  byId("back").hidden = !data.levels.length || (layer.id === "domains" && layer.name === layerName("domains"));
  explainLackingMap(layer.lacking);
  map.wait("layer", false);
}

function showTip(spot, event) {
  const tip = byId("tip"), { layer } = map;
  tip.hidden = !spot || !layer;
  if (tip.hidden) return;
  const domain = editedDomains()[shownLevel()?.codes[spot.index] - 1];
  const lines = [
    data.levels.length > 0 && (domain ? element("b", {}, dot(domain.color), domain.title) : "No domain"),
    layer.describe && `${layer.label ?? layer.name}: ${layer.describe(spot.index)}`,
    spots.slices.length > 1 && withGroup(spot.slice.name, spot.slice),
    data.spots.names?.[spot.index],
  ];
  fill(tip, nodes(lines).map((line) => element("div", {}, line)));
  const flipped = (place, size, room) => (place + size + 16 > room ? place - size - 10 : place + 14);
  tip.style.left = `${flipped(event.offsetX, tip.offsetWidth, map.canvas.clientWidth)}px`;
  tip.style.top = `${flipped(event.offsetY, tip.offsetHeight, map.canvas.clientHeight)}px`;
}

// Returns a function that takes the pick back.
function pickFromMap(spot) {
  const { selected, pane } = state, number = spot && shownLevel() ? shownLevel().codes[spot.index] - 1 : -1;
  if (pane === "edit") return focusName(number);
  if (state.layer === "domains") {
    update({ selected: number < 0 || number === selected ? null : number, pane: number < 0 || pane === "compare" ? pane : "domains" });
  } else if (number >= 0) update({ selected: number });
  return () => update({ selected, pane });
}

function showHint() {
  byId("advice").textContent = state.drawing
    ? "Paint inside a region, not around it. Shift-drag or two fingers move the map."
    : "Drag or use the arrow keys to move. Double-click, pinch or Ctrl-scroll to zoom.";
  byId("caveats").textContent = nodes([
    spots.x.length < data.nSpots && `The map shows a random sample of ${whole(spots.x.length)} of the ${counted(data.nSpots, data.spot)}; the tables use them all.`,
    tiled && `Genes and patterns are pooled over squares of about ${counted(Math.max(spots.x.length / spots.nTiles, 2), data.spot)}.`,
    data.spots.thick && "The sample is three-dimensional, and is seen along its z axis.",
  ]).join(" ");
  map.canvas.classList.toggle("drawing", state.drawing);
}

setUpToolbar();
listenToMap({ onHover: showTip, onPick: pickFromMap });
watch(["layer", "level", "selected", "pane", "edits"], showLayer);
watch(["drawing"], showHint);
