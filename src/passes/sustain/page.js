// The page shows a sustained run over time.

function addSustained() {
  const points = withFigure("sustain");
  if (points.length === 0) return;
  const section = addSection("sustained", "Sustained",
    "A long run after a rest. The shade begins with a lasting slowdown.");
  addViews(section, "of", points, labelOf, (area, point) => {
    const { series, duration_s: end, onset_s: onset, burst_ms, sustained_ms, throttled_by } = table.sustain[point];
    addFacts(area, strong(`burst ${formatMs(burst_ms)}`), strong(`sustained ${formatMs(sustained_ms)}`),
      onset === null ? "no lasting slowdown" : [`slower from ${formatSeconds(onset)} on`, ...throttled_by].join("; "));
    const grid = addPart(area, "side-by-side wide");
    const bands = onset === null ? [] : [{ from: onset, to: end, colour: palette[1] }];
    for (const [title, lines, format, fromZero] of [
      ["Latency", { median: series.median_ms }, formatMs],
      ["Clocks", series.clocks_mhz, suffixed("MHz")],
      ["Temperature", { hottest: series.temperature_c }, suffixed("°C"), false],
      ["Power", { watts: series.watts }, formatWatts],
    ]) {
      if (Object.values(lines).flat().every((value) => value === null)) continue;
      addTimeChart(addTitled(grid, title),
        { name: `${title} over time`, times: series.time_s, end, lines, format, bands, fromZero });
    }
  });
}

registerPass({ name: "sustain", add: addSustained });
