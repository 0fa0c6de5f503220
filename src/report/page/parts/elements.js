// Elements and units. Text only ever enters the page as text nodes.

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat());
  return made;
}

function addSection(id, title, introduction) {
  const section = element("section", { id }, element("h2", {}, title), element("p", {}, introduction));
  document.querySelector("main").append(section);
  document.querySelector("nav").append(element("a", { href: `#${id}` }, title));
  return section;
}

const addPart = (parent, className = "") => parent.appendChild(element("div", { class: className }));
const addTitled = (parent, title) => parent.appendChild(element("div", {}, element("h3", {}, title)));
const strong = (text) => element("strong", {}, text);
const addFacts = (parent, ...facts) => parent.appendChild(element("div", { class: "controls" }, facts));

// Returns a function that gives the position chosen. With one choice there is nothing to show.
function addChoice(controls, title, choices, onChange, first = 0) {
  const select = element("select", {}, choices.map((choice) => element("option", {}, choice)));
  select.selectedIndex = first;
  select.addEventListener("change", onChange);
  if (choices.length > 1) controls.append(element("label", {}, title, select));
  return () => select.selectedIndex;
}

// A tick drops the trailing zeros that a figure keeps, and has the digits that tell it from its neighbours.
function unitOf(factor, units) {
  const withUnit = (digits, write) => (value) => {
    if (value === null) return "–";
    let [number, unit] = [Number((value * factor).toPrecision(digits)), 0];
    for (; Math.abs(number) >= 1000 && unit + 1 < units.length; unit++) number /= 1000;
    return value === 0 ? "0" : `${write(number)} ${units[unit]}`.trim();
  };
  const format = withUnit(3, (number) => (number < 1000 ? number.toPrecision(3) : number));
  return Object.assign(format, { tick: withUnit(6, (number) => Number(number.toPrecision(6))) });
}

const formatMs = unitOf(1e6, ["ns", "µs", "ms", "s"]);
const formatMb = unitOf(1e6, ["B", "kB", "MB", "GB", "TB"]);
const formatMj = unitOf(1e6, ["nJ", "µJ", "mJ", "J", "kJ"]);
const formatWatts = unitOf(1e3, ["mW", "W", "kW"]);
const suffixed = (unit) => (value) => (value === null ? "–" : `${Number(value.toPrecision(4))} ${unit}`);
const formatSeconds = suffixed("s");
const formatCount = unitOf(1, ["", "k", "M", "G", "T"]);
const formatShare = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);
const formatTally = (value) => (Number.isInteger(value) && value < 1000 ? String(value) : formatCount(value));
const formatIn = {
  count: formatTally, ms: formatMs, mb: formatMb, per_second: formatCount, mj: formatMj, share: formatShare,
  score: formatShare,
};
const formatPlain = (value) => (value === null ? "–" : String(Number(value.toPrecision(6))));
const formatInterval = (low, high) => (low === null ? "–" : `${formatMs(low)} to ${formatMs(high)}`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;
