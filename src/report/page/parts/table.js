// A table sorts, filters, pages and fits its section. Only the page in view is in the document.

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
  const columns = candidates.filter(({ values }) => points.some((point) => (values[point] ?? "") !== ""));
  const texts = columns.filter(({ className }) => className !== "number");
  // Columns that do not fit fold into a line under each row: the last first, and text before figures.
  const foldable = [...columns.slice(1), ...texts.filter((text) => columns.indexOf(text) > 2)];
  const foldOrder = [...new Set(foldable.reverse())];
  const search = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows" });
  const [back, forth] = ["Previous", "Next"].map((text) => element("button", {}, text));
  const position = element("span");
  const [head, body, box] = [element("thead"), element("tbody"), element("div", { class: "scroll" })];
  let [ordered, start, folds] = [points, 0, 0];

  function fill(rows) {
    const folded = columns.filter((column) => foldOrder.slice(0, folds).includes(column));
    const kept = columns.filter((column) => !folded.includes(column));
    const linesOf = (cells, tag, notes) => [element("tr", {}, cells)].concat(notes.length === 0 ? []
      : element("tr", { class: "folded" }, element(tag, { colspan: kept.length }, notes)));
    const cellOf = (text, className) => element("td", { class: className + (text.length > 26 ? " long" : "") }, text);
    const headings = kept.map((column) => element("th", { class: column.className }, sorters.get(column)));
    head.replaceChildren(...linesOf(headings, "th", folded.map((column) => sorters.get(column))));
    for (const th of headings) th.ariaSort = th.firstChild.dataset.sort ?? null;
    body.replaceChildren(...rows.flatMap((point) => linesOf(
      kept.map(({ show, className }) => cellOf(show(point), className)), "td",
      folded.filter(({ values }) => (values[point] ?? "") !== "")
        .map(({ title, show }) => element("span", {}, `${title} `, element("b", {}, show(point)))))));
    if (box.scrollWidth > box.clientWidth && folds++ < foldOrder.length) fill(rows);
  }

  function draw(from) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const mentions = (point, word) => texts.some(({ show }) => show(point).toLowerCase().includes(word));
    const rows = ordered.filter((point) => words.every((word) => mentions(point, word)));
    const end = Math.min(rows.length, (start = from) + perPage);
    fill(rows.slice(start, end));
    const range = `${start + 1} to ${end} of ${rows.length.toLocaleString("en")}`;
    position.textContent = rows.length === 0 ? "No row matches" : range;
    back.disabled = start === 0;
    forth.disabled = end === rows.length;
  }

  const sorters = new Map(columns.map((column) => [column, element("button", {}, column.title)]));
  sorters.forEach((button, column) => button.addEventListener("click", () => {
    const falling = button.dataset.sort === "ascending";
    for (const other of sorters.values()) delete other.dataset.sort;
    button.dataset.sort = falling ? "descending" : "ascending";
    ordered = sortedBy(column, falling ? -1 : 1, ordered);
    draw(0);
    button.focus();
  }));
  addEventListener("resize", () => { folds = 0; draw(start); });
  search.addEventListener("input", () => draw(0));
  back.addEventListener("click", () => draw(start - perPage));
  forth.addEventListener("click", () => draw(start + perPage));
  if (points.length > perPage) addPart(parent, "controls").append(search, back, forth, position);
  parent.appendChild(box).append(element("table", {}, head, body));
  draw(0);
}
