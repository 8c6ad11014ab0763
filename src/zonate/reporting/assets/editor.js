// The Edit tab: naming, merging, drawing, and the file that carries them to zonate edit.

const MOST_LETTERS = 100;
const nameRow = (number) => byId("names").querySelector(`[data-number="${number}"]`);
const ticked = () => [...byId("names").querySelectorAll(":checked")].map((tick) => Number(tick.parentNode.dataset.number));
const sayInEditor = (words) => { byId("edit-message").textContent = words; };

function focusName(number) {
  nameRow(number)?.querySelector("[type=text]").focus();
}

// Merged domains are renamed together. Clearing a name takes that one out of the merge.
function giveName(number, name) {
  const together = name.trim() && state.edits.names[state.level][number];
  const members = together ? editedDomains()[number].members : [number];
  rename((other) => (members.includes(other) ? name : null));
}

function downloadEdits() {
  if (byId("clear").disabled) return sayInEditor("There is nothing to download yet: name a domain or draw a stroke.");
  download("edits.json", new Blob([JSON.stringify(editsFile())], { type: "application/json" }));
}

// Rows are made once for a level and then only refreshed, so that typing never loses its place.
function makeNameRows() {
  fill(byId("names"), presentDomains().map(({ number, original }) => element(
    "div",
    { className: "name-row", dataset: { number } },
    element("input", { type: "checkbox", ariaLabel: `Merge domain ${original}`, onchange: refreshMerge }),
    dot(FADED),
    note(original, "span"),
    element("input", {
      type: "text",
      maxLength: MOST_LETTERS,
      ariaLabel: `Name of domain ${original}`,
      onchange: ({ target }) => giveName(number, target.value),
    }),
  )));
  refreshMerge();
}

function refreshMerge() {
  byId("merge").disabled = ticked().length < 2;
}

function mergeTicked() {
  const domains = editedDomains(), members = ticked().flatMap((number) => domains[number].members);
  const names = [...new Set(ticked().map((number) => domains[number].name))];
  const given = ticked().find((number) => state.edits.names[state.level][number] && !isNumber(domains[number].name));
  const merged = domains[given]?.name ?? names.join("+").slice(0, MOST_LETTERS);
  for (const tick of byId("names").querySelectorAll(":checked")) tick.checked = false;
  refreshMerge();
  rename((number) => (members.includes(number) ? merged : null));
}

// The brush has the same width on the screen at any zoom.
const brush = ({ scale }) => ({ name: byId("stroke-name").value.trim(), width: (byId("brush").value * RATIO) / scale });

function addStroke(stroke) {
  if (!stroke.name) return sayInEditor("Type the region's name, then draw.");
  if (!spotsUnder(stroke).length) return sayInEditor(`That stroke covered no ${data.spot}, so it was not kept.`);
  edit({ strokes: [...state.edits.strokes, stroke] });
}

function startDrawing(name = byId("stroke-name").value) {
  byId("stroke-name").value = name;
  sayInEditor(name.trim() ? "" : "Type the region's name, then draw.");
  if (name.trim()) update({ drawing: true });
  else byId("stroke-name").focus();
}

function showStrokes() {
  const { strokes, kept } = state.edits;
  fill(byId("strokes"), strokeNames().map((name) => box(
    "stroke-row",
    button([dot(strokeColor(name)), name], () => startDrawing(name), { className: "link", title: "Draw more of it" }),
    note(`about ${counted(spotsNamed(name).length, data.spot)}`, "span"),
    button("Remove", () => edit({ strokes: strokes.filter((stroke) => stroke.name !== name) })),
  )));
  const choices = strokes.length ? [...keptDomains()] : [];
  const choose = (name) => ({ target }) => edit({ kept: [...new Map(kept).set(name, target.checked)] });
  fill(byId("kept"), choices.length > 0 && [
    note("Ticked domains are kept beside the strokes. The others give their tissue to whichever name it resembles."),
    box("chips", choices.map(([name, checked]) => element("label", {}, element("input", { type: "checkbox", checked, onchange: choose(name) }), name))),
  ]);
}

function showEdits() {
  const domains = presentDomains(), file = editsFile(), nNames = Object.keys(file.names).length;
  for (const { number, name, color, suggestion } of domains) {
    const given = state.edits.names[state.level][number];
    const placeholder = suggestion ? `${suggestion.name}?` : isNumber(name) ? "Name" : name;
    Object.assign(nameRow(number).querySelector("[type=text]"), { value: given ?? "", placeholder });
    nameRow(number).querySelector(".dot").style.background = color;
  }
  fill(byId("known-names"), [...new Set([...strokeNames(), ...domains.map(({ name }) => name)])].map((name) => new Option(name)));
  showStrokes();
  const parts = nodes([
    nNames > 0 && counted(nNames, "new name"),
    file.strokes.length > 0 && counted(file.strokes.length, "stroke"),
    file.genes.length > 0 && counted(file.genes.length, "gene map"),
  ]);
  const level = data.levels.length > 1 ? `, at the level of ${counted(presentDomains(editedLevel()).length, "domain")}` : "";
  const keeping = editsAreStored ? "This browser keeps them until you clear them." : "This browser cannot keep them: download them before you leave.";
  sayInEditor(parts.length ? `${parts.join(", ")}${level}. ${keeping}` : "No edits yet.");
  byId("clear").disabled = !parts.length;
  [byId("undo").disabled, byId("redo").disabled] = [!past.length, !future.length];
  byId("suggested").hidden = !domains.some(({ suggestion }) => suggestion);
  document.querySelector("[data-pane=edit]").classList.toggle("marked", parts.length > 0);
}

byId("naming").hidden = !data.levels.length;
byId("merge").onclick = mergeTicked;
byId("suggested").onclick = () => rename((number) => state.edits.names[state.level][number] ?? shownLevel().domains[number].suggestion?.name);
byId("draw").onclick = () => (state.drawing ? update({ drawing: false }) : startDrawing());
byId("stroke-name").onkeydown = ({ key }) => { if (key === "Enter") startDrawing(); };
byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("clear").onclick = () => edit(NO_EDITS);
byId("download").onclick = downloadEdits;
// A name that is still being typed counts as given.
addEventListener("beforeunload", () => document.activeElement?.blur());
watch(["level"], makeNameRows);
watch(["level", "edits"], showEdits);
watch(["drawing"], () => Object.assign(byId("draw"), { ariaPressed: String(state.drawing), textContent: state.drawing ? "Done" : "Draw" }));
