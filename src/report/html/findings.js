
// The list of findings. Only one page of it is ever in the document.

const FILTERS = ["search", "status", "severity", "cluster", "control", "kind"];
const kinds = [...new Set(objects.map(({ kind }) => kind))].sort();
const list = pager($("#finding-pages"), "Findings", 50, () => {
  drawFindings();
  $("#filters").scrollIntoView({ block: "nearest" });
});

/** Gives each item its `position` by name, so that sorting findings compares only numbers. */
function position(items, name) {
  [...items].sort((a, b) => byName(name(a), name(b))).forEach((item, at) => (item.position = at));
}
position(objects, ({ id }) => id);
position(checks, ({ controls, id }) => controls || `state: ${id}`);
const places = data.places.map((name) => ({ name }));
position(places, ({ name }) => name);

const byObject = (a, b) => a.object.position - b.object.position || a.check.rank - b.check.rank;
const ORDERS = {
  object: byObject,
  cluster: (a, b) => places[a.object.place].position - places[b.object.place].position,
  control: (a, b) => a.check.position - b.check.position,
  severity: (a, b) => a.check.rank - b.check.rank,
  since: (a, b) => (a.since < b.since) - (a.since > b.since),
};
let sorted = [];

function sort() {
  const order = ORDERS[$("#order").value];
  sorted = [...findings].sort((a, b) => a.status - b.status || order(a, b) || byObject(a, b));
}

/** Whether a finding mentions `word`. Each object, check and detail is searched once. */
function mentions(word) {
  const has = (...fields) => fields.some((field) => field.toLowerCase().includes(word));
  const hits = new Set([
    ...objects.filter(({ id, name, place }) => has(id, name, data.places[place])),
    ...checks.filter(({ id, name, fun, sls, controls, severity }) => has(id, name, fun, sls, controls, severity)),
    ...texts.filter((text) => has(text)),
  ]);
  return ({ object, check, detail }) => hits.has(object) || hits.has(check) || hits.has(detail);
}

function filter() {
  const matchers = {
    status: (wanted) => ({ status }) => status === wanted,
    severity: (wanted) => ({ check }) => check.rank === wanted,
    cluster: (wanted) => ({ object }) => object.place === wanted,
    control: (wanted) => ({ check }) => check.topics.includes(wanted),
    kind: (wanted) => ({ object }) => object.kind === kinds[wanted],
  };
  const tests = $("#search").value.toLowerCase().split(/\s+/).filter(Boolean).map(mentions);
  for (const [id, matcher] of Object.entries(matchers)) {
    if ($(`#${id}`).value) tests.push(matcher(Number($(`#${id}`).value)));
  }
  list.show(sorted.filter((finding) => tests.every((test) => test(finding))));
  drawFindings();
}

function drawFindings() {
  const cell = (text, ...notes) =>
    element("td", {}, text, ...notes.filter((note) => note && note !== text).map((note) => element("small", {}, note)));
  const time = (text, otherwise) => cell(text ? text.slice(0, 10) : otherwise, text.slice(11, 19));
  $("#findings tbody").replaceChildren(...list.page().map(({ object, check, status, since, confirmed, detail }) => {
    const state = check.isState ? cell(check.id, check.name) : cell("", "the whole object");
    state.title = [check.fun, check.sls].filter(Boolean).join(" in ");
    return element("tr", {},
      cell(element("span", { class: `badge s${status}` }, signed(status))),
      cell(object.id, object.name, data.places[object.place]),
      cell(check.controls, check.severity), state, cell(detail), time(since, ""), time(confirmed, "never"));
  }));
}

/** Sets the given filters, clears the others and takes the reader to the result. */
function narrow(wanted) {
  for (const id of FILTERS) $(`#${id}`).value = wanted[id] ?? "";
  filter();
  $("#search").focus({ preventScroll: true });
  $("#findings-title").scrollIntoView();
}

function offer(id, names, alphabetical) {
  const entries = [...names.entries()];
  if (alphabetical) entries.sort(([, a], [, b]) => byName(a, b));
  for (const [value, name] of [["", "All"], ...entries]) $(`#${id}`).append(element("option", { value }, name));
}

offer("status", STATUSES);
offer("severity", severities.map((severity) => severity || "none"));
offer("cluster", data.places, true);
offer("control", data.topics, true);
offer("kind", kinds);
$("#order").value = data.by;
$("#filters").onsubmit = (event) => event.preventDefault();
$("#filters").oninput = (event) => {
  if (event.target.id === "order") sort();
  filter();
};
$("#clear").onclick = () => narrow({});

drawSummary();
drawGrid();
sort();
filter();
