// The page shows each point's energy, and the power trace that it comes from.

const energyOf = datumOf("energy_mj", "energy_ci_low_mj", "energy_ci_high_mj");

function drawEnergyBars(area, points) {
  addBars(area, {
    name: "Energy of each point", title: "energy of one call", format: formatMj,
    bars: points.map((point) => ({ ...energyOf(point), label: labelOf(point), mark: table.above_idle_mj[point] })),
    explain: ({ point, label, value, mark }) =>
      [label, `${formatMj(value)}, ${formatMj(mark)} above idle`, `sensor ${table.energy_source[point]}`],
  });
}

function drawPowerTrace(area, point) {
  const loads = { idle: ["idle", palette[9]], tight: ["tight loop", palette[1]], prompts: ["prompts alone", palette[3]], paced: ["paced", palette[2]] };
  const { step_s: step, watts, marks, covers } = table.energy[point];
  const shown = [...new Set(marks.map(({ load }) => load))].map((load) => loads[load]);
  area.append(element("p", {}, `Sensor ${table.energy_source[point]}: ${covers}. `,
    "The shaded windows count, and the time before each is for settling."));
  addLegend(area, shown.map(([label]) => label), shown.map(([, colour]) => colour));
  addTimeChart(area, {
    name: "Power trace", height: 280, lines: { watts }, format: formatWatts,
    times: watts.map((_, at) => (at + 0.5) * step), end: watts.length * step,
    bands: marks.map(({ load, from_s: from, to_s: to }) => ({ from, to, colour: loads[load][1] })),
  });
}

function addEnergy() {
  const points = withFigure("energy_mj");
  if (points.length === 0) return;
  const sensors = new Set(points.map((point) => table.energy_source[point]));
  const section = addSection("energy", "Energy",
    "Of one call in a tight loop. Whiskers are 95% intervals, and a diamond is the part above idle."
    + (sensors.size > 1 ? " These points had different sensors, which cover different parts of a machine." : ""));
  addPages(section, "points", [...points].sort((a, b) => table.energy_mj[a] - table.energy_mj[b]), 15, drawEnergyBars);
  addViews(section, "power trace of", points.filter((point) => table.energy[point] !== null), labelOf, drawPowerTrace);
}

registerPass({
  name: "energy", add: addEnergy, curves: [["Energy", "one call", formatMj, energyOf]],
  columns: [figureColumn("power", "mean_watts", formatWatts), textColumn("sensor", table.energy_source)],
});
