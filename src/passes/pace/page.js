// The page shows the paced figures as a table.

function addPace() {
  const points = withFigure("pace_ms", (point) => table.pace_ms[point]);
  if (points.length === 0) return;
  const section = addSection("pace", "At a pace",
    "One call for each frame, as an application makes them. A frame is missed unless it is done when the next is due.");
  addTable(section, points, [
    ...identityColumns(),
    figureColumn("every", "pace_ms", formatMs),
    figureColumn("median", "paced_median_ms", formatMs),
    figureColumn("to tight loop", "paced_ratio", (ratio) => ratio?.toFixed(3) ?? "–"),
    figureColumn("energy per frame", "paced_energy_mj", formatMj),
    figureColumn("frames", "paced_frames", formatPlain),
    figureColumn("missed", "missed_frames", formatPlain),
  ], 10);
}

registerPass({ name: "pace", add: addPace });
