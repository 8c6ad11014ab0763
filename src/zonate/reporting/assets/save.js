// The map as a picture that stands alone: with its name, what it shows, and a colour key.

function savePicture() {
  const { canvas, layer } = map, context = element("canvas").getContext("2d"), key = layer.key ?? [];
  const [head, line, pad] = [58, 20, 14].map((size) => size * RATIO);
  const caption = [layer.name, state.slice == null ? null : spots.slices[state.slice].name];
  if (layer.id === "domains" && data.levels.length > 1) caption.push(`level of ${counted(presentDomains().length, "domain")}`);
  if (layer.lacking != null) caption.push("its map is not in this report");
  if (tiled && layer.range && layer.id.includes(":")) caption.push(`pooled over squares of ${data.spot}s`);
  if (spots.x.length < data.nSpots) caption.push(`a sample of ${counted(spots.x.length, data.spot)}`);
  const subtitle = nodes(caption).join(" · ");

  context.font = font(12);
  const rows = Math.max(Math.floor((canvas.height - pad) / line), 1);
  const column = largest([0, ...key.map(([name]) => context.measureText(name).width)]) + line + pad;
  const width = canvas.width + Math.ceil(key.length / rows) * column;
  Object.assign(context.canvas, { width, height: canvas.height + head });
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, canvas.height + head);
  context.drawImage(canvas, 0, head);
  Object.assign(context, { fillStyle: INK, font: font(16, 600) });
  context.fillText(subtitle, pad, 26 * RATIO, width - 2 * pad);
  context.font = font(12);
  context.fillText(data.title, pad, 46 * RATIO, width - 2 * pad);
  key.forEach(([name, color], i) => {
    const x = canvas.width + Math.floor(i / rows) * column, y = head + pad + ((i % rows) + 0.5) * line;
    context.fillStyle = color;
    context.beginPath();
    context.arc(x + 6 * RATIO, y - 4 * RATIO, 6 * RATIO, 0, 2 * Math.PI);
    context.fill();
    paintLabel(context, name, x + line, y);
  });
  const fileName = [data.title, ...nodes(caption.slice(0, 2))].map((part) => part.slice(0, 50)).join(" ");
  context.canvas.toBlob((blob) => download(`${fileName}.png`, blob));
}
