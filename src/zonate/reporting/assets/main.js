// The tabs, the keys that work anywhere, and the first drawing of every part.

const offered = {
  domains: data.levels.length,
  genes: genes.name.length,
  patterns: data.patterns.length,
  types: data.types,
  compare: data.comparison,
  edit: true,
};
const tabs = [...document.querySelectorAll("[role=tab]")].filter((tab) => !(tab.hidden = !offered[tab.dataset.pane]));
for (const tab of tabs) {
  const { pane } = tab.dataset;
  tab.onclick = () => update({ pane, drawing: false, ...(pane === "types" && { layer: "types" }) });
}
watch(["pane"], () => {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab.dataset.pane === state.pane);
    byId(tab.dataset.pane).hidden = tab.dataset.pane !== state.pane;
  }
});
watch(Object.keys(state), markCurrent);

document.onkeydown = (event) => {
  if (event.key === "Escape") return state.drawing ? update({ drawing: false }) : showAllDomains();
  const typing = event.target.matches("[type=text], [type=search]");
  if (typing || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? redo : undo)();
};

state.pane = tabs[0].dataset.pane;
if (!data.levels.length && geneTable.first != null) state.layer = `gene:${geneTable.first}`;
for (const { draw } of watchers) draw();
