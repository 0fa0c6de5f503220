// The page shows each point's energy, and the power trace that it comes from.

const energyOf = datumOf("energy_mj", "energy_ci_low_mj", "energy_ci_high_mj");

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

registerPass({
  name: "energy", add: addEnergy, curves: [["Energy", "one call", formatMj, energyOf]],
  columns: [figureColumn("power", "mean_watts", formatWatts), textColumn("sensor", table.energy_source)],
});
