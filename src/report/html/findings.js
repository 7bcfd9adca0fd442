
// The list of findings. On a screen, only one page of it is ever in the document.

const list = pager(".finding-pages", "Findings", 50, drawFindings, (page, nav) => {
  remember(page);
  if (nav.classList.contains("below")) $("#findings-title").scrollIntoView();
});

/** Gives each item its `position` by name, so that sorting findings compares only numbers. */
function position(items, name) {
  [...items].sort((a, b) => byName(name(a), name(b))).forEach((item, at) => (item.position = at));
}
position(objects, ({ name, id }) => `${name} ${id}`);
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

/** The findings in an order, the worst status first. */
function sorted(order) {
  const compare = ORDERS[order];
  return (compare.sorted ??= [...findings].sort((a, b) => a.status - b.status || compare(a, b) || byObject(a, b)));
}

function drawFindings() {
  const minute = (time) => clock(time).slice(0, 16);
  const optional = (text) => cell(text && long(text));
  fill($("#findings"), list.page(), ({ object, check, status, since, confirmed, mark, expected, found, notes }) => {
    const main = check.controls || (check.isState ? check.id : "the whole object");
    const control = cell(main, check.title, [...new Set([check.id, check.name])].filter((text) => text !== main && text !== check.title).join(" · "));
    control.title = [check.fun, check.sls].filter(Boolean).join(" in ");
    return [
      cell(badge(status), check.severity, mark),
      cell(object.name, data.places[object.place], object.id),
      control, optional(expected), optional(found), optional(notes),
      cell(minute(since), confirmed ? `read ${minute(confirmed)}` : check.isState && status <= UNKNOWN && "never read"),
    ];
  });
}

const EXPORTED = {
  status: ({ status }) => STATUS_KEYS[status],
  severity: ({ check }) => check.severity,
  name: ({ object }) => object.name,
  id: ({ object }) => object.id,
  kind: ({ object }) => object.kind,
  cluster: ({ object }) => data.places[object.place],
  control: ({ check }) => check.controls,
  title: ({ check }) => check.title,
  state_id: ({ check }) => check.id,
  state_name: ({ check }) => check.name,
  expected: ({ expected }) => expected,
  found: ({ found }) => found,
  notes: ({ notes }) => notes,
  since: ({ since }) => since,
  confirmed: ({ confirmed }) => confirmed,
};

/** An apostrophe goes before whatever a spreadsheet would run. A negative number stays a number. */
function quoted(text) {
  const isFormula = /^\s*[-=+@＝＋－＠]/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll("\n", "; ").replaceAll('"', '""')}"`;
}

function exportFindings() {
  const line = (cells) => `${cells.map(quoted).join(",")}\r\n`;
  const rows = list.all().map((finding) => line(Object.values(EXPORTED).map((read) => read(finding))));
  // As in the command's own CSV, a file that lacks a whole vCenter must not pass for a clean one.
  const problems = data.problems.map((notes) => line(Object.keys(EXPORTED).map((key) => ({ status: "unknown", notes })[key] ?? "")));
  // Without the first character, Excel takes the file for a local code page.
  const file = new Blob(["\ufeff", line(Object.keys(EXPORTED)), ...rows, ...problems], { type: "text/csv" });
  const name = `findings-${(data.asOf || data.generated).slice(0, 10)}.csv`;
  element("a", { href: URL.createObjectURL(file), download: name }).click();
}
