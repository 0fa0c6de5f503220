// One file's latency over its versions, with the commits at which it stepped.

const formatChange = (ratio) => `${ratio < 1 ? "−" : "+"}${(100 * Math.abs(ratio - 1)).toFixed(1)}%`;

function addHistories() {
  if (data.histories.length === 0) return;
  const section = addSection("history", "History", "The latency of each version of a file. A marked version is a step.");
  const titleOf = ({ title, by_turns: byTurns }) => `${byTurns ? "By turns" : "As stored"}: ${title}`;
  addViews(section, "of", [...data.histories].reverse(), titleOf, (area, series) => {
    const { points, changes, by_turns: byTurns } = series;
    const nameOf = ({ revision, digest }) => revision?.slice(0, 7) ?? `#${digest.slice(0, 6)}`;
    const stepAt = (at) => changes.find(({ point }) => point === at);
    const colours = points.map((_, at) => palette[stepAt(at) ? (stepAt(at).ratio > 1 ? 1 : 2) : 0]);
    // Versions that took turns are on one scale, so their records' own intervals do not apply.
    const dots = points.map((point, x) => ({
      ...point, x, y: point.ms,
      ...(byTurns ? {} : { low: table.ci_low_ms[point.index], high: table.ci_high_ms[point.index] }),
    }));
    const x = {
      type: "linear", min: -0.5, max: points.length - 0.5, title: { display: true, text: "version" },
      afterBuildTicks: (scale) => { scale.ticks = points.map((_, value) => ({ value })); },
      ticks: { autoSkip: false, callback: (at) => nameOf(points[at]) },
    };
    const y = axisFor("median latency", formatMs, dots, "y");
    // A step of a few per cent would vanish on an axis from zero.
    y.suggestedMin = 0.95 * Math.min(...dots.map((dot) => dot.low ?? dot.y));
    addFacts(area, titleOf(series), strong(counted(changes.length, "step")));
    addLegend(area, ["version", "slower", "faster"]);
    addChart(area, {
      name: "Latency of each version", type: "scatter", options: { scales: { x, y } },
      datasets: [{
        data: dots, showLine: true, borderWidth: 2, borderColor: palette[0], pointBackgroundColor: colours,
        pointBorderColor: colours, pointRadius: points.map((_, at) => (stepAt(at) ? 7 : 3)),
      }],
      explain: (dot) => [nameOf(dot), dot.subject, formatMs(dot.y)].filter(Boolean),
    });
    if (changes.length === 0) return;
    const text = (title, valueOf, className) => textColumn(title, changes.map(valueOf), className);
    addTable(area, changes.map((_, at) => at), [
      text("revision", ({ point }) => nameOf(points[point])),
      { ...text("change", ({ ratio }) => ratio, "number"), show: (at) => formatChange(changes[at].ratio) },
      text("95% interval", ({ ci_low: low, ci_high: high }) => `${formatChange(low)} to ${formatChange(high)}`),
      text("subject", ({ point }) => points[point].subject, "prose"),
    ], 10);
  });
}
