// The mouse, fingers and keys on the map.

const DOUBLE_CLICK_MS = 260;
const KEY_STEP = 60 * RATIO;

function listenToMap({ onHover, onPick }) {
  const { canvas } = map, pointers = new Map();
  const at = (event) => [event.offsetX * RATIO, event.offsetY * RATIO];
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  let moved = false, pen = null;

  function extendStroke([x, y]) {
    const point = [(x - pen.left) / pen.scale, (y - pen.top) / pen.scale].map(Math.round), { points, width } = map.draft;
    if (!points.length || distance(point, points.at(-1)) > width / 5) points.push(point);
    map.redraw();
  }

  function endStroke(keep) {
    const stroke = map.draft;
    pen = map.draft = null;
    if (stroke && keep) addStroke(stroke);
    map.redraw();
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
    moved = pointers.size > 1;
    endStroke(false);
    if (!state.drawing || moved || event.button || event.shiftKey || !(pen = map.placeAt(...at(event)))) return;
    map.draft = { ...brush(pen), slice: pen.slice.number, level: state.level ?? -1, points: [] };
    extendStroke(at(event));
  };

  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId), to = at(event);
    if (!from) return onHover(map.spotAt(...to), event);
    onHover(null);
    if (!pen && !(moved ||= distance(from, to) > 4 * RATIO)) return;
    pointers.set(event.pointerId, to);
    if (pen) return extendStroke(to);
    // With two fingers, the tissue under the one that rests stays where it is.
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    map.moveBy((to[0] - from[0]) / pointers.size, (to[1] - from[1]) / pointers.size);
    if (other) map.zoomBy(distance(to, other) / (distance(from, other) || 1), (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    endStroke(event.type === "pointerup");
  };
  canvas.onpointerleave = () => onHover(null);

  // A double click only zooms: a click waits for a second one, which takes it back if it is late.
  let waiting, takeBack;
  canvas.onclick = (event) => {
    if (state.drawing || moved) return;
    clearTimeout(waiting);
    map.wait("click", event.detail < 2);
    if (event.detail >= 2) return takeBack?.();
    const spot = map.spotAt(...at(event));
    takeBack = null;
    waiting = setTimeout(() => {
      takeBack = onPick(spot);
      map.wait("click", false);
    }, DOUBLE_CLICK_MS);
  };
  canvas.ondblclick = (event) => state.drawing || map.zoomBy(2, ...at(event));

  // A plain wheel scrolls the page, unless the map is zoomed in. A trackpad's pinch sets ctrlKey.
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey && !(map.view?.zoom > 1)) return;
    event.preventDefault();
    map.zoomBy(Math.exp(-0.01 * clamp(event.deltaY, -25, 25)), ...at(event));
  }, { passive: false });

  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    const zoom = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (move) map.moveBy(move[0] * KEY_STEP, move[1] * KEY_STEP);
    else if (zoom) map.zoomBy(zoom);
    else if (event.key === "0") map.set({ view: null });
    else return;
    event.preventDefault();
  };
}
