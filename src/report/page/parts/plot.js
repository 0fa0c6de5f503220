// Chart.js, set up in the page's style.

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = "#3b78d8 #e8833a #2f9e77 #c9527f #8a67cf #b8992a #3aa6c4 #8c6d54 #7fae3c #7b8794".split(" ");
const colourAt = (position) => palette[position % palette.length];

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Object.assign(Chart.defaults, { color: theme("muted"), borderColor: theme("line") });
Chart.defaults.font.family = "system-ui, sans-serif";
Object.assign(Chart.defaults.scale.ticks, { maxRotation: 0, includeBounds: false });
Chart.defaults.plugins.legend.display = false;
Chart.defaults.plugins.tooltip.displayColors = false;

// Draws a datum's `low` to `high` along the value axis, and its `mark` as a diamond.
Chart.register({
  id: "intervals",
  afterDatasetsDraw(chart) {
    const { ctx } = chart;
    const horizontal = chart.options.indexAxis === "y";
    const scale = horizontal ? chart.scales.x : chart.scales.y;
    chart.data.datasets.forEach((dataset, position) => {
      chart.getDatasetMeta(position).data.forEach((shape, at) => {
        const { low, high, mark } = dataset.data[at] ?? {};
        const trace = (value, offsets) => offsets.forEach(([along, across]) => {
          const pixel = scale.getPixelForValue(value) + along;
          ctx.lineTo(...(horizontal ? [pixel, shape.y + across] : [shape.x + across, pixel]));
        });
        if (!Number.isFinite(high ?? mark)) return;
        ctx.save();
        ctx.strokeStyle = horizontal ? theme("text") : dataset.borderColor;
        ctx.lineWidth = 1.25;
        ctx.beginPath();
        if (Number.isFinite(low)) trace(low, [[0, -4], [0, 4], [0, 0]]);
        if (Number.isFinite(high)) trace(high, [[0, 0], [0, 4], [0, -4]]);
        ctx.stroke();
        if (mark) {
          ctx.beginPath();
          trace(mark, [[-4, 0], [0, -4], [4, 0], [0, 4], [-4, 0]]);
          ctx.fillStyle = theme("card");
          ctx.fill();
          ctx.stroke();
        }
        ctx.restore();
      });
    });
  },
});

// Chart.js skips labels by the axis's length, which the ticks may not fill, so this checks their real distance.
Chart.register({
  id: "roomy-ticks",
  afterLayout({ ctx, scales: { x } }) {
    if (x.type !== "linear" || x.ticks.length < 2) return;
    ctx.font = `${Chart.defaults.font.size}px ${Chart.defaults.font.family}`;
    const widest = Math.max(...x.ticks.map(({ label }) => ctx.measureText(label).width));
    const stride = Math.max(1, Math.ceil((widest + 12) / (x.getPixelForTick(1) - x.getPixelForTick(0))));
    x.ticks = x.ticks.filter((_, at) => at % stride === 0);
  },
});

// Chart.js thins ticks as if they were evenly spaced, so a logarithmic axis chooses those that it has room for.
function setRoundTicks(scale) {
  const [from, to] = [scale.min, scale.max].map(Math.log10);
  const room = (scale.isHorizontal() ? scale.maxWidth / 80 : scale.maxHeight / 32) / (to - from);
  scale.ticks = [];
  for (let power = Math.floor(from); power <= to; power += Math.ceil(1 / room)) {
    scale.ticks.push(...(room > 3.3 ? [1, 2, 5] : [1]).map((digit) => ({ value: digit * 10 ** power })));
  }
  scale.ticks = scale.ticks.filter(({ value }) => value >= scale.min && value <= scale.max);
}

// An axis reaches past the `key`, whiskers and diamonds of all the data, so that nothing is cut at its end.
// It is linear from zero, or logarithmic where those span more than `widest` times.
function axisFor(title, format, dots, key, widest = 60) {
  const values = dots.flatMap((dot) => [dot[key], dot.low, dot.high, dot.mark]).filter(Number.isFinite);
  const [lowest, highest] = [values.sort((a, b) => a - b)[0], values.at(-1)];
  const isLog = lowest > 0 && highest / lowest > widest;
  return {
    title: { display: true, text: isLog ? `${title} (log scale)` : title },
    ticks: { autoSkip: !isLog, callback: format.tick },
    ...(isLog ? { type: "logarithmic", min: 0.6 * lowest, max: 1.3 * highest, afterBuildTicks: setRoundTicks }
      : { type: "linear", suggestedMin: Math.min(0, 1.02 * lowest), suggestedMax: 1.02 * highest }),
  };
}

function clearCharts(parent) {
  for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
  parent.replaceChildren();
  return parent;
}

