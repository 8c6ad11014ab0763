// The top and the foot of the page: what was found, what to beware of, and how it was made.

const FINDINGS_SHOWN = 3;

function showHeader() {
  byId("brand").textContent = nodes(["Zonate report", data.platform || null]).join(" · ");
  const nDomains = new Set(presentDomains().map(({ name }) => name)).size;
  const facts = [...data.facts, ...(nDomains ? [[nDomains, "domain"]] : [])];
  fill(byId("facts"), facts.map(([n, noun]) => element("li", {}, element("b", {}, whole(n)), n === 1 ? noun : `${noun}s`)));
}

function showFindings() {
  const item = ({ message, slice: name, layer }) => {
    const slice = spots.slices.length > 1 ? spots.slices.find((other) => other.name === name) : null;
    const show = () => reveal({ slice: slice?.number ?? null, ...(layer in data.spots.layers && { layer }) });
    return element("li", {}, message, (slice != null || layer in data.spots.layers) && button("Show it", show, { className: "link" }));
  };
  const [first, rest] = [data.findings.slice(0, FINDINGS_SHOWN), data.findings.slice(FINDINGS_SHOWN)];
  byId("findings").hidden = !first.length;
  fill(
    byId("findings"),
    element("ul", {}, first.map(item)),
    rest.length > 0 && element("details", {}, element("summary", {}, counted(rest.length, "more finding")), element("ul", { className: "scroll" }, rest.map(item))),
  );
}

async function copyMethods({ target }) {
  const { paragraphs, references } = data.methods;
  try {
    await navigator.clipboard.writeText([...paragraphs, references.join("\n")].join("\n\n"));
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("methods-text"));
    target.textContent = "Selected: press Ctrl+C";
  }
}

function showMethods() {
  const { paragraphs, references } = data.methods, { settings, timings, versions } = data;
  const text = [paragraphs.map((words) => element("p", {}, words)), references.map((words) => note(words))];
  const sections = nodes([
    settings.map(([step, rows]) => element("details", {}, element("summary", {}, step), pairs(rows))),
    timings.length > 0 && element("details", {}, element("summary", {}, "Timings"), pairs(timings)),
    element("details", {}, element("summary", {}, "Versions"), pairs(versions)),
  ]);
  fill(
    byId("about"),
    card("methods", "double", ["Methods", button("Copy with references", copyMethods, { id: "copy" })], null, element("div", { id: "methods-text" }, text)),
    card("settings", "", "Every setting", null, sections),
  );
}

watch(["level", "edits"], showHeader);
showFindings();
showMethods();
