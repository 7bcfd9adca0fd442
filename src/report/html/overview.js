
// The verdict, the tiles and the chart. They always show the whole report, whatever the filters.

function drawVerdict(counts) {
  const generated = `Generated ${clock(data.generated)} UTC by Halosphere`;
  const limits = [
    data.asOf && `As of ${clock(data.asOf)} UTC`,
    data.since && `Only what has changed since ${clock(data.since)} UTC`,
    data.filters.length && `Only ${data.filters.join("; ")}`,
  ];
  $("#moment").append(...limits.filter(Boolean).flatMap((limit) => [element("b", {}, limit), " · "]), generated);
  for (const id of ["problems", "pauses"]) {
    $(`#${id}`).hidden = !data[id].length;
    $(`#${id} ul`).append(...data[id].map((text) => element("li", {}, text)));
  }

  const failing = objectsOf(findings.filter(({ status }) => status <= UNKNOWN));
  const share = `${number(failing)} of ${counted(objects.length, "object")} ${failing === 1 ? "needs" : "need"} attention`;
  const judged = findings.some(({ check, status }) => check.isState && status !== NOT_CHECKED);
  const isPart = data.since || data.filters.length;
  let [status, text] = [NOT_CHECKED, isPart ? "Nothing here was checked" : "Nothing was checked"];
  if (isPart && !findings.length) text = "No findings in this part of the report";
  if (judged) [status, text] = [COMPLIANT, `Nothing ${isPart ? "here " : ""}is drifted or unknown`];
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

const barAndWords = (counts) => element("div", {}, bar(counts), element("small", { "aria-hidden": true }, inWords(counts)));

function drawSummary() {
  const counts = noCounts();
  for (const { status } of objects) counts[status]++;
  drawVerdict(counts);
  $("#object-bar").append(barAndWords(counts));

  // A tile counts exactly the findings that it opens.
  STATUSES.forEach((_, status) => {
    const own = findings.filter((finding) => finding.status === status);
    const tile = element("button", { class: `s${status}`, type: "button" },
      element("b", {}, number(own.length)), signed(status),
      element("small", {}, `on ${counted(objectsOf(own), "object")}`), element("span", { class: `part s${status}` }));
    tile.onclick = () => narrow({ status: STATUS_KEYS[status] });
    $("#tiles").append(tile);
  });

  const bySeverity = severities.map(noCounts);
  for (const { check, status } of findings) bySeverity[check.rank][status]++;
  bySeverity.forEach((own, rank) => {
    if (sum(own)) $("#chart").append(element("span", {}, severities[rank] || "no severity"), barAndWords(own));
  });
}
