
// The waivers in use and, in a report since some time, each change of status.

const long = (text) => element("div", { class: "long" }, text);

function drawRegister(id, noun, cells) {
  for (const part of document.querySelectorAll(`#${id}-section, a[href="#${id}-title"]`)) part.hidden = !data[id].length;
  const list = pager(`#${id}-pages`, noun, 20, () => fill($(`#${id}`), list.page(), cells));
  list.show(data[id]);
}

function drawRegisters() {
  drawRegister("waivers", "Waivers", ({ controls, objects, reason, owner, ticket, expires }) => [
    cell(controls), cell(long(objects.join(", ")), objects.length > 1 && counted(objects.length, "object")),
    cell(reason), cell(owner), cell(ticket), cell(expires),
  ]);
  const side = (status) => cell(status === null ? "not there" : badge(status));
  drawRegister("changes", "Changes", ({ time, id, name, controls, state, title, severity, from, to, reason }) => [
    cell(clock(time)), cell(name, id), cell(controls || (state ?? "the whole object"), title, severity),
    side(from), side(to), cell(reason),
  ]);
}
