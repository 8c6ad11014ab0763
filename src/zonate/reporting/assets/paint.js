// Drawing. A placed slice puts a spot at (left + x * scale, top + y * scale) pixels.

const MOST_CIRCLES = 40000;
const CLEAR = "#00000000";

// Each spot gets colors[codes[spot]].
function paintSpots(context, placed, spots, codes, colors, size) {
  const { width, height } = context.canvas;
  const visible = placed.map(({ slice, left, top, scale }) => {
    const reach = slice.diameter * scale;
    const found = new Int32Array(slice.count);
    let n = 0;
    for (let i = slice.start; i < slice.start + slice.count; i++) {
      const x = left + spots.x[i] * scale, y = top + spots.y[i] * scale;
      if (x > -reach && y > -reach && x < width + reach && y < height + reach) found[n++] = i;
    }
    return found.subarray(0, n);
  });
  const crowded = visible.reduce((sum, found) => sum + found.length, 0) > MOST_CIRCLES;
  (crowded ? paintPixels : paintCircles)(context, placed, visible, spots, codes, colors, size);
}

function paintCircles(context, placed, visible, spots, codes, colors, size) {
  placed.forEach(({ slice, left, top, scale }, number) => {
    const radius = Math.max((size * slice.diameter * scale) / 2, 0.8);
    let last = -1;
    for (const i of visible[number]) {
      if (codes[i] !== last) context.fillStyle = colors[(last = codes[i])];
      context.beginPath();
      context.arc(left + spots.x[i] * scale, top + spots.y[i] * scale, radius, 0, 2 * Math.PI);
      context.fill();
    }
  });
}

// Each pixel takes the colour of the nearest spot that reaches it.
function paintPixels(context, placed, visible, spots, codes, colors, size) {
  const { width, height } = context.canvas;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const gaps = new Float32Array(pixels.length).fill(Infinity);
  const table = new Uint32Array(Uint8Array.from(colors.flatMap((c) => [...channels(c), c === CLEAR ? 0 : 255])).buffer);
  placed.forEach(({ slice, left, top, scale }, number) => {
    // Wider than the spots, or specks of paper between crowded cells would bleach the colours.
    const radius = Math.min(0.6 + 0.7 * size * slice.diameter * scale, 12);
    for (const i of visible[number]) {
      const x = left + spots.x[i] * scale - 0.5, y = top + spots.y[i] * scale - 0.5;
      const right = Math.min(x + radius, width - 1), bottom = Math.min(y + radius, height - 1);
      for (let row = Math.max(Math.ceil(y - radius), 0); row <= bottom; row++) {
        for (let column = Math.max(Math.ceil(x - radius), 0); column <= right; column++) {
          const gap = (column - x) * (column - x) + (row - y) * (row - y), at = row * width + column;
          if (gap <= radius * radius && gap < gaps[at]) {
            gaps[at] = gap;
            pixels[at] = table[codes[i]];
          }
        }
      }
    }
  });
  context.putImageData(image, 0, 0);
}
