"use strict";
// The data, unpacked, and the parts that the page is built from. Text only ever becomes text nodes.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const texts = data.texts;

// Worst first, as the data numbers them.
const STATUSES = ["Drifted", "Unknown", "Waived", "Not checked", "Compliant", "Not applicable"];
const SIGNS = ["✕", "?", "◆", "○", "✓", "–"];
const [DRIFTED, UNKNOWN, WAIVED, NOT_CHECKED, COMPLIANT] = STATUSES.keys();
const STATUS_KEYS = STATUSES.map((status) => status.toLowerCase().replace(" ", "_"));
const severities = [...data.severities, ""];

const objects = data.objects.map(([id, name, kind, place, status]) => ({
  id: texts[id], name: texts[name], kind: texts[kind], place, status,
}));
const checks = data.checks.map(([labels, topics, isState]) => {
  const [id, name, fun, sls, controls, severity, title] = labels.map((index) => texts[index]);
  return { id, name, fun, sls, controls, severity, title, rank: severities.indexOf(severity), topics, isState };
});
const findings = [];
for (let at = 0, flat = data.findings; at < flat.length; at += 9) {
  const [since, confirmed, mark, expected, found, notes] = flat.slice(at + 3, at + 9).map((index) => texts[index]);
  findings.push({
    object: objects[flat[at]], check: checks[flat[at + 1]], status: flat[at + 2],
    since, confirmed, mark, expected, found, notes,
  });
}

const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const clock = (time) => time.replace("T", " ").replace("Z", "");
const signed = (status) => `${SIGNS[status]} ${STATUSES[status]}`;
const noCounts = () => STATUSES.map(() => 0);
const sum = (counts) => counts.reduce((a, b) => a + b, 0);
const inWords = (counts) =>
  counts.flatMap((count, status) => (count ? `${number(count)} ${STATUSES[status].toLowerCase()}` : [])).join(", ");
const objectsOf = (some) => new Set(some.map(({ object }) => object)).size;
const titled = (topic) => [data.topics[topic], data.titles[topic]].filter(Boolean).join(": ");

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const badge = (status) => element("span", { class: `badge s${status}` }, signed(status));

/** A cell with small print below it. A note that repeats what is above it is left out. */
function cell(main, ...notes) {
  const own = [...new Set(notes)].filter((note) => note && note !== main);
  return element("td", {}, main, ...own.map((note) => element("small", {}, note)));
}

/** Gives a table a row for each item. Each cell knows its heading, for screens too narrow for columns. */
function fill(table, items, cells) {
  const headings = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  const body = element("tbody", {});
  for (const item of items) {
    const row = body.appendChild(element("tr", {}, ...cells(item)));
    headings.forEach((heading, at) => (row.cells[at].dataset.heading = heading));
  }
  table.tBodies[0].replaceWith(body);
}

// Paper has no Next button, so every list is whole while the page is printed.
let printing = false;
const redraws = new Set();
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    printing = event === "beforeprint";
    for (const draw of redraws) draw();
  });
}

/** Previous and Next in each of `navs`. `show` takes the items and a page; `turned` follows a click. */
function pager(navs, noun, size, draw, turned) {
  let items = [], page = 0;
  const valid = (other) => other >= 0 && other * size < items.length;
  const parts = [...document.querySelectorAll(navs)].map((nav, at) => {
    const buttons = [["Previous", -1], ["Next", 1]].map(([text, step]) => {
      const button = element("button", { type: "button" }, text);
      button.onclick = () => {
        if (!valid(page + step)) return;
        show(items, page + step);
        turned?.(page, nav);
      };
      return { button, step };
    });
    const label = element("span", at ? {} : { role: "status" });
    nav.append(label, ...buttons.map(({ button }) => button));
    return { label, buttons };
  });
  function show(all, wanted = 0) {
    items = all;
    page = valid(wanted) ? wanted : 0;
    const range = `${number(page * size + 1)}–${number(Math.min((page + 1) * size, items.length))}`;
    for (const { label, buttons } of parts) {
      label.textContent = items.length ? `${noun} ${range} of ${number(items.length)}` : `No ${noun.toLowerCase()}`;
      for (const { button, step } of buttons) {
        // Not `disabled`, which would take the focus away at the last page.
        button.setAttribute("aria-disabled", !valid(page + step));
        button.hidden = items.length <= size;
      }
    }
    draw();
  }
  redraws.add(draw);
  return { show, all: () => items, page: () => (printing ? items : items.slice(page * size, (page + 1) * size)) };
}
