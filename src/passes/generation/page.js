// The page shows a language model's figures as a table, and a token's time by its depth.

function addGeneration() {
  const points = withFigure("ttft_ms");
  if (points.length === 0) return;
  const section = addSection("generation", "Generating",
    "The first token takes the whole prompt. Each later one takes a step, with the cache of all before it.");
  const span = (name) => points.reduce((texts, point) => {
    const [low, high] = [table[`${name}_low_ms`][point], table[`${name}_high_ms`][point]];
    texts[point] = low === null ? "–" : `${formatMs(low)} to ${formatMs(high)}`;
    return texts;
  }, []);
  const hasEnergy = points.some((point) => table.prompt_mj[point] !== null);
  addTable(section, points, [
    ...identityColumns(),
    figureColumn("first token", "ttft_ms", formatMs),
    textColumn("first token's 95% interval", span("ttft")),
    figureColumn("later token", "tpot_ms", formatMs),
    textColumn("later token's 95% interval", span("tpot")),
    figureColumn("tokens/s", "tokens_per_s", formatCount),
    figureColumn("cache", "cache_mb", formatMb),
    ...(hasEnergy ? [figureColumn("a prompt", "prompt_mj", formatMj), figureColumn("a token", "token_mj", formatMj)] : []),
  ], 10);
  const charted = points.filter((point) => table.generation[point] !== null);
  if (charted.length > 0) addViews(section, "a later token of", charted, labelOf, drawDepths);
}

function drawDepths(area, point) {
  const { depths, ms } = table.generation[point];
  const data = depths.map((x, at) => ({ x, y: ms[at] }));
  addChart(area, {
    name: "A token's time by its depth", height: 220, type: "scatter",
    datasets: [{ data, showLine: true, borderWidth: 1.5, borderColor: colourAt(0), backgroundColor: colourAt(0) }],
    options: { scales: {
      x: { type: "linear", title: { display: true, text: "tokens in the cache" } },
      y: { beginAtZero: true, grace: "5%", ticks: { maxTicksLimit: 6, callback: formatMs.tick ?? formatMs } },
    } },
    explain: ({ x, y }) => `${formatMs(y)} after ${x} tokens`,
  });
}

registerPass({ name: "generation", add: addGeneration });
