// The tissue map: where each slice lies, zooming, and finding the spot under the pointer.

const TITLE_ROOM = 0.16;
const MARGIN = 14 * RATIO;
// Spots that take longer than this to paint are moved as a picture until the hand rests.
const SLOW_MS = 40;

// Lay slices on a sheet, in cells one unit wide, as large as a width x height box allows.
function arrange(slices, width, height) {
  const shapes = slices.map(({ size }) => size[1] / size[0]).sort((a, b) => a - b);
  const several = slices.length > 1, shape = several ? clamp(shapes[shapes.length >> 1], 0.3, 2.5) : shapes[0];
  const title = several ? TITLE_ROOM / (slices.length < 10 ? 2 : 1) : 0, pitch = shape + title;
  const cell = (columns) => Math.min(width / columns, height / Math.ceil(slices.length / columns) / pitch);
  const columns = slices.map((_, i) => i + 1).reduce((best, n) => (cell(n) > cell(best) ? n : best));
  const places = slices.map((slice, i) => {
    const scale = Math.min(1 / slice.size[0], shape / slice.size[1]);
    return { slice, scale, left: (i % columns) + 0.5 - (scale * slice.size[0]) / 2, top: Math.floor(i / columns) * pitch + title };
  });
  return { places, width: columns, height: Math.ceil(slices.length / columns) * pitch };
}

const inPixels = (sheet, unit, x, y) => sheet.places.map(({ slice, scale, left, top }) => (
  { slice, scale: scale * unit, left: x + left * unit, top: y + top * unit }
));

class TissueMap {
  constructor(canvas) {
    Object.assign(this, { canvas, slices: spots.slices, layer: null, opacity: 1, draft: null, waits: new Set(["layer"]) });
    this.spotsCanvas = element("canvas");
    // The view is the point of the sheet that is in the middle, so resizing keeps the place.
    this.view = null;
    new ResizeObserver(() => this.set({})).observe(canvas);
  }

  // The map is busy while it waits for anything.
  wait(reason, waiting) {
    this.waits[waiting ? "add" : "delete"](reason);
    this.canvas.ariaBusy = String(this.waits.size > 0);
  }

  set(changes) {
    Object.assign(this, changes, { painted: null });
    this.redraw();
  }

  // Pixels to a unit of the sheet, and where its corner is.
  frame() {
    const [width, height] = [this.canvas.clientWidth * RATIO, this.canvas.clientHeight * RATIO];
    if (!this.view) this.sheet = arrange(this.slices, width - 2 * MARGIN, height - 2 * MARGIN);
    const { sheet } = this, view = this.view ?? { zoom: 1, x: sheet.width / 2, y: sheet.height / 2 };
    const unit = view.zoom * Math.min((width - 2 * MARGIN) / sheet.width, (height - 2 * MARGIN) / sheet.height);
    return { view, unit, width, height, x: width / 2 - view.x * unit, y: height / 2 - view.y * unit };
  }

  placed() {
    const { unit, x, y } = this.frame();
    return inPixels(this.sheet, unit, x, y);
  }

  moveBy(dx, dy) {
    const { view, unit } = this.frame();
    this.view = { zoom: view.zoom, x: clamp(view.x - dx / unit, 0, this.sheet.width), y: clamp(view.y - dy / unit, 0, this.sheet.height) };
    this.redraw();
  }

  zoomBy(factor, x = this.canvas.width / 2, y = this.canvas.height / 2) {
    const { view, width, height } = this.frame();
    factor = clamp(view.zoom * factor, 0.5, 400) / view.zoom;
    this.view = { ...view, zoom: view.zoom * factor };
    this.moveBy((x - width / 2) * (1 - factor), (y - height / 2) * (1 - factor));
  }

