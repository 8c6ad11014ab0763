// What is on show. Each part of the page watches the entries that it draws.

const state = {
  level: data.mainLevel, // its number in data.levels
  selected: null, // a domain's number in that level
  layer: "domains", // see layers.js
  slice: null,
  pane: null,
  drawing: false,
  edits: null, // see edits.js
};
const watchers = [];

const watch = (names, draw) => watchers.push({ names, draw });

function update(changes) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  for (const { names, draw } of watchers) if (names.some((name) => changed.includes(name))) draw();
}

const shownLevel = () => data.levels[state.level];
const showAllDomains = () => update({ layer: "domains", selected: null });
const showLevel = (level, selected = null) => update({ level, selected, layer: "domains" });

// For links below the map: the map comes back into view with the change.
function reveal(changes) {
  update(changes);
  byId("explorer").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

// Whatever carries data-layer or data-domain is marked while that is on show.
function markCurrent() {
  for (const node of document.querySelectorAll("[data-layer]")) node.classList.toggle("current", node.dataset.layer === state.layer);
  for (const node of document.querySelectorAll("[data-domain]")) node.ariaPressed = String(node.dataset.domain === String(state.selected));
}
