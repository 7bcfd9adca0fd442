
// The verdict, the chart and the grid. They always show the whole report, whatever the filters.

function drawVerdict(counts) {
  const generated = `Generated ${clock(data.generated)} UTC by Halosphere`;
  const past = data.asOf ? [element("b", {}, `As of ${clock(data.asOf)} UTC`), " · "] : [];
  $("#moment").append(...past, generated);
  $("#problems").hidden = !data.problems.length;
  $("#problems ul").append(...data.problems.map((problem) => element("li", {}, problem)));

  const failing = new Set(findings.filter(({ status }) => status <= UNKNOWN).map(({ object }) => object)).size;
  const share = `${number(failing)} of ${number(objects.length)} objects ${failing === 1 ? "needs" : "need"} attention`;
  const judged = findings.some(({ check, status }) => check.isState && status !== NOT_CHECKED);
  let [status, text] = judged ? [COMPLIANT, "Nothing is drifted or unknown"] : [NOT_CHECKED, "Nothing was checked"];
  if (data.problems.length) [status, text] = [UNKNOWN, "Incomplete"];
  if (failing) [status, text] = [counts[DRIFTED] ? DRIFTED : UNKNOWN, share];
  $("#verdict").className = `s${status}`;
  $("#verdict").textContent = `${SIGNS[status]} ${text}`;
}

function bar(counts) {
  const parts = counts.flatMap((count, status) =>
    count ? element("span", { class: `part s${status}`, style: `flex: ${count}`, title: `${number(count)} ${STATUSES[status]}` }) : []);
  return element("div", { class: "bar", role: "img", "aria-label": inWords(counts) || "None" }, ...parts);
}

function drawSummary() {
  const counts = noCounts();
  for (const { status } of objects) counts[status]++;
  drawVerdict(counts);
  counts.forEach((count, status) => {
    const key = element("span", { class: `part s${status}` });
    const tile = element("button", { class: `s${status}`, type: "button" }, element("b", {}, number(count)), signed(status), key);
    tile.onclick = () => narrow({ status });
    $("#tiles").append(tile);
  });
  $("#object-bar").append(bar(counts));

  const states = severities.map(noCounts);
  for (const { check, status } of findings) if (check.isState) states[check.rank][status]++;
  states.forEach((own, rank) => {
    if (!sum(own)) return;
    $("#chart").append(
      element("span", {}, severities[rank] || "no severity"),
      element("div", {}, bar(own), element("small", { "aria-hidden": true }, inWords(own))));
  });
}

/** For each cluster, a map from control to counts of objects. An object counts once, with its worst status. */
function tally() {
  const cells = data.places.map(() => new Map());
  const [placeCounts, topicCounts] = [data.places.map(noCounts), data.topics.map(noCounts)];
  const worst = new Map();
  findings.forEach(({ object, check, status }, at) => {
    for (const topic of check.topics) worst.set(topic, Math.min(status, worst.get(topic) ?? status));
    if (findings[at + 1]?.object === object) return;
    for (const [topic, own] of worst) {
      const row = cells[object.place];
      if (!row.has(topic)) row.set(topic, noCounts());
      for (const counts of [row.get(topic), placeCounts[object.place], topicCounts[topic]]) counts[own]++;
    }
    worst.clear();
  });
  const ranked = (names, counts) => [...names.keys()].sort((a, b) =>
    [DRIFTED, UNKNOWN, WAIVED].map((status) => counts[b][status] - counts[a][status]).find(Boolean)
      ?? byName(names[a], names[b]));
  return { cells, places: ranked(data.places, placeCounts), topics: ranked(data.topics, topicCounts) };
}

function gridCell(counts, cluster, control) {
  const status = counts ? counts.findIndex(Boolean) : -1;
  const label = `${data.places[cluster]}, ${data.topics[control]}: ${counts ? inWords(counts) : "does not apply"}`;
  const text = !counts ? "·" : status === COMPLIANT ? SIGNS[status] : SIGNS[status] + counts[status];
  const attributes = { class: counts ? `s${status}` : "", type: "button", tabindex: -1, title: label, "aria-label": label };
  const button = element("button", attributes, text);
  button.onclick = () => narrow({ cluster, control });
  return element("td", {}, button);
}

function drawGrid() {
  const { cells, places, topics } = tally();
  const grid = $("#grid");
  const heading = (scope, name) => element("th", { scope, title: name }, element("span", {}, name));
  function draw() {
    const shown = columns.page();
    const head = element("tr", {}, element("td", {}), ...shown.map((topic) => heading("col", data.topics[topic])));
    const body = rows.page().map((place) => element("tr", {},
      heading("row", data.places[place]), ...shown.map((topic) => gridCell(cells[place].get(topic), place, topic))));
    grid.replaceChildren(element("thead", {}, head), element("tbody", {}, ...body));
    grid.style.width = `min(100%, ${180 + 70 * shown.length}px)`;
    grid.querySelector("button")?.setAttribute("tabindex", 0);
  }
  const rows = pager($("#cluster-pages"), "Clusters", 12, draw);
  const columns = pager($("#control-pages"), "Controls", 30, draw);
  rows.show(places);
  columns.show(topics);
  draw();

  // The grid is one stop for Tab, and the arrow keys move within it.
  grid.onkeydown = (event) => {
    const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
    if (down === undefined) return;
    event.preventDefault();
    const cell = event.target.parentElement;
    grid.rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + across]?.querySelector("button")?.focus();
  };
  grid.addEventListener("focusin", (event) => {
    grid.querySelector("[tabindex='0']").tabIndex = -1;
    event.target.tabIndex = 0;
  });
}
