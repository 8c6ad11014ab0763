// Cell types: a map of each, and each domain's make-up.

const typeOrder = data.types?.names.map((_, type) => type).sort((a, b) => data.types.shares[b] - data.types.shares[a]) ?? [];

function showTypes() {
  const { names, colors, shares, title } = data.types;
  const row = (layer, ...cells) => element("button", { className: "row", dataset: { layer }, onclick: () => update({ layer }) }, cells);
  const richest = (type) => {
    const domains = presentDomains().filter(({ types }) => types), top = largest(domains.map(({ types }) => types[type]));
    return top > 0 ? `${percent(top)} of ${domains.find(({ types }) => types[type] === top).title}` : "";
  };
  fill(
    byId("types"),
    row("types", element("i"), element("b", {}, title)),
    typeOrder.map((type) => row(`type:${type}`, dot(colors[type]), element("b", { title: names[type] }, names[type]), note(richest(type), "span"), note(percent(shares[type]), "span"))),
    box("detail", note("Each type's share of the domain that is richest in it, and of the whole tissue. Click one for its map.")),
  );
}

if (data.types) watch(["level", "edits"], showTypes);
