// The page, from top to bottom.

const failed = allPoints.filter((point) => table.status[point] !== "ok");
const measured = allPoints.filter((point) => table.status[point] === "ok");

const olderCommits = new Set(data.older_commits);
const modelCount = new Set(table.model.filter((_, point) => !olderCommits.has(point))).size;

// These warnings blame the machine, so they put a figure in doubt whatever its interval says.
const disturbances = ["contended", "oversubscribed", "throttled", "noisy", "drift"];
const disturbancesOf = (point) => disturbances.filter((code) => table.warnings[point]?.split(", ").includes(code));

function addHeader() {
  document.title = document.querySelector("h1").textContent = data.title;
  const [first, last] = [table.started_at[0], table.started_at.at(-1)].map((time) => (time ?? "").slice(0, 10));
  const where = data.machines.length === 1 ? data.machines[0].cpu : counted(data.machines.length, "machine");
  const when = first === last ? first : `${first} to ${last}`;
  document.getElementById("subtitle").textContent = [data.shared, where, when].filter(Boolean).join("  ·  ");
}

function addTiles() {
  const tiles = addPart(document.querySelector("main"), "tiles");
  const addTile = (figure, meaning, className = "", doubts = []) => addPart(tiles, `tile ${className}`).append(
    strong(figure.toLocaleString("en")), meaning,
    doubts.length > 0 ? element("a", { href: "#warnings" }, doubts.join(", ")) : "");
  const models = counted(modelCount, "model");
  addTile(allPoints.length, `${allPoints.length === 1 ? "record" : "records"} of ${models}`);
  const ranked = [...charted].sort((a, b) => latencyOf(a) - latencyOf(b));
  const isCorrected = (point) => rankingColumn === "corrected_ms" && table.corrected_ms[point] !== null;
  const addExtreme = (word, point) => addTile(formatMs(latencyOf(point)),
    `${word}${isCorrected(point) ? " (corrected)" : ""}: ${labelOf(point)}`, "", disturbancesOf(point));
  if (ranked.length > 0) addExtreme("fastest", ranked[0]);
  if (ranked.length > 1) addExtreme("slowest", ranked.at(-1));
  const disturbed = measured.map(disturbancesOf).filter((codes) => codes.length > 0);
  const tallies = [...groupBy(disturbed.flat(), (code) => code)].map(([code, all]) => `${code} (${all.length})`);
  const share = [disturbed, measured].map(({ length }) => length.toLocaleString("en")).join(" of ");
  if (disturbed.length > 0) addTile(share, "measured on a busy or unsteady machine", "doubt", tallies.sort());
  addTile(failed.length, "failed or invalid", failed.length > 0 ? "bad" : "");
}

function addAllRecords() {
  const older = measured.length - charted.length;
  const section = addSection("records", "All figures", "Click a heading to sort."
    + (older > 0 ? ` The charts leave out ${counted(older, "record")} of points that were measured again, or of older commits.` : ""));
  const byName = identityColumns().reduceRight((points, column) => sortedBy(column, 1, points), measured);
  // The title "peak" needs its noun here, where no heading above it says memory.
  const figures = data.figures.flatMap(({ column, title, unit }) => [
    figureColumn(column === "peak_memory_mb" ? "peak memory" : title, column, formatIn[unit] ?? formatPlain),
    ...(column === "median_ms" ? [{ ...figureColumn("95% interval", "ci_high_ms"), show: intervalOf }] : []),
  ]);
  addTable(section, byName, [
    ...identityColumns(), ...figures,
    ...passes.flatMap(({ columns }) => columns),
    figureColumn("accuracy", "accuracy", formatPlain),
    figureColumn("MACs", "macs", formatCount), figureColumn("parameters", "parameters", formatCount),
    textColumn("tags"), textColumn("warnings"), textColumn("when (UTC)", table.started_at),
  ], 25);
}

function addFailures() {
  const columns = [textColumn("status", table.status, "bad"), textColumn("reason", table.error, "prose")];
  addTable(addSection("failures", "Failures", "These points have no figures. An invalid one gave wrong outputs."),
    failed, [...identityColumns(), ...columns], 10);
}

function addWarnings() {
  const section = addSection("warnings", "Warnings", "Reasons to doubt some figures, with one example of each.");
  const column = (title, valueOf, className) => textColumn(title, data.warnings.map(valueOf), className);
  addTable(section, data.warnings.map((_, at) => at), [
    column("warning", ({ code }) => code),
    column("records", ({ count }) => count, "number"),
    column("example", ({ example, message }) => `${labelOf(example)}: ${message}`, "prose"),
  ], data.warnings.length);
}

function addMachines() {
  const title = data.machines.length > 1 ? "Machines" : "Machine";
  const row = addPart(addSection("machine", title, "Where these figures were measured."), "side-by-side");
  for (const machine of data.machines) {
    const facts = {
      CPU: `${machine.cpu}, ${machine.architecture}`,
      cores: `${machine.affinity.length} usable of ${machine.cores}`,
      governor: machine.governor ?? "none",
      "power mode": machine.power_mode,
      memory: formatMb(machine.memory_bytes / 1e6),
      system: `${machine.os}, ${machine.kernel}`,
      runtimes: machine.runtimes.join(", "),
      devices: machine.devices.join("; "),
      records: machine.points.toLocaleString("en"),
    };
    addTitled(row, machine.host).append(element("dl", {}, Object.entries(facts)
      .flatMap(([name, fact]) => (fact ? [element("dt", {}, name), element("dd", {}, fact)] : []))));
  }
}

addHeader();
addTiles();
addHistories();
if (charted.length > 0) {
  // Among many models, their overall pattern says more than the first few bars.
  const ofSettings = [addSideBySide, addScaling, ...passes.map(({ add }) => add)];
  const ofModels = [addMacs, () => data.fronts.filter(({ points }) => points.length > 0).forEach(addFront)];
  for (const add of modelCount > 50 ? [...ofModels, ...ofSettings] : [...ofSettings, ...ofModels]) add();
  addDistributions();
}
addLayerDiffs();
addLayers();
if (measured.length > 0) addAllRecords();
if (failed.length > 0) addFailures();
if (data.warnings.length > 0) addWarnings();
addMachines();
