// Energy, and what happened over time: the power trace and the sustained run.

const formatMj = unitOf(1e6, ["nJ", "µJ", "mJ", "J", "kJ"]);
const formatWatts = unitOf(1e3, ["mW", "W", "kW"]);
const suffixed = (unit) => (value) => (value === null ? "–" : `${Number(value.toPrecision(4))} ${unit}`);
const formatSeconds = suffixed("s");

// The newest of each point that has it, since a later record may lack these passes.
function withFigure(name, variantOf = () => "") {
  const measured = allPoints.filter((point) => table[name][point] !== null);
  const alike = groupBy(measured, (point) => JSON.stringify([table.model[point], variantOf(point), settings.map(({ values }) => values[point])]));
  return [...alike.values()].map((points) => points.at(-1)).sort((a, b) => naturalOrder(labelOf(a), labelOf(b)));
}

// Shades the stretches of time in `options.bands`.
Chart.register({
  id: "bands",
  beforeDatasetsDraw({ ctx, chartArea, scales, config }) {
    for (const { from, to, colour } of config.options.bands ?? []) {
      const [left, right] = [from, to].map((time) => Math.min(scales.x.getPixelForValue(time), chartArea.right));
      ctx.fillStyle = `${colour}30`;
      ctx.fillRect(left, chartArea.top, right - left, chartArea.height);
    }
  },
});

// `lines` maps a label to its values at `times`.
function addTimeChart(parent, { name, times, end, lines, format, bands, height = 220, fromZero = true }) {
  const datasets = Object.values(lines).map((values, at) => ({
    data: values.map((y, step) => ({ x: times[step], y })),
    showLine: true, borderWidth: 1.5, pointRadius: 0, pointHitRadius: 6, borderColor: colourAt(at),
  }));
  const scales = {
    x: { type: "linear", min: 0, max: end, title: { display: true, text: "time" }, ticks: { includeBounds: false, maxRotation: 0, callback: formatSeconds } },
    y: { beginAtZero: fromZero, grace: "5%", ticks: { maxTicksLimit: 6, callback: (value) => (format.tick ?? format)(value) } },
  };
  addChart(parent, { name, height, type: "scatter", datasets, options: { scales, bands }, explain: ({ x, y }) => `${format(y)} at ${formatSeconds(x)}` });
  addLegend(parent, Object.keys(lines));
}

function addEnergyBars(section, points) {
  const ranked = [...points].sort((a, b) => table.energy_mj[a] - table.energy_mj[b]);
  const page = addPager(addPart(section, "controls"), "points", ranked.length, 15, draw);
  const area = addPart(section);
  function draw() {
    const shown = page(ranked);
    const barOf = (point) => ({ point, y: labelOf(point), x: table.energy_mj[point], low: table.energy_ci_low_mj[point] ?? undefined, high: table.energy_ci_high_mj[point], mark: table.above_idle_mj[point] });
    const x = axisFor("energy of one call", formatMj, shown.map((point) => table.energy_mj[point]));
    x.suggestedMax = Math.max(...shown.map((point) => Math.min(table.energy_ci_high_mj[point], 1.5 * table.energy_mj[point])));
    clearCharts(area);
    addChart(area, {
      name: "Energy of each point", height: 70 + 28 * shown.length, type: "bar", labels: shown.map(labelOf),
      datasets: [{ data: shown.map(barOf), backgroundColor: palette[0], borderRadius: 3 }],
      options: { indexAxis: "y", scales: { x, y: { grid: { display: false }, ticks: { autoSkip: false, color: theme("text") } } } },
      explain: ({ point }) => [labelOf(point), `${formatMj(table.energy_mj[point])}, ${formatMj(table.above_idle_mj[point])} above idle`, `sensor ${table.energy_source[point]}`],
    });
  }
  draw();
}

