// The report's data, and small helpers. Names reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Children may be nested in arrays, and those that are false or missing are left out.
const nodes = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function element(tag, { dataset, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.dataset, dataset);
  node.append(...nodes(children));
  return node;
}

const fill = (node, ...children) => node.replaceChildren(...nodes(children));
const box = (className, ...children) => element("div", { className }, children);
const dot = (color) => element("i", { className: "dot", style: `background:${color}` });
const note = (text, tag = "p") => element(tag, { className: "note" }, text);
const button = (text, onclick, properties) => element("button", { className: "plain", onclick, ...properties }, text);
const pairs = (rows) => element("dl", {}, rows.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
const tableRow = (cells, properties) => element("tr", properties, cells.map((cell) => element("td", {}, cell)));

// A heading is its text, or its text and an explanation.
function table(headings, rows) {
  const cells = headings.map((heading) => [heading].flat()).map(([text, title = ""]) => element("th", { title }, text));
  return element("table", {}, element("thead", {}, element("tr", {}, cells)), element("tbody", {}, rows));
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { download: name.replace(/[^\p{L}\p{N}.+-]+/gu, "_"), href }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((top, value) => (value > top ? value : top), -Infinity);
const extent = (values) => [-largest(values.map((value) => -value)), largest(values)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const known = (value) => value != null && !Number.isNaN(value);

const orDash = (format) => (value) => (known(value) ? format(value) : "–");
const whole = orDash((v) => Math.round(v).toLocaleString("en"));
const short = orDash((v) => v.toLocaleString("en", { maximumSignificantDigits: 3 }));
const fixed = orDash((v) => v.toFixed(2));
const signed = orDash((v) => (v > 0 ? "+" : "") + v.toFixed(2));
const percent = orDash((v) => (v > 0 && v < 0.001 ? "<0.1%" : `${(100 * v).toFixed(v > 0 && v < 0.0995 ? 1 : 0)}%`));
const chance = orDash((v) => (v < 1e-30 ? "<1e-30" : v < 0.001 ? v.toExponential(0) : v.toFixed(3)));
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const isNumber = (name) => /^[\d.+]+$/.test(name);
// A bare number reads better with a word before it.
const titled = (word, name) => (isNumber(name) ? `${word} ${name}` : name);

// The names without the words that all of them begin or end with.
function distinctParts(names) {
  if (names.length < 2 || names.every((name) => name.length <= 14)) return names;
  const words = names.map((name) => name.split(/(?<=[\s_/.-])/));
  const shared = (at) => words.every((own) => own.length > 1 && own.at(at) === words[0].at(at));
  while (shared(0)) for (const own of words) own.shift();
  while (shared(-1)) for (const own of words) own.pop();
  return words.map((own) => own.join("").replace(/[\s_/.-]$/, ""));
}

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

function ramp(stops, n) {
  return Array.from({ length: n }, (_, level) => {
    const place = (level / (n - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    const [from, to] = [channels(stops[below]), channels(stops[below + 1])];
    const mixed = from.map((value, i) => Math.round(value + (place - below) * (to[i] - value)));
    return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
  });
}
