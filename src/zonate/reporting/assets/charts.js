// Small charts, as SVG or as boxes.

const GROUP_COLORS = ["#667085", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00"];

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...nodes(children));
  return node;
}

// About `n` round numbers from low to high.
function ticks(low, high, n) {
  const rough = (high - low) / n, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step + 0);
}

// `marks(toX, toY)` gives the chart's shapes. An axis is {range, title, ticks, format}.
function chart(label, [width, height], x, y, marks) {
  const left = y.title ? 54 : 38, bottom = height - (x.title ? 36 : 29), right = width - 14;
  const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
  const toX = scale(x.range, left, right), toY = scale(y.range, bottom, 8);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label, style: `max-width:${1.3 * width}px` },
    ticks(...y.range, 5).map((tick) => [
      svg("path", { class: "grid", d: `M${left} ${toY(tick)}H${right}` }),
      svg("text", { x: left - 5, y: toY(tick) + 3.5, class: "end" }, (y.format ?? short)(tick)),
    ]),
    svg("path", { class: "axis", d: `M${left} ${bottom}H${right}` }),
    (x.ticks ?? ticks(...x.range, 5)).map((tick) => (
      [(x.format ?? short)(tick)].flat().map((words, line) => svg("text", { x: toX(tick), y: bottom + 14 + 11 * line }, words))
    )),
    x.title && svg("text", { x: (left + right) / 2, y: height - 4 }, x.title),
    y.title && svg("text", { transform: `translate(10 ${bottom / 2 + 4}) rotate(-90)` }, y.title),
    marks(toX, toY),
  );
}

const figure = (caption, ...children) => element("figure", {}, element("figcaption", {}, caption), children);

function histogram({ heights, top }, title) {
  const x = { range: [0, top], title }, y = { range: [0, Math.max(largest(heights), 0.01)], title: `Share of ${data.spot}s`, format: (v) => `${short(100 * v)}%` };
  const width = top / heights.length;
  return chart(title, [340, 160], x, y, (toX, toY) => heights.map((height, i) => (
    svg("rect", { x: toX(i * width), y: toY(height), width: toX(width) - toX(0) - 1, height: toY(0) - toY(height) })
  )));
}

// A point for each replicate, in a column for its group, with a line at the group's mean. The
// points of a donor who is in several groups are joined.
function replicateChart(label, values, format) {
  const { groups, replicates } = data.comparison;
  const points = replicates.map((replicate, i) => ({ ...replicate, value: values[i] })).filter(({ value }) => known(value));
  const byGroup = groups.map((_, group) => points.filter((point) => point.group === group));
  for (const own of byGroup) own.forEach((point, i) => { point.x = point.group + 0.45 * ((i + 0.5) / own.length - 0.5); });
  const [low, high] = points.length ? extent(points.map(({ value }) => value)) : [0, 1], room = 0.1 * (high - low) + 0.1;
  const range = format ? [0, 1.08 * high || 1] : [low - room, high + room];
  const labels = distinctParts(groups);
  const x = { range: [-0.5, groups.length - 0.5], ticks: groups.map((_, group) => group), format: (group) => twoLines(labels[group], 30 / groups.length) };
  return chart(label, [230, 140], x, { range, format }, (toX, toY) => [
    [...new Set(points.map(({ name }) => name))].map((name) => points.filter((point) => point.name === name)).filter((own) => own.length > 1)
      .map((own) => svg("polyline", { class: "paired", points: own.map((point) => `${toX(point.x)},${toY(point.value)}`).join(" ") })),
    byGroup.map((own, group) => {
      const mean = sum(own.map(({ value }) => value)) / own.length, color = GROUP_COLORS[group % GROUP_COLORS.length];
      return own.length > 0 && [
        svg("path", { d: `M${toX(group - 0.3)} ${toY(mean)}H${toX(group + 0.3)}`, stroke: color }),
        ...own.map((point) => svg(
          "circle",
          { cx: toX(point.x), cy: toY(point.value), r: 3.5, fill: color, opacity: 0.85 },
          svg("title", {}, `${point.name} (${groups[group]}): ${(format ?? short)(point.value)}`),
        )),
      ];
    }),
  ]);
}

function twoLines(text, room) {
  const most = Math.max(Math.floor(room), 3), cut = (words) => (words.length > most ? `${words.slice(0, most - 1)}…` : words);
  const first = text.length > most && (text.slice(0, most).match(/^.+[\s_-]/)?.[0] ?? text.slice(0, most));
  return first ? [first, cut(text.slice(first.length))] : text;
}

// Parts are [name, colour, share]. A part that is wide enough shows its share.
function stack(parts) {
  return box("stack", parts.filter(([, , share]) => share > 0).map(([name, color, share]) => {
    const [red, green, blue] = channels(color), ink = 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? INK : "#fff";
    return element("i", { style: `flex:${1000 * share};background:${color};color:${ink}`, title: `${name}: ${percent(share)}` }, element("span", {}, percent(share)));
  }));
}

const colorKey = (entries) => element("p", { className: "key" }, entries.map(([name, color]) => element("span", {}, dot(color), name)));

// The middle half of some values, and their median, on a track that ends at `top`.
function quartileBar([low, median, high], top, color) {
  const place = (value) => `${(100 * value) / (top || 1)}%`;
  return element(
    "div",
    { className: "track", title: `The middle half is from ${short(low)} to ${short(high)}` },
    element("i", { style: `left:${place(low)};width:${place(high - low)};background:${color}` }),
    element("b", { style: `left:${place(median)}` }),
  );
}
