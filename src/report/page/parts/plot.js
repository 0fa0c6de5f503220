// Chart.js, set up in the page's style.

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = ["#3b78d8", "#e8833a", "#2f9e77", "#c9527f", "#8a67cf", "#b8992a", "#3aa6c4", "#8c6d54", "#7fae3c", "#7b8794"];
const colourAt = (position) => palette[position % palette.length];

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = theme("muted");
Chart.defaults.borderColor = theme("line");
Chart.defaults.font.family = "system-ui, sans-serif";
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
        if (!Number.isFinite(low)) return;
        const trace = (value, offsets) => {
          for (const [along, across] of offsets) {
            const pixel = scale.getPixelForValue(Math.max(scale.min, Math.min(value, scale.max))) + along;
            ctx.lineTo(...(horizontal ? [pixel, shape.y + across] : [shape.x + across, pixel]));
          }
        };
        ctx.save();
        ctx.strokeStyle = horizontal ? theme("text") : dataset.borderColor;
        ctx.lineWidth = 1.25;
        ctx.beginPath();
        trace(low, [[0, -4], [0, 4], [0, 0]]);
        trace(high, high > scale.max ? [[0, 0]] : [[0, 0], [0, 4], [0, -4]]);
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

// Linear from zero, or logarithmic where the values span more than `widest` times.
function axisFor(title, format, values, widest = 60) {
  const positive = values.filter((value) => value > 0);
  const lowest = positive.reduce((a, b) => Math.min(a, b), Infinity);
  const span = positive.reduce((a, b) => Math.max(a, b), 0) / lowest;
  const logarithmic = span > widest && positive.length === values.length;
  const isRound = (value) => (span > 1e4 ? /^1e/ : /^[125]e/).test(Number(value.toPrecision(6)).toExponential());
  return {
    type: logarithmic ? "logarithmic" : "linear",
    beginAtZero: !logarithmic,
    min: logarithmic ? 0.6 * lowest : undefined,
    title: { display: true, text: logarithmic ? `${title} (log scale)` : title },
    ticks: { maxRotation: 0, callback: (value) => (logarithmic && !isRound(value) ? null : (format.tick ?? format)(value)) },
  };
}

function clearCharts(parent) {
  for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
  parent.replaceChildren();
}

// `explain` gives the lines of a datum's tooltip.
function addChart(parent, { name, height = 340, type, labels, datasets, options, explain }) {
  const canvas = element("canvas", { role: "img", "aria-label": name });
  parent.append(element("div", { class: "chart", style: `height: ${height}px` }, canvas));
  const tooltip = { filter: (_, at) => at < 3, callbacks: { title: () => "", label: (item) => explain(item.raw, item.dataIndex) } };
  new Chart(canvas, { type, data: { labels, datasets }, options: { ...options, plugins: { tooltip } } });
}

function addLegend(parent, labels, colours = labels.map((_, at) => colourAt(at))) {
  if (labels.length < 2) return;
  const key = (label, at) => element("span", {}, element("i", { style: `background: ${colours[at]}` }), label);
  parent.append(element("div", { class: "legend" }, labels.map(key)));
}

function explainPoint({ point }) {
  const corrected = table.corrected_ms[point];
  return [
    labelOf(point),
    table.architecture[point],
    `median ${formatMs(table.median_ms[point])} (${intervalOf(point)})`,
    corrected && `corrected ${formatMs(corrected)}`,
  ].filter(Boolean);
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
    x: { type: "linear", min: 0, max: end, title: { display: true, text: "time" }, ticks: { includeBounds: false, maxRotation: 0, callback: formatSeconds } },
    y: { beginAtZero: fromZero, grace: "5%", ticks: { maxTicksLimit: 6, callback: (value) => (format.tick ?? format)(value) } },
  };
  addChart(parent, { name, height, type: "scatter", datasets, options: { scales, bands }, explain: ({ x, y }) => `${format(y)} at ${formatSeconds(x)}` });
  addLegend(parent, Object.keys(lines));
}
