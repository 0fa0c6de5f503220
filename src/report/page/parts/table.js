// A table that sorts, filters and pages. Only the page in view is in the document.

function textColumn(title, values = table[title], className = "") {
  return { title, values, className, show: (point) => values[point] ?? "" };
}

function figureColumn(title, name, format) {
  return { title, values: table[name], className: "number", show: (point) => format(table[name][point]) };
}

const identityColumns = () => [textColumn("model"), ...settings.map(({ name, values }) => textColumn(name, values))];

// Missing values come last in either direction.
function sortedBy({ values }, direction, points) {
  const present = points.filter((point) => values[point] !== null);
  const order = typeof values[present[0]] === "number" ? (a, b) => a - b : naturalOrder;
  present.sort((a, b) => direction * order(values[a], values[b]));
  return present.concat(points.filter((point) => values[point] === null));
}

function addTable(parent, points, candidates, perPage) {
  const columns = candidates.filter(({ values }) => points.some((point) => values[point] !== null));
  const search = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows" });
  const [back, forth] = ["Previous", "Next"].map((text) => element("button", {}, text));
  const position = element("span");
  const body = element("tbody");
  let ordered = points;
  let start = 0;

  function draw(from) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = columns.filter(({ className }) => className !== "number");
    const mentions = (point, word) => texts.some(({ show }) => show(point).toLowerCase().includes(word));
    const rows = ordered.filter((point) => words.every((word) => mentions(point, word)));
    const end = Math.min(rows.length, (start = from) + perPage);
    const cellOf = (point, { className, show }) => element("td", { class: className }, show(point));
    body.replaceChildren(...rows.slice(start, end).map((point) => element("tr", {}, columns.map((column) => cellOf(point, column)))));
    position.textContent = rows.length === 0 ? "No row matches" : `${start + 1} to ${end} of ${rows.length.toLocaleString("en")}`;
    back.disabled = start === 0;
    forth.disabled = end === rows.length;
  }

  const headings = columns.map((column) => {
    const heading = element("th", { class: column.className }, element("button", {}, column.title));
    heading.addEventListener("click", () => {
      const falling = heading.getAttribute("aria-sort") === "ascending";
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", falling ? "descending" : "ascending");
      ordered = sortedBy(column, falling ? -1 : 1, ordered);
      draw(0);
    });
    return heading;
  });
  search.addEventListener("input", () => draw(0));
  back.addEventListener("click", () => draw(start - perPage));
  forth.addEventListener("click", () => draw(start + perPage));
  if (points.length > perPage) addPart(parent, "controls").append(search, back, forth, position);
  addPart(parent, "scroll").append(element("table", {}, element("thead", {}, element("tr", {}, headings)), body));
  draw(0);
}
