// The page shows each pipeline's stages as a row.

function addStages() {
  const points = withFigure("stages", (point) => table.stages[point]);
  if (points.length === 0) return;
  const section = addSection("stages", "Pipelines", "Each stage's time in a frame, and for the same calls by itself.");
  addTable(section, points, [...identityColumns(), figureColumn("frame", "median_ms", formatMs), textColumn("stages")], 10);
}

registerPass({ name: "stage_times", add: addStages });
