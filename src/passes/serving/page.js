// The page shows the figures of serving as a table.

function addServing() {
  const points = withFigure("completed_per_s", (point) => table.completed_per_s[point]);
  if (points.length === 0) return;
  const section = addSection("serving", "As a server",
    "A response's time counts from when its request was due, so it includes the wait in the queue.");
  addTable(section, points, [
    ...identityColumns(),
    figureColumn("offered/s", "offered_per_s", formatCount),
    figureColumn("completed/s", "completed_per_s", formatCount),
    textColumn("sustained", table.sustained_rate),
    figureColumn("busy", "utilisation", formatShare),
    figureColumn("response", "response_median_ms", formatMs),
    figureColumn("p90", "response_p90_ms", formatMs),
    figureColumn("p99", "response_p99_ms", formatMs),
  ], 10);
}

registerPass({ name: "serving", add: addServing });