// The reader chooses one of `items` by its label, and `draw` fills an empty area with it.
function addViews(parent, title, items, label, draw) {
  const [controls, area] = [addPart(parent, "controls"), addPart(parent)];
  const chosen = addChoice(controls, title, items.map(label), () => draw(clearCharts(area), items[chosen()]));
  if (items.length > 0) draw(area, items[0]);
}

// The reader pages through what one chart cannot hold.
function addPages(parent, noun, items, perPage, draw) {
  const starts = Array.from({ length: Math.ceil(items.length / perPage) }, (_, page) => page * perPage);
  const label = (start) => `${start + 1} to ${Math.min(items.length, start + perPage)}`;
  addViews(parent, noun, starts, label, (area, start) => draw(area, items.slice(start, start + perPage)));
}

// `explain` gives the lines of a datum's tooltip.
function addChart(parent, { name, height = 340, type, labels, datasets, options, explain }) {
  const canvas = element("canvas", { role: "img", "aria-label": name });
  parent.append(element("div", { class: "chart", style: `height: ${height}px` }, canvas));
  const tooltip = { filter: (_, at) => at < 3, callbacks: { title: () => "", label: ({ raw }) => explain(raw) } };
  new Chart(canvas, { type, data: { labels, datasets }, options: { ...options, plugins: { tooltip } } });
}

// A label loses its middle where Chart.js would cut off its start. The tooltip has all of it.
function fitted(label, { ctx, width }) {
  ctx.font = `${Chart.defaults.font.size}px ${Chart.defaults.font.family}`;
  let text = label;
  for (let kept = Math.min(80, label.length >> 1); kept > 1 && ctx.measureText(text).width > 0.4 * width; kept--) {
    text = `${label.slice(0, kept)}…${label.slice(-kept)}`;
  }
  return text;
}

// Each of `bars` is a datum with a `label` and a `colour`. A bar without a label belongs to the one above it.
function addBars(parent, { name, title, format, bars, widest, explain }) {
  const data = bars.map((bar, at) => ({ ...bar, x: bar.value, y: String(at) }));
  const ticks = { autoSkip: false, color: theme("text"), callback(at) { return fitted(bars[at].label, this.chart); } };
  const grid = { color: ({ index }) => (bars[index]?.label === "" ? "transparent" : theme("line")) };
  addChart(parent, {
    name, explain, height: 76 + 24 * bars.length, type: "bar", labels: data.map(({ y }) => y),
    datasets: [{ data, backgroundColor: bars.map(({ colour }) => colour ?? palette[0]), borderRadius: 3 }],
    options: { indexAxis: "y", scales: { x: axisFor(title, format, data, "x", widest), y: { grid, ticks } } },
  });
}

function addLegend(parent, labels, colours = labels.map((_, at) => colourAt(at))) {
  if (labels.length < 2) return;
  const key = (label, at) => element("span", {}, element("i", { style: `background: ${colours[at]}` }), label);
  parent.append(element("div", { class: "legend" }, labels.map(key)));
}

function explainPoint({ point }) {
  const median = `median ${formatMs(table.median_ms[point])} (${intervalOf(point)})`;
  const corrected = table.corrected_ms[point] && `corrected ${formatMs(table.corrected_ms[point])}`;
  return [labelOf(point), table.architecture[point], median, corrected].filter(Boolean);
}

// Shades the stretches of time in `options.bands`.
Chart.register({
  id: "bands",
  beforeDatasetsDraw({ ctx, chartArea, scales, config }) {
    for (const { from, to, colour } of config.options.bands ?? []) {
      const [left, right] = [from, to].map((time) => Math.min(scales.x.getPixelForValue(time), chartArea.right));
      ctx.fillStyle = `${colour}30`;
      ctx.fillRect(left, chartArea.top, right - left, chartArea.height);
    }
  },
});

// `lines` maps a label to its values at `times`.
function addTimeChart(parent, { name, times, end, lines, format, bands, height = 220, fromZero = true }) {
  const datasets = Object.values(lines).map((values, at) => ({
    data: values.map((y, step) => ({ x: times[step], y })),
    showLine: true, borderWidth: 1.5, pointRadius: 0, pointHitRadius: 6, borderColor: colourAt(at),
  }));
  const scales = {
    x: { type: "linear", min: 0, max: end, title: { display: true, text: "time" }, ticks: { callback: formatSeconds } },
    y: { beginAtZero: fromZero, grace: "5%", ticks: { maxTicksLimit: 6, callback: format.tick ?? format } },
  };
  const explain = ({ x, y }) => `${format(y)} at ${formatSeconds(x)}`;
  addChart(parent, { name, height, type: "scatter", datasets, options: { scales, bands }, explain });
  addLegend(parent, Object.keys(lines));
}
