// Charts that set a model's settings against each other.

const launchCosts = [
  ["Peak memory", "peak memory of the worker", formatMb, "peak_memory_mb"],
  ["Load time", "time to load the model", formatMs, "load_ms"],
];

function addSideBySide() {
  const marked = charted.some((point) => table.corrected_ms[point] !== null);
  const diamond = marked ? ", and a diamond is the figure corrected for the machine's drift" : "";
  const section = addSection("side-by-side", "Side by side",
    `Median latency of one call, fastest model first. Whiskers are 95% intervals${diamond}.`);
  const [controls, pages] = [addPart(section, "controls"), addPart(section)];
  const seriesSettings = settings.filter((setting) => !numericSettings.includes(setting));
  // The page opens at the first combination that was measured, which in a ragged grid may not be the first of each.
  let opening = charted;
  const fixed = numericSettings.map((setting) => {
    const values = valuesOf(setting, charted).filter(Boolean);
    const first = valuesOf(setting, opening).find(Boolean);
    if (first) opening = opening.filter((point) => setting.values[point] === first);
    const chosen = addChoice(controls, setting.name, values, choose, Math.max(values.indexOf(first), 0));
    return (point) => ["", values[chosen()]].includes(setting.values[point]);
  });
  const seriesOf = (point) => describe(point, seriesSettings);
  const allSeries = [...new Set(charted.map(seriesOf))].sort(naturalOrder);

  function choose() {
    const points = charted.filter((point) => fixed.every((holds) => holds(point)));
    const models = [...groupBy(points.sort((a, b) => latencyOf(a) - latencyOf(b)), (point) => table.model[point])];
    const mostBars = models.reduce((most, [, ofModel]) => Math.max(most, ofModel.length), 1);
    addPages(clearCharts(pages), "models", models, Math.ceil((mostBars > 1 ? 30 : 15) / mostBars), draw);
    if (models.length === 0) pages.append(element("p", {}, "Nothing was measured at these settings."));
  }

  function draw(area, models) {
    const colourOf = (series) => colourAt(allSeries.indexOf(series));
    const shown = allSeries.filter((series) => models.some(([, points]) => points.map(seriesOf).includes(series)));
    const barsOf = (...columns) => models.flatMap(([model, points]) => points.map(datumOf(...columns))
      .filter(({ value }) => value !== null).sort((a, b) => naturalOrder(seriesOf(a.point), seriesOf(b.point)))
      .map((bar, at) => ({ ...bar, label: at === 0 ? model : "", colour: colourOf(seriesOf(bar.point)) })));
    addLegend(area, shown, shown.map(colourOf));
    addBars(area, {
      name: "Latency of each model and runtime", title: "median latency", format: formatMs, explain: explainPoint,
      bars: barsOf("median_ms", "ci_low_ms", "ci_high_ms", "corrected_ms"),
    });
    const row = addPart(area, "side-by-side wide");
    for (const [name, title, format, column] of launchCosts.filter((cost) => barsOf(cost[3]).length > 0)) {
      const explain = ({ point, value }) => [labelOf(point), format(value)];
      addBars(addTitled(row, name), { name: `${name} of each model`, title, format, bars: barsOf(column), explain });
    }
  }
  choose();
}

function transferOf(point) {
  const parts = [table.input_transfer_ms[point], table.output_transfer_ms[point]];
  return { point, value: parts.includes(null) ? null : parts[0] + parts[1] };
}

function throughputOf(point) {
  const { value, low, high } = datumOf("throughput_per_s", "ci_high_ms", "ci_low_ms")(point);
  const rateAt = (ms) => (ms > 0 ? (value * table.median_ms[point]) / ms : null);
  return { point, value, low: rateAt(low), high: rateAt(high) };
}

function addScaling() {
  if (numericSettings.length === 0) return;
  const section = addSection("scaling", "Scaling",
    "How the costs grow along a numeric axis. Whiskers are 95% intervals.");
  const figures = [
    ["Latency", "median of one call", formatMs, datumOf("median_ms", "ci_low_ms", "ci_high_ms")],
    ["Throughput", "samples a second", formatCount, throughputOf],
    ["Transfer time", "inputs and outputs", formatMs, transferOf, "These runtimes copy inside each call."],
    ...launchCosts.map(([name, title, format, column]) => [name, title, format, datumOf(column)]),
    ...passes.flatMap(({ curves }) => curves),
  ].filter(([, , , read, ifAbsent]) => ifAbsent || charted.some((point) => read(point).value !== null));

  addViews(section, "against", numericSettings, ({ name }) => name, (pages, axis) => {
    const nameOf = labelAmong(settings.filter((setting) => setting !== axis));
    const series = [...groupBy(charted.filter((point) => axis.values[point] !== ""), nameOf)];
    const lines = series.sort(([a], [b]) => naturalOrder(a, b)).filter(([, points]) => points.length > 1);
    addPages(pages, "series", lines.length > 0 ? lines : series, palette.length, (...page) => draw(axis, ...page));
  });

  function draw(axis, area, series) {
    addLegend(area, series.map(([label]) => label));
    const row = addPart(area, figures.length === 4 ? "side-by-side wide" : "side-by-side");
    for (const [title, meaning, format, read, ifAbsent = "It was not measured for these."] of figures) {
      const dotOf = (datum) => ({ ...datum, x: sizeOf(axis.values[datum.point]), y: datum.value });
      const datasets = series.map(([, points], at) => ({
        data: points.map(read).map(dotOf).filter(({ y }) => y !== null).sort((a, b) => a.x - b.x),
        showLine: true, borderWidth: 2, pointRadius: 2.5, borderColor: colourAt(at), backgroundColor: colourAt(at),
      }));
      const shown = datasets.flatMap((dataset) => dataset.data);
      const cell = addTitled(row, title);
      if (shown.length === 0) {
        cell.append(element("p", {}, ifAbsent));
        continue;
      }
      const x = axisFor(axis.name.replace(/^shape/, "elements of"), formatCount, shown.map(({ x }) => ({ x })), "x");
      if (shown.every((datum) => Number.isInteger(datum.x))) x.ticks.precision = 0;
      x.max ??= 1.06 * x.suggestedMax;
      addChart(cell, {
        name: `${title} against ${axis.name}`, height: 300, type: "scatter", datasets,
        options: { scales: { x, y: axisFor(meaning, format, shown, "y", 30) } },
        explain: ({ point, y }) => [labelOf(point), `${title.toLowerCase()} ${format(y)}`],
      });
    }
  }
}
