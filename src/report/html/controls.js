
// Each control's total, and the grid of clusters by control. Both count objects, over the whole report.

/** Controls that fit across a screen or a sheet. */
const GRID_WIDTH = 24;

/** For each cluster, a map from control to counts of objects. An object counts once, with its worst status. */
function tally() {
  const cells = data.places.map(() => new Map());
  const [placeCounts, totals] = [data.places.map(noCounts), data.topics.map(noCounts)];
  const worst = new Map();
  findings.forEach(({ object, check, status }, at) => {
    for (const topic of check.topics) worst.set(topic, Math.min(status, worst.get(topic) ?? status));
    if (findings[at + 1]?.object === object) return;
    for (const [topic, own] of worst) {
      const row = cells[object.place];
      if (!row.has(topic)) row.set(topic, noCounts());
      for (const counts of [row.get(topic), placeCounts[object.place], totals[topic]]) counts[own]++;
    }
    worst.clear();
  });
  const ranks = data.topics.map(() => severities.length - 1);
  for (const check of checks) for (const topic of check.topics) ranks[topic] = Math.min(ranks[topic], check.rank);
  const byCounts = (names, counts) => (a, b) =>
    [DRIFTED, UNKNOWN, WAIVED].map((status) => counts[b][status] - counts[a][status]).find(Boolean) ?? byName(names[a], names[b]);
  const byStatus = (a, b) => totals[a].findIndex(Boolean) - totals[b].findIndex(Boolean);
  const places = [...data.places.keys()].sort(byCounts(data.places, placeCounts));
  const topics = [...data.topics.keys()].sort((a, b) => byStatus(a, b) || ranks[a] - ranks[b] || byCounts(data.topics, totals)(a, b));
  return { cells, totals, ranks, places, topics };
}
const tallied = tally();

function drawControls() {
  const list = pager("#total-pages", "Controls", 10, () => fill($("#controls"), list.page(), (topic) => {
    const counts = tallied.totals[topic];
    const open = element("button", { class: "link", type: "button" }, data.topics[topic]);
    open.onclick = () => narrow({ control: data.topics[topic] });
    const failing = `${number(counts[DRIFTED] + counts[UNKNOWN])} of ${number(sum(counts))}`;
    return [open, data.titles[topic], severities[tallied.ranks[topic]], failing, barAndWords(counts)].map((it) => cell(it));
  }));
  list.show(tallied.topics);
}

function gridCell(place, topic) {
  const counts = tallied.cells[place].get(topic);
  const status = counts ? counts.findIndex(Boolean) : -1;
  const label = `${data.places[place]}, ${titled(topic)}: ${counts ? inWords(counts) : "no object has it"}`;
  const text = !counts ? "·" : status >= COMPLIANT ? SIGNS[status] : SIGNS[status] + counts[status];
  const attributes = { class: counts ? `s${status}` : "", type: "button", tabindex: -1, title: label, "aria-label": label };
  const button = element("button", attributes, text);
  button.onclick = () => narrow({ cluster: data.places[place], control: data.topics[topic] });
  return element("td", {}, button);
}

function gridTable(places, topics) {
  const heading = (scope, name, title) => element("th", { scope, title }, element("span", {}, name));
  const head = element("tr", {}, element("td", {}), ...topics.map((topic) => heading("col", data.topics[topic], titled(topic))));
  const body = places.map((place) => element("tr", {},
    heading("row", data.places[place], data.places[place]), ...topics.map((topic) => gridCell(place, topic))));
  const attributes = { role: "grid", "aria-labelledby": "grid-title", "aria-describedby": "grid-help" };
  const table = element("table", attributes, element("thead", {}, head), element("tbody", {}, ...body));
  table.style.maxWidth = `${180 + 70 * topics.length}px`;
  return table;
}

function drawGrid() {
  const grid = $("#grid");
  function draw() {
    const topics = columns.page();
    grid.replaceChildren();
    for (let at = 0; at < topics.length; at += GRID_WIDTH) grid.append(gridTable(rows.page(), topics.slice(at, at + GRID_WIDTH)));
    grid.querySelector("button")?.setAttribute("tabindex", 0);
  }
  const rows = pager("#cluster-pages", "Clusters", 12, draw);
  const columns = pager("#control-pages", "Controls", GRID_WIDTH, draw);
  rows.show(tallied.places);
  columns.show(tallied.topics);

  // The grid is one stop for Tab, and the arrow keys move within it.
  grid.onkeydown = (event) => {
    const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
    if (down === undefined) return;
    event.preventDefault();
    const from = event.target.parentElement;
    from.closest("table").rows[from.parentElement.rowIndex + down]?.cells[from.cellIndex + across]?.querySelector("button")?.focus();
  };
  grid.addEventListener("focusin", (event) => {
    grid.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    event.target.tabIndex = 0;
  });
}
