// The page shows each point's energy, and the power trace that it comes from.

const energyOf = datumOf("energy_mj", "energy_ci_low_mj", "energy_ci_high_mj");

function addEnergyBars(section, points) {
  const ranked = [...points].sort((a, b) => table.energy_mj[a] - table.energy_mj[b]);
  const page = addPager(addPart(section, "controls"), "points", ranked.length, 15, draw);
  const area = addPart(section);
  function draw() {
    const barOf = (point) => ({ ...energyOf(point), label: labelOf(point), mark: table.above_idle_mj[point] });
    clearCharts(area);
    addBars(area, {
      name: "Energy of each point", title: "energy of one call", format: formatMj, bars: page(ranked).map(barOf),
      explain: ({ point, label, value, mark }) =>
        [label, `${formatMj(value)}, ${formatMj(mark)} above idle`, `sensor ${table.energy_source[point]}`],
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
