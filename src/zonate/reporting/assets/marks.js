// What is drawn over the spots: names, scale bars, the colour bar and strokes.

const INK = "#1f2733";
// Always two pixels to a CSS pixel, so that saved pictures are sharp on any screen.
const RATIO = 2;
const font = (size, weight = 400) => `${weight} ${size * RATIO}px system-ui, sans-serif`;

function paintLabel(context, text, x, y, textAlign = "left", size = 12) {
  Object.assign(context, { font: font(size), textAlign, lineWidth: 3 * RATIO, lineJoin: "round", strokeStyle: "#fff", fillStyle: INK });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function paintPlate(context, x, y, width, height) {
  context.fillStyle = "#ffffffe6";
  context.fillRect(x, y, width, height);
}

// The name if it fits, or else what sets it apart, or else its number and the end of that.
function paintSliceName(context, slice, x, y, room) {
  const size = room < 90 * RATIO ? 9.5 : 12;
  context.font = font(size);
  const ends = [...slice.label].map((_, i, letters) => `#${slice.number + 1} …${letters.slice(i + 1).join("")}`).slice(0, -3);
  const text = [withGroup(slice.name, slice), withGroup(slice.label, slice), slice.name, slice.label, ...ends, `#${slice.number + 1}`].find((words) => context.measureText(words).width <= room);
  if (text) paintLabel(context, text, x, y, "center", size);
}

function paintScaleBar(context, micronsPerPixel, x, y, room) {
  const most = room * micronsPerPixel, power = 10 ** Math.floor(Math.log10(most));
  const microns = power * ([5, 2].find((step) => step * power <= most) ?? 1);
  paintLabel(context, microns >= 1000 ? `${short(microns / 1000)} mm` : `${short(microns)} µm`, x, y - 5 * RATIO, "left", 11);
  context.strokeRect(x, y, microns / micronsPerPixel, 3 * RATIO);
  context.fillRect(x, y, microns / micronsPerPixel, 3 * RATIO);
}

function paintColorBar(context, layer) {
  const length = 150 * RATIO, steps = layer.colors.slice(1);
  const x = context.canvas.width - length - 14 * RATIO, y = context.canvas.height - 30 * RATIO;
  paintPlate(context, x - 8 * RATIO, y - 20 * RATIO, length + 16 * RATIO, 46 * RATIO);
  steps.forEach((color, i) => {
    context.fillStyle = color;
    context.fillRect(Math.floor(x + (i * length) / steps.length), y, Math.ceil(length / steps.length) + 1, 8 * RATIO);
  });
  paintLabel(context, layer.unit ?? layer.name, x, y - 6 * RATIO, "left", 11);
  paintLabel(context, short(layer.range[0]), x, y + 21 * RATIO, "left", 11);
  paintLabel(context, short(layer.range[1]), x + length, y + 21 * RATIO, "right", 11);
}

function traceStroke(context, { points, width }, { left, top, scale }) {
  Object.assign(context, { lineWidth: width * scale, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  // Browsers do not draw a line of no length, so a dab starts a hair away.
  context.moveTo(left + points[0][0] * scale - 0.01, top + points[0][1] * scale);
  for (const [x, y] of points) context.lineTo(left + x * scale, top + y * scale);
}

function paintStrokes(context, strokes, placed) {
  const shown = strokes.map((stroke) => [stroke, placed.find(({ slice }) => slice.number === stroke.slice)]).filter(([, place]) => place);
  const colors = new Map([...new Set(strokes.map(({ name }) => name))].map((name) => [name, strokeColor(name)]));
  for (const [stroke, place] of shown) {
    traceStroke(context, stroke, place);
    for (const [color, rim] of [[INK, 2], [colors.get(stroke.name), 0]]) {
      Object.assign(context, { strokeStyle: color, lineWidth: stroke.width * place.scale + rim * RATIO });
      context.stroke();
    }
  }
  for (const [{ name, points, width }, { left, top, scale }] of shown) {
    paintLabel(context, name, left + points[0][0] * scale, top + (points[0][1] - width / 2) * scale - 4 * RATIO, "center");
  }
}
