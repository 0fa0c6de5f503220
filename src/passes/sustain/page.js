// The page shows a sustained run over time.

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
      addTimeChart(addTitled(grid, title),
        { name: `${title} over time`, times: series.time_s, end, lines, format, bands, fromZero });
    }
  }
  draw();
}

registerPass({ name: "sustain", add: addSustained });