function addPowerTrace(section, points) {
  const loads = { idle: ["idle", palette[9]], tight: ["tight loop", palette[1]], paced: ["paced", palette[2]] };
  const chosen = addChoice(addPart(section, "controls"), "power trace of", points.map(labelOf), draw);
  const area = addPart(section);
  function draw() {
    const point = points[chosen()];
    const { step_s: step, watts, marks, covers } = table.energy[point];
    const shown = [...new Set(marks.map(({ load }) => load))].map((load) => loads[load]);
    clearCharts(area);
    area.append(element("p", {}, `Sensor ${table.energy_source[point]}: ${covers}. The shaded windows count, and the time before each is for settling.`));
    addLegend(area, shown.map(([label]) => label), shown.map(([, colour]) => colour));
    addTimeChart(area, {
      name: "Power trace", height: 280, times: watts.map((_, at) => (at + 0.5) * step), end: watts.length * step, lines: { watts }, format: formatWatts,
      bands: marks.map(({ load, from_s: from, to_s: to }) => ({ from, to, colour: loads[load][1] })),
    });
  }
  draw();
}

function addEnergy() {
  const points = withFigure("energy_mj");
  if (points.length === 0) return;
  const sensors = new Set(points.map((point) => table.energy_source[point]));
  const section = addSection("energy", "Energy",
    `Of one call in a tight loop. Whiskers are 95% intervals, and a diamond is the part above idle.${sensors.size > 1 ? " These points had different sensors, which cover different parts of a machine." : ""}`);
  addEnergyBars(section, points);
  const traced = points.filter((point) => table.energy[point] !== null);
  if (traced.length > 0) addPowerTrace(section, traced);
}

function addPace() {
  const points = withFigure("pace_ms", (point) => table.pace_ms[point]);
  if (points.length === 0) return;
  addTable(addSection("pace", "At a pace", "One call for each frame, as an application makes them. A frame is missed unless it is done when the next is due."), points, [
    ...identityColumns(),
    figureColumn("every", "pace_ms", formatMs),
    figureColumn("median", "paced_median_ms", formatMs),
    figureColumn("to tight loop", "paced_ratio", (ratio) => ratio?.toFixed(3) ?? "–"),
    figureColumn("energy per frame", "paced_energy_mj", formatMj),
    figureColumn("frames", "paced_frames", formatPlain),
    figureColumn("missed", "missed_frames", formatPlain),
  ], 10);
}

function addSustained() {
  const points = withFigure("sustain");
  if (points.length === 0) return;
  const section = addSection("sustained", "Sustained", "A long run after a rest. The shade begins with a lasting slowdown.");
  const chosen = addChoice(addPart(section, "controls"), "of", points.map(labelOf), draw);
  const area = addPart(section);
  function draw() {
    const { series, duration_s: end, onset_s: onset, burst_ms: burst, sustained_ms: sustained, throttled_by: causes } = table.sustain[points[chosen()]];
    const finding = onset === null ? "no lasting slowdown" : [`slower from ${formatSeconds(onset)} on`, ...causes].join("; ");
    clearCharts(area);
    area.append(element("div", { class: "controls" }, element("strong", {}, `burst ${formatMs(burst)}`), element("strong", {}, `sustained ${formatMs(sustained)}`), finding));
    const grid = addPart(area, "side-by-side wide");
    const bands = onset === null ? [] : [{ from: onset, to: end, colour: palette[1] }];
    for (const [title, lines, format, fromZero] of [
      ["Latency", { median: series.median_ms }, formatMs],
      ["Clocks", series.clocks_mhz, suffixed("MHz")],
      ["Temperature", { hottest: series.temperature_c }, suffixed("°C"), false],
      ["Power", { watts: series.watts }, formatWatts],
    ]) {
      if (Object.values(lines).flat().every((value) => value === null)) continue;
      addTimeChart(grid.appendChild(element("div", {}, element("h3", {}, title))), { name: `${title} over time`, times: series.time_s, end, lines, format, bands, fromZero });
    }
  }
  draw();
}
