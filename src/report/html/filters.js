
// The filters. They live in the address, by name and not by number, so a link also fits next week's report.
// The menus and the list are both drawn from the address, and so cannot disagree.

const MATCHERS = {
  status: (wanted) => ({ status }) => STATUS_KEYS[status] === wanted,
  severity: (wanted) => ({ check }) => (check.severity || "none") === wanted,
  cluster: (wanted) => ({ object }) => data.places[object.place] === wanted,
  control: (wanted) => ({ check }) => check.topics.some((topic) => data.topics[topic] === wanted),
  kind: (wanted) => ({ object }) => object.kind === wanted,
};
const FILTERS = ["search", ...Object.keys(MATCHERS)];

/** Letters that Unicode does not take apart into a base and an accent. */
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };
const folded = new Map();
function fold(text) {
  if (!folded.has(text)) {
    folded.set(text, text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[ßæœøłđı]/g, (letter) => PLAIN[letter]));
  }
  return folded.get(text);
}

/** Whether a finding mentions `word`. Each object, check and text is searched once. */
function mentions(word) {
  const has = (...fields) => fields.some((field) => fold(field).includes(word));
  const hits = new Set([
    ...objects.filter(({ id, name, place }) => has(id, name, data.places[place])),
    ...checks.filter(({ id, name, fun, sls, controls, severity, title }) => has(id, name, fun, sls, controls, severity, title)),
    ...[...STATUSES.keys()].filter((status) => has(STATUS_KEYS[status])),
    ...texts.filter((text) => has(text)),
  ]);
  return ({ object, check, status, mark, expected, found, notes }) =>
    hits.has(object) || hits.has(check) || hits.has(status) || hits.has(mark) || hits.has(expected) || hits.has(found) || hits.has(notes);
}

/** Lists what the menus say. */
function filter(page) {
  const chosen = FILTERS.filter((id) => $(`#${id}`).value.trim());
  const tests = fold($("#search").value).split(/\s+/).filter(Boolean).map(mentions);
  for (const id of chosen) if (id !== "search") tests.push(MATCHERS[id]($(`#${id}`).value));
  const matching = sorted($("#order").value).filter((finding) => tests.every((test) => test(finding)));
  list.show(matching, page);
  const words = chosen.map((id) => `${id} ${id === "search" ? `“${$("#search").value}”` : $(`#${id}`).selectedOptions[0].text}`);
  const total = `${counted(matching.length, "finding")} on ${counted(objectsOf(matching), "object")}`;
  $("#matching").replaceChildren(element("b", {}, total), words.length ? `, out of ${number(findings.length)}, with ${words.join("; ")}` : "");
  for (const id of chosen.filter((id) => $(`#${id}`).selectedOptions?.[0].className === "lacking")) {
    $("#matching").append(element("strong", {}, `. This report has no such ${id}, so choose one from the menu`));
  }
}

/** Puts what the menus say into the address. */
function remember(page = 0, isNewStep = true) {
  const given = FILTERS.map((id) => [id, $(`#${id}`).value]);
  given.push(["order", $("#order").value === data.by ? "" : $("#order").value], ["page", page ? page + 1 : ""]);
  const hash = `#${new URLSearchParams(given.filter(([, value]) => value))}`;
  try {
    if (hash !== (location.hash || "#")) history[isNewStep ? "pushState" : "replaceState"](null, "", hash);
  } catch {
    // A sandboxed preview has no address of its own. The list works without one.
  }
}

function choose(wanted) {
  for (const id of FILTERS) {
    const [field, value] = [$(`#${id}`), wanted[id] ?? ""];
    // A link may name what this report lacks. That lists nothing, where ignoring it would list everything.
    if (field.options && ![...field.options].some((option) => option.value === value)) {
      field.append(element("option", { value, class: "lacking" }, value));
    }
    field.value = value;
  }
}

function recall() {
  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  choose(wanted);
  $("#order").value = Object.hasOwn(ORDERS, wanted.order) ? wanted.order : data.by;
  filter(parseInt(wanted.page ?? 1) - 1);
}

/** Sets the given filters, clears the others and takes the reader to the result. */
function narrow(wanted) {
  choose(wanted);
  filter();
  remember();
  goTo("#findings-title");
}

function goTo(heading) {
  $(heading).focus({ preventScroll: true });
  $(heading).scrollIntoView();
}

function offer(id, values, label = (value) => value) {
  $(`#${id}`).append(element("option", { value: "" }, "All"));
  for (const value of values) $(`#${id}`).append(element("option", { value }, label(value)));
}

offer("status", STATUS_KEYS, (key) => STATUSES[STATUS_KEYS.indexOf(key)]);
offer("severity", new Set(severities.map((severity) => severity || "none")));
offer("cluster", [...data.places].sort(byName));
offer("control", [...data.topics].sort(byName), (name) => titled(data.topics.indexOf(name)));
offer("kind", [...new Set(objects.map(({ kind }) => kind))].sort());

let lastTouched;
$("#filters").onsubmit = (event) => event.preventDefault();
$("#filters").oninput = ({ target }) => {
  filter();
  // Back undoes a whole search, and not one letter of it.
  remember(0, !(target.id === "search" && lastTouched === target && location.hash.includes("search=")));
  lastTouched = target;
};
$("#clear").onclick = () => narrow({});
$("#export").onclick = exportFindings;
$("#print").onclick = () => print();
// Following these as links would take the filters out of the address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    goTo(link.getAttribute("href"));
  };
}
addEventListener("hashchange", recall);
addEventListener("pageshow", recall);

drawSummary();
drawControls();
drawGrid();
drawRegisters();
recall();
if (location.hash.includes("=")) goTo("#findings-title");