  redraw() {
    this.wait("frame", true);
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      if (this.layer && this.canvas.clientWidth && this.canvas.clientHeight) this.draw();
      this.wait("frame", false);
    });
  }

  draw() {
    const { canvas, layer } = this, frame = this.frame(), placed = this.placed(), context = canvas.getContext("2d");
    Object.assign(canvas, { width: frame.width, height: frame.height });
    context.fillStyle = "#fff";
    context.fillRect(0, 0, canvas.width, canvas.height);
    const backdrops = placed.filter(({ slice }) => slice.picture && (!layer.range || this.opacity < 1));
    // A vivid stain would muddy the spots' colours, so it is paler the more they show.
    context.globalAlpha = 1 - 0.6 * this.opacity;
    for (const { slice, left, top, scale } of backdrops) {
      const [x, y, right, bottom] = slice.imageCorners.map((value) => value * scale);
      context.drawImage(slice.picture, left + x, top + y, right - x, bottom - y);
    }
    const painted = this.paint(frame, placed, backdrops.length > 0), grown = frame.unit / painted.unit;
    context.globalAlpha = this.opacity;
    context.drawImage(this.spotsCanvas, frame.x - painted.x * grown, frame.y - painted.y * grown, painted.width * grown, painted.height * grown);
    context.globalAlpha = 1;
    if (state.pane === "edit") paintStrokes(context, [...state.edits.strokes, ...(this.draft ? [this.draft] : [])], placed);
    this.paintGuides(context, placed, frame.unit);
    if (layer.range) paintColorBar(context, layer);
  }

  // Paint the spots if need be, and return the frame in which they were painted.
  paint(frame, placed, overImage) {
    const { painted, layer, spotsCanvas } = this;
    clearTimeout(this.rest);
    const moved = painted && ["unit", "x", "y"].some((name) => painted[name] !== frame[name]);
    this.wait("rest", moved && painted.slow);
    if (moved && painted.slow) this.rest = setTimeout(() => this.set({}), 150);
    if (painted && (!moved || painted.slow)) return painted;
    const start = performance.now(), colors = layer.colors.map((color) => (overImage && color === FADED ? CLEAR : color));
    Object.assign(spotsCanvas, { width: frame.width, height: frame.height });
    paintSpots(spotsCanvas.getContext("2d"), placed, spots, layer.codes, colors, overImage ? 0.86 : 1);
    return (this.painted = { ...frame, slow: performance.now() - start > SLOW_MS });
  }

  paintGuides(context, placed, unit) {
    const { width, height } = context.canvas;
    for (const { slice, left, top, scale } of placed) {
      const [right, bottom] = [left + slice.size[0] * scale, top + slice.size[1] * scale];
      if (placed.length > 1) {
        if (right < 0 || bottom < 0 || left > width || top > height) continue;
        paintSliceName(context, slice, (left + right) / 2, top - RATIO, unit - 4 * RATIO);
      }
      if (!slice.microns || unit < 130 * RATIO) continue;
      const x = placed.length > 1 ? Math.max(left, MARGIN) : MARGIN, y = Math.min(placed.length > 1 ? bottom - 3 * RATIO : height, height - MARGIN);
      paintScaleBar(context, slice.microns / scale, x, y, Math.min(unit / 4, 130 * RATIO));
    }
  }

  // The slice whose frame holds a pixel. A lone slice owns the whole map.
  placeAt(x, y) {
    const placed = this.placed(), within = (value, start, length) => value >= start && value <= start + length;
    return placed.find(({ slice: { size }, left, top, scale }) => (
      placed.length === 1 || (within(x, left, size[0] * scale) && within(y, top, size[1] * scale))
    ));
  }

  spotAt(x, y) {
    const place = this.placeAt(x, y);
    if (!place) return null;
    const { slice, left, top, scale } = place;
    let found = null, best = Math.max(0.75 * slice.diameter * scale, 4 * RATIO) ** 2;
    for (let i = slice.start; i < slice.start + slice.count; i++) {
      const dx = left + spots.x[i] * scale - x, dy = top + spots.y[i] * scale - y, gap = dx * dx + dy * dy;
      if (gap <= best) [best, found] = [gap, { index: i, slice }];
    }
    return found;
  }
}

const map = new TissueMap(byId("map"));
