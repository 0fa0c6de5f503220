// Where a call's time goes: the slowest layers, their types, and all of them in a table.

const formatSignedMs = (ms) => (ms < 0 ? `−${formatMs(-ms)}` : formatMs(ms));
formatSignedMs.tick = (ms) => (ms < 0 ? `−${formatMs.tick(-ms)}` : formatMs.tick(ms));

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
    text("precision", ({ precision }) => precision),
    text("bound", ({ bound }) => bound),
    figure("of roof", "of_roof", formatShare),
    figure("MACs", "macs", formatCount),
    figure("bytes", "bytes", (bytes) => formatMb(bytes && bytes / 1e6)),
    figure("GMAC/s", "gmac_per_s", formatCount),
    text("best on", ({ best, best_is_clear: clear }) => best && `${best}${clear ? "" : " ?"}`),
    text("not run", ({ error }) => error, "prose bad"),
  ], 15);
}

// Each layer that multiplies is a dot under the roofs of its device.
function addRoofline(parent, rows, roofs, batch) {
  const dots = rows.filter((row) => row.gmac_per_s > 0 && row.bytes > 0)
    .map((row) => ({ ...row, x: (row.macs * batch) / row.bytes, y: row.gmac_per_s }));
  if (dots.length === 0) return;
  const peaks = [["compute", roofs.gmac_per_s], ["int8 compute", roofs.int8_gmac_per_s]].filter(([, peak]) => peak);
  const highest = Math.max(...peaks.map(([, peak]) => peak));
  const xs = [...dots.map(({ x }) => x), highest / roofs.cache_gb_per_s, highest / roofs.memory_gb_per_s];
  const [left, right] = [Math.min(...xs) / 3, Math.max(...xs) * 3];
  const slopes = [["cache", roofs.cache_gb_per_s], ["memory", roofs.memory_gb_per_s]];
  const lines = [
    ...peaks.map(([roof, y]) => [{ roof, x: y / roofs.cache_gb_per_s, y }, { roof, x: right, y }]),
    ...slopes.map(([roof, rate]) => [{ roof, x: left, y: left * rate }, { roof, x: highest / rate, y: highest }]),
  ];
  const all = [...dots, ...lines.flat()].map(({ x, y }) => ({ x, y }));
  const formatRatio = Object.assign((value) => formatPlain(value), { tick: formatPlain });
  const scales = { x: axisFor("MACs for each byte", formatRatio, all, "x", 1), y: axisFor("GMAC/s", formatRatio, all, "y", 1) };
  const cell = addTitled(parent, "Roofline");
  addLegend(cell, ["layer", ...lines.map(([{ roof }]) => `${roof} roof`)]);
  addChart(cell, {
    name: "Roofline", type: "scatter", options: { scales },
    datasets: [cloudOf(dots, palette[0]), ...lines.map((line, at) => (
      { data: line, showLine: true, borderWidth: 2, pointRadius: 0, borderColor: colourAt(at + 1) }))],
    explain: ({ roof, name, y, bound, of_roof: share }) => (roof ? `${roof} roof`
      : [name, `${formatCount(y)} GMAC/s, bound by ${bound}, at ${formatShare(share)} of its roof`]),
  });
}

function addLayerDiffs() {
  const points = withFigure("layers").filter((point) => table.layers[point].layer_diff !== null);
  if (points.length === 0) return;
  const section = addSection("layer-changes", "Changed layers",
    "How much longer each layer takes than in the point's baseline. The whiskers hold together with a chance of 95%.");
  addViews(section, "of", points, labelOf, (area, point) => {
    const rows = table.layers[point].layer_diff;
    const whole = rows.reduce((sum, row) => sum + row.delta_ms, 0);
    addFacts(area, `${labelOf(point)} against ${table.layers[point].layer_diff_baseline}`,
      strong(`whole difference ${formatSignedMs(whole)}`));
    const colours = { slower: palette[1], faster: palette[2] };
    addLegend(area, ["slower", "faster", "same or unsure"], [...Object.values(colours), palette[0]]);
    addBars(area, {
      name: "Layers that changed most", title: "difference in one call", format: formatSignedMs,
      widest: Infinity, explain: ({ label, value, verdict }) => [label, `${formatSignedMs(value)}, ${verdict}`],
      bars: rows.slice(0, 15).map(({ name: label, delta_ms: value, ci_low: low, ci_high: high, verdict }) => (
        { label, value, low, high, verdict, colour: colours[verdict] })),
    });
    const text = (title, name) => textColumn(title, rows.map((row) => row[name]));
    const time = (title, name) => ({ ...text(title, name), className: "number", show: (at) => formatSignedMs(rows[at][name]) });
    addTable(area, rows.map((_, at) => at), [
      text("layer", "name"), text("type", "op"), text("kind", "kind"), time("old", "baseline_ms"), time("new", "ms"),
      time("change", "delta_ms"), text("verdict", "verdict"),
      text("old precision", "baseline_precision"), text("new precision", "precision"),
    ], 10);
  });
}

function addLayers() {
  const points = withFigure("layers", (point) => table.layers[point].isolated);
  if (points.length === 0) return;
  const leftOut = ` The layers of ${counted(data.without_layers, "older record")} are left out; filter the report`;
  const section = addSection("layers", "Layers", "Where the time of one call goes. Whiskers are 95% intervals."
    + (data.without_layers > 0 ? `${leftOut} to see them.` : ""));
  const titleOf = (point) => `${labelOf(point)}, ${table.layers[point].isolated ? "isolated" : "in place"}`;
  addViews(section, "of", points, titleOf, (area, point) => {
    const { rows, types, groups, roofs, batch, sum_ms: sum, unattributed_ms: rest } = table.layers[point];
    addFacts(area, titleOf(point), strong(`whole model ${formatMs(table.median_ms[point])}`),
      strong(`layers ${formatMs(sum)}`), strong(`unattributed ${formatSignedMs(rest)}`));
    const rankOf = (op) => types.findIndex((type) => type.op === op || type.op === `${op} (inserted)`);
    const colourOf = (op) => colourAt(Math.min(Math.max(rankOf(op), 0), palette.length - 1));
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
    if (groups) {
      addTimes("By module", [...groups].sort((a, b) => b.ms - a.ms).slice(0, 15),
        ({ label, layers, value }) => [label, `${counted(layers, "layer")}, ${formatMs(value)}`]);
    }
    if (roofs) addRoofline(grid, rows, roofs, batch);
    addLayerTable(area, rows);
  });
}
