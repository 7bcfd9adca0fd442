"use strict";
// The data, unpacked, and the parts that the page is built from. Text only ever becomes text nodes.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const texts = data.texts;

// Worst first, as the data numbers them.
const STATUSES = ["Drifted", "Unknown", "Waived", "Not checked", "Compliant"];
const SIGNS = ["✕", "?", "◆", "○", "✓"];
const [DRIFTED, UNKNOWN, WAIVED, NOT_CHECKED, COMPLIANT] = STATUSES.keys();
const severities = [...data.severities, ""];

const objects = data.objects.map(([id, name, kind, place, status]) => ({
  id: texts[id], name: texts[name], kind: texts[kind], place, status,
}));
const checks = data.checks.map(([labels, topics, isState]) => {
  const [id, name, fun, sls, controls, severity] = labels.map((index) => texts[index]);
  return { id, name, fun, sls, controls, severity, rank: severities.indexOf(severity), topics, isState };
});
const findings = [];
for (let at = 0, flat = data.findings; at < flat.length; at += 6) {
  findings.push({
    object: objects[flat[at]], check: checks[flat[at + 1]], status: flat[at + 2],
    since: texts[flat[at + 3]], confirmed: texts[flat[at + 4]], detail: texts[flat[at + 5]],
  });
}

const number = new Intl.NumberFormat("en").format;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const clock = (time) => time.replace("T", " ").replace("Z", "");
const signed = (status) => `${SIGNS[status]} ${STATUSES[status]}`;
const noCounts = () => STATUSES.map(() => 0);
const sum = (counts) => counts.reduce((a, b) => a + b, 0);
const inWords = (counts) =>
  counts.flatMap((count, status) => (count ? `${number(count)} ${STATUSES[status].toLowerCase()}` : [])).join(", ");

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Previous and Next in `nav`. `show(items)` goes to the first page; `draw` is called after each turn. */
function pager(nav, noun, size, draw) {
  let items = [], first = 0;
  const label = element("span", { role: "status" });
  const valid = (start) => start >= 0 && start < items.length;
  const buttons = [["Previous", -size], ["Next", size]].map(([text, step]) => {
    const button = element("button", { type: "button" }, text);
    button.onclick = () => {
      if (!valid(first + step)) return;
      first += step;
      update();
      draw();
    };
    return { button, step };
  });
  function update() {
    const range = `${number(first + 1)}–${number(Math.min(first + size, items.length))}`;
    label.textContent = items.length ? `${noun} ${range} of ${number(items.length)}` : `No ${noun.toLowerCase()}`;
    for (const { button, step } of buttons) {
      // Not `disabled`, which would take the focus away at the last page.
      button.setAttribute("aria-disabled", !valid(first + step));
      button.hidden = items.length <= size;
    }
  }
  nav.append(...buttons.map(({ button }) => button), label);
  return {
    page: () => items.slice(first, first + size),
    show(all) {
      [items, first] = [all, 0];
      update();
    },
  };
}
