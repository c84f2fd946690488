// The heading, the tables, and the page as a whole.

function outcomes(row) {
  return el(
    "span.counts",
    ["allowed", "denied", "failed"].map(
      (name) => row[name] > 0 && el(`span.${name}`, `${number(row[name])} ${name}`),
    ),
  );
}

function tableSection(name, empty, records) {
  const example = (row) =>
    button("event", [el("code", row.name), outcomes(row)], () => records.revealSeq(row.first_seq));
  function entry(row, index) {
    const summary = [el("code.name", row.name), el("span.aside", row.note), outcomes(row)];
    if (!row.examples) return el("div.row.leaf", summary);
    const body = () =>
      el("div.branch", paged(row.examples, example, 5), omission(row.examples_omitted, "record"));
    return disclosure("row", summary, body, name === "denials" && index < 5);
  }
  if (!report[name].length) return nothing(empty);
  return [el("div.card", paged(report[name], entry, 15)), omission(report[`${name}_omitted`], "record")];
}

function heading() {
  const signed = report.verified && Number(report.checkpoint.split("\n")[1]);
  const facts = [
    ["Workspace", report.workspace],
    ["Started", `${report.timeline.start.slice(0, 19).replace("T", " ")} UTC`],
    ["Took", duration(report.timeline.duration_us)],
    ["Exit status", report.status],
    ["Engine", report.engine && `${report.engine} on Linux ${report.kernel}`],
    ["Policy", report.policy],
  ].filter(([, value]) => value);
  const verdict = report.verified
    ? disclosure(
        "verdict.good",
        [
          el("b", "Verified"),
          `when this page was written: ${number(report.records)} of the log's ` +
            `${plural(signed, "signed record")}`,
        ],
        () => el("pre", report.checkpoint),
      )
    : el("div.verdict.bad", el("b", "Not verified"), " The log is damaged or was altered.");
  return el(
    "header",
    el("p.aside", "remit run ", el("code", report.run)),
    el("h1", el("code", report.command ?? "(no command was recorded)")),
    verdict,
    (report.caveats ?? "").split("\n").map((line) => line && el("p.note", line)),
    el("dl", facts.map(([label, value]) => el("div", el("dt", label), el("dd", el("code", value))))),
  );
}

function render() {
  const records = recordList();
  const table = (name, empty) => tableSection(name, empty, records);
  const total = (rows) => rows.reduce((sum, row) => sum + row.allowed + row.denied, 0);
  const changed = report.changes.length + report.changes_omitted;
  const sections = [
    ["flagged", "May run later", report.flagged, flaggedSection()],
    ["changes", "Net changes", changed, changesSection()],
    ["timeline", "Timeline", report.records, timelineSection(records)],
    ["denials", "Denials", report.denied, table("denials", "Nothing was denied.")],
    ["hosts", "Hosts", report.hosts.length, table("hosts", "No host was asked for.")],
    ["tools", "Tool calls", total(report.tools), table("tools", "No tool was called.")],
    ["programs", "Programs", report.programs.length, table("programs", "None was recorded.")],
  ];
  const titles = {
    flagged: "Written files that a host tool may run later",
    denials: "Denials by rule",
  };
  const link = ([id, label, count]) =>
    Object.assign(el(count ? `a.has-${id}` : "a", el("b", number(count)), label), {
      href: `#${id}`,
    });
  const section = ([id, label, , body]) =>
    Object.assign(el("section", el("h2", titles[id] ?? label), body), { id });
  document.body.append(heading(), el("nav", sections.map(link)), el("main", sections.map(section)));
}

render();
