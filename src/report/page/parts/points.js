// The data. A point is a position in the columns of `table` and in each setting's `values`.

const data = JSON.parse(document.getElementById("data").textContent);
const { table, settings, charted } = data;
const allPoints = table.model.map((_, point) => point);

function groupBy(points, keyOf) {
  const groups = new Map();
  for (const point of points) {
    const key = keyOf(point);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(point);
  }
  return groups;
}

const valuesOf = (setting, points) => [...new Set(points.map((point) => setting.values[point]))].sort(naturalOrder);

// A shape counts as the number of its elements.
function sizeOf(value) {
  return /^\d+(x\d+)+$/.test(value) ? value.split("x").reduce((a, b) => a * b, 1) : Number(value);
}

const numericSettings = settings.filter((setting) => {
  const values = valuesOf(setting, charted).filter((value) => value !== "");
  const sizes = new Set(values.map(sizeOf));
  return values.length > 1 && sizes.size === values.length && [...sizes].every(Number.isFinite);
});

// Some settings vary only because of a point that failed.
const tellingSettings = new Set(settings.filter((setting) => valuesOf(setting, charted).length > 1));

function describe(point, among = settings) {
  const speaksForItself = ["runtime", "device", "precision", "machine", "clocks"];
  const prefixOf = (name) => (speaksForItself.includes(name) ? "" : `${name.replace(/^(dim|option) /, "")} `);
  const telling = among.filter((setting) => setting.values[point] !== "" && tellingSettings.has(setting));
  return telling.map(({ name, values }) => prefixOf(name) + values[point]).join(", ");
}

const labelAmong = (among) => (point) => [table.model[point], describe(point, among)].filter(Boolean).join(", ");
const labelOf = labelAmong(settings);
const rankingColumn = data.ranked_by;
// A record that is not a sweep's has no corrected figure.
const latencyOf = (point) => table[rankingColumn][point] ?? table.median_ms[point];
table.ranking_ms = allPoints.map(latencyOf);
const latencyTitle = (column) => (column === "corrected_ms" ? "corrected latency" : "median latency");

// A chart's datum is a point's `value`, with the ends of its whisker and its diamond if those columns are named.
const datumOf = (...columns) => (point) => {
  const [value, low, high, mark] = columns.map((column) => table[column][point]);
  return { point, value, low, high, mark };
};
const intervalOf = (point) => formatInterval(table.ci_low_ms[point], table.ci_high_ms[point]);

// The newest of each point that has it, since a later record may lack these passes.
function withFigure(name, variantOf = () => "") {
  const measured = allPoints.filter((point) => table[name][point] !== null);
  const keyOf = (point) => [table.model[point], variantOf(point), settings.map(({ values }) => values[point])];
  const alike = groupBy(measured, (point) => JSON.stringify(keyOf(point)));
  return [...alike.values()].map((points) => points.at(-1)).sort((a, b) => naturalOrder(labelOf(a), labelOf(b)));
}

// A pass's script calls this once. `add` adds its section, `columns` join the table of all figures, and `curves`
// join Scaling. The passes are sorted by name, so that the order of their scripts does not matter.
const passes = [];
function registerPass(pass) {
  passes.push({ columns: [], curves: [], ...pass });
  passes.sort((a, b) => naturalOrder(a.name, b.name));
}
