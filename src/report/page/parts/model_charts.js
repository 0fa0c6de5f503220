// Charts that set models against each other, and the spread of their calls.

function addHistogram(parent, name, { low, high, counts }, axisTitle, noun) {
  const width = (high - low) / counts.length;
  const data = counts.map((y, bin) => ({ x: low + (bin + 0.5) * width, y }));
  const x = {
    type: "linear", min: low, max: high, offset: false, grid: { display: false, offset: false },
    title: { display: true, text: axisTitle }, ticks: { callback: formatMs.tick },
  };
  const y = { title: { display: true, text: `${noun}s` }, ticks: { precision: 0, maxTicksLimit: 6 } };
  addChart(parent, {
    name, height: 220, type: "bar", options: { scales: { x, y } },
    datasets: [{ data, backgroundColor: palette[0], barThickness: "flex", categoryPercentage: 1, inflateAmount: 0 }],
    explain: ({ x, y }) => `${counted(y, noun)} from ${formatMs(x - width / 2)} to ${formatMs(x + width / 2)}`,
  });
}

function addSpreadOfPoints(section) {
  const values = charted.map(latencyOf).sort((a, b) => a - b);
  const [low, high] = [values[0], Math.max(values.at(-1), 1.001 * values[0])];
  const counts = new Array(Math.min(80, Math.ceil(2 * Math.sqrt(values.length)))).fill(0);
  const binOf = (value) => Math.floor(((value - low) / (high - low)) * counts.length);
  for (const value of values) counts[Math.min(counts.length - 1, binOf(value))]++;
  const cell = addTitled(addPart(section, "side-by-side"), `All ${counted(values.length, "point")}`);
  addHistogram(cell, "Distribution of all points", { low, high, counts }, latencyTitle(rankingColumn), "point");
}

function addDistributions() {
  const sampled = charted.filter((point) => table.histogram[point] !== null);
  const section = addSection("distributions", "Distributions", sampled.length > 0
    ? "The time of each timed call. A second hump or a long tail is a cost that the median hides."
    : "A report of up to 2,000 records also shows the calls of each point.");
  if (charted.length > 50 || sampled.length === 0) addSpreadOfPoints(section);
  sampled.sort((a, b) => naturalOrder(labelOf(a), labelOf(b)));
  addPages(section, "points", sampled, 6, (area, points) => {
    const grid = addPart(area, "side-by-side");
    for (const point of points) {
      const [label, { beyond }] = [labelOf(point), table.histogram[point]];
      const title = beyond > 0 ? `latency (${counted(beyond, "slower call")} not shown)` : "latency";
      addHistogram(addTitled(grid, label), `Calls of ${label}`, table.histogram[point], title, "call");
    }
  });
}

function cloudOf(dots, colour) {
  const [pointRadius, opacity] = dots.length > 2000 ? [1.5, "80"] : dots.length > 200 ? [2.5, "80"] : [5, ""];
  return { data: dots, borderWidth: 0, pointRadius, backgroundColor: colour + opacity };
}

function addMacs() {
  if (data.correlations.length === 0) return;
  const section = addSection("macs", "Latency against MACs", "Whether counting multiply-accumulates would have "
    + "ranked these models as measuring did. A correlation of 1 says that it would.");
  addViews(section, "at", data.correlations, ({ points }) => describe(points[0]), (area, group) => {
    const { points, latency, kendall, spearman } = group;
    const dots = points.map((point) => ({ point, x: table.macs[point], y: latencyOf(point) }));
    const facts = kendall === null ? ["These models have the same MACs, so there is no correlation."]
      : [strong(`Kendall's τ ${kendall.toFixed(3)}`), strong(`Spearman's ρ ${spearman.toFixed(3)}`)];
    addFacts(area, ...facts, kendall === null ? "" : counted(points.length, "model")).id = "correlation";
    const x = axisFor("MACs for one sample", formatCount, dots, "x");
    addChart(area, {
      name: "Latency against MACs", height: 400, type: "scatter", datasets: [cloudOf(dots, palette[0])],
      options: { scales: { x, y: axisFor(latencyTitle(latency), formatMs, dots, "y") } },
      explain: (dot) => [...explainPoint(dot), `${formatCount(dot.x)} MACs`],
    });
  });
}

function addFront({ figure, title, latency, points, front }) {
  const better = figure.endsWith("accuracy") ? "more accurate" : "more frugal";
  const section = addSection(`pareto-${figure}`, `Pareto front: ${title}`,
    `${front.length} of ${counted(points.length, "point")}: no other is both faster and ${better}.`);
  const dotOf = (point) => ({ point, x: latencyOf(point), y: table[figure][point] });
  const dots = points.map(dotOf);
  const line = { showLine: true, stepped: true, borderWidth: 2, pointRadius: 5, borderColor: palette[1] };
  const y = { grace: "5%", title: { display: true, text: title } };
  addLegend(section, ["on the front", "beaten"], [palette[1], palette[0]]);
  addChart(section, {
    name: `Pareto front of latency and ${title}`, height: 400, type: "scatter",
    datasets: [{ ...cloudOf(front.map(dotOf), palette[1]), ...line }, cloudOf(dots, palette[0])],
    options: { scales: { x: axisFor(latencyTitle(latency), formatMs, dots, "x"), y } },
    explain: (dot) => [...explainPoint(dot), `${title} ${formatPlain(dot.y)}`],
  });
  addTable(section, front, [...identityColumns(), figureColumn(latencyTitle(latency), "ranking_ms", formatMs),
    figureColumn(title, figure, formatPlain), textColumn("architecture")], 10);
}
