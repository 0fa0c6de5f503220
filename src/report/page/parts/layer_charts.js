// Where a call's time goes: the slowest layers, their types, and all of them in a table.

const formatSignedMs = (ms) => (ms < 0 ? `−${formatMs(-ms)}` : formatMs(ms));

function addLayerTable(parent, rows) {
  const text = (title, valueOf, className) => textColumn(title, rows.map((row) => valueOf(row) ?? null), className);
  const figure = (title, name, format) => {
    const values = rows.map((row) => row[name] ?? null);
    return { title, values, className: "number", show: (at) => format(values[at]) };
  };
  addTable(parent, rows.map((_, at) => at), [
    text("layer", ({ name }) => name),
    text("type", ({ op, kind, other_ops: others = [] }) =>
      [op, ...others].join(" + ") + (kind === "nodes" ? "" : ` (${kind.replace("_", " ")})`)),
    text("device", ({ device }) => device),
    figure("time", "ms", formatMs),
    { ...figure("95% interval", "ci_high"), show: (at) => formatInterval(rows[at].ci_low ?? null, rows[at].ci_high) },
    figure("share", "share", formatShare),
    figure("MACs", "macs", formatCount),
    figure("bytes", "bytes", (bytes) => formatMb(bytes && bytes / 1e6)),
    figure("GMAC/s", "gmac_per_s", formatCount),
    text("best on", ({ best, best_is_clear: clear }) => best && `${best}${clear ? "" : " ?"}`),
    text("not run", ({ error }) => error, "prose bad"),
  ], 15);
}

function addLayers() {
  const points = withFigure("layers", (point) => table.layers[point].isolated);
  if (points.length === 0) return;
  const leftOut = ` The layers of ${counted(data.without_layers, "older record")} are left out; filter the report`;
  const section = addSection("layers", "Layers", "Where the time of one call goes. Whiskers are 95% intervals."
    + (data.without_layers > 0 ? `${leftOut} to see them.` : ""));
  const titleOf = (point) => `${labelOf(point)}, ${table.layers[point].isolated ? "isolated" : "in place"}`;
  addViews(section, "of", points, titleOf, (area, point) => {
    const { rows, types, sum_ms: sum, unattributed_ms: rest } = table.layers[point];
    addFacts(area, titleOf(point), strong(`whole model ${formatMs(table.median_ms[point])}`),
      strong(`layers ${formatMs(sum)}`), strong(`unattributed ${formatSignedMs(rest)}`));
    const rankOf = (op) => types.findIndex((type) => type.op === op || type.op === `${op} (inserted)`);
    const colourOf = (op) => colourAt(Math.min(rankOf(op), palette.length - 1));
    const slowest = rows.filter(({ ms }) => ms !== null).sort((a, b) => b.ms - a.ms).slice(0, 15);
    const grid = addPart(area, "side-by-side wide");
    const addTimes = (name, parts, explain) => addBars(addTitled(grid, name), {
      name, title: "time in one call", format: formatMs, widest: Infinity, explain,
      bars: parts.map(({ name: layer, op, ms: value, ci_low: low, ci_high: high, share, layers }) => (
        { label: layer ?? op, op, value, low, high, share, layers, colour: colourOf(op) })),
    });
    addTimes("Slowest layers", slowest,
      ({ label, op, value, share }) => [label, `${op}, ${formatMs(value)}, ${formatShare(share)}`]);
    addTimes("By type", types.slice(0, 15),
      ({ op, layers, value }) => [op, `${counted(layers, "layer")}, ${formatMs(value)}`]);
    addLayerTable(area, rows);
  });
}
