// The chart of activity, the milestones, and the list of records, of which only a screenful exists.

const [SEQ, TIME, LANE, PID, OP, EXE, FOLDER, NAME, REMARK, COLUMNS] = Array(10).keys();
const ROW_HEIGHT = 26;
const VISIBLE_ROWS = 16;
const lanes = Object.keys(report.timeline.lanes);
const bucketCount = report.timeline.lanes.files.length;
const bucketWidth = (report.timeline.duration_us + 1) / bucketCount;

function chart(select) {
  const view = el("div.card.chart");
  lanes.forEach((lane, laneIndex) => {
    const counts = report.timeline.lanes[lane];
    const most = Math.max(...counts);
    if (!most || lane === "other") return;
    const bars = counts.map((count, bucket) => {
      if (!count) return el("span");
      const bar = el(`span.bar.${lane}`);
      bar.style.height = `${Math.max(10, 100 * Math.sqrt(count / most))}%`;
      const cell = button("cell", bar, () => select(laneIndex, bucket * bucketWidth));
      cell.title = cell.ariaLabel = `${lane}: ${number(count)} at ${duration(bucket * bucketWidth)}`;
      return cell;
    });
    const total = counts.reduce((sum, count) => sum + count);
    view.append(el("span", lane), el("div.bars", bars), el("span.total", number(total)));
  });
  const ticks = [0, 0.5, 1].map((part) => el("span", duration(part * report.timeline.duration_us)));
  view.append(el("span"), el("div.axis", ticks));
  return view;
}

function recordList() {
  const { words, rows, omitted, offset_us: offset } = readData("record-data");
  const inside = `${report.workspace}/`;
  const shorten = (path) => (path.startsWith(inside) ? path.slice(inside.length) : path);
  const pathAt = (at) => words[rows[at + FOLDER]] + words[rows[at + NAME]];
  const screen = el("div.screen");
  const spacer = el("div.spacer", screen);
  const viewport = Object.assign(el("div.viewport", spacer), { tabIndex: 0, ariaLabel: "Records" });
  const tally = el("span.aside");
  const chosen = el("div.chosen");
  let matches = [];
  let marked = -1;
  let lowered;

  function describe(at) {
    const process = `${words[rows[at + EXE]]} ${rows[at + PID] ? `[${rows[at + PID]}]` : ""}`;
    const parts = [`${words[rows[at + OP]]} ${pathAt(at)}`, words[rows[at + REMARK]], process];
    chosen.replaceChildren(...parts.filter((part) => part.trim()).map((part) => el("code", part)));
    marked = at;
    draw();
  }

  function row(at) {
    const lane = lanes[rows[at + LANE]];
    const node = el(
      `div.record${at === marked ? ".marked" : ""}`,
      el("span.at", String(rows[at + SEQ])),
      el("span.at", duration(rows[at + TIME] + offset)),
      el(`span.op.${lane}`, (lane === "denials" ? "deny " : "") + words[rows[at + OP]]),
      el("code.aside", words[rows[at + EXE]].split("/").pop()),
      el("code", shorten(pathAt(at)), " ", el("span.aside", words[rows[at + REMARK]])),
    );
    node.addEventListener("click", () => describe(at));
    return node;
  }

  function draw() {
    const first = Math.floor(viewport.scrollTop / ROW_HEIGHT);
    screen.style.transform = `translateY(${first * ROW_HEIGHT}px)`;
    screen.replaceChildren(...matches.slice(first, first + VISIBLE_ROWS + 2).map(row));
  }

  function filter(text, lane) {
    if (text) lowered ??= words.map((word) => word.toLowerCase());
    const hits = text && lowered.map((word) => word.includes(text));
    const spansPath = text.includes("/");
    const hasText = (at) =>
      [OP, EXE, FOLDER, NAME, REMARK].some((column) => hits[rows[at + column]]) ||
      (spansPath && (lowered[rows[at + FOLDER]] + lowered[rows[at + NAME]]).includes(text));
    matches = [];
    for (let at = 0; at < rows.length; at += COLUMNS)
      if ((lane === null || rows[at + LANE] === lane) && (!text || hasText(at))) matches.push(at);
    tally.textContent = plural(matches.length, "record");
    spacer.style.height = `${matches.length * ROW_HEIGHT}px`;
    viewport.style.maxHeight = `${VISIBLE_ROWS * ROW_HEIGHT}px`;
    viewport.scrollTop = 0;
    draw();
  }

  let text = "";
  let lane = null;
  const search = searchBox("Filter records", (value) => filter((text = value), lane));
  const choices = lanes.flatMap((name, index) =>
    report.timeline.lanes[name].some(Boolean) ? [[index, el(`span.dot.${name}`), name]] : [],
  );
  const laneChips = chips(choices, (value) => filter(text, (lane = value)));

  // Shows the first record that WANTED accepts, among all of the others.
  function reveal(wanted) {
    for (const chip of laneChips) chip.ariaPressed = false;
    filter((search.value = text = ""), (lane = null));
    const index = matches.findIndex(wanted);
    if (index < 0) return;
    viewport.scrollTop = (index - 3) * ROW_HEIGHT;
    describe(matches[index]);
    chosen.scrollIntoView({ block: "nearest" });
  }

  viewport.addEventListener("scroll", draw);
  filter(text, lane);
  return {
    view: [
      el("div.tools", search, laneChips, tally),
      el("div.card", viewport, chosen),
      omission(omitted, "record"),
    ],
    revealSeq: (seq) => reveal((at) => rows[at + SEQ] === seq),
    revealTime: (laneIndex, time) =>
      reveal((at) => rows[at + LANE] === laneIndex && rows[at + TIME] + offset >= time - 2),
  };
}

function timelineSection(records) {
  const milestone = (event) =>
    button(
      "event",
      [el("span.at", duration(event.after_us)), el(`span.dot.${event.lane}`), el("code", event.text)],
      () => records.revealSeq(event.seq),
    );
  return [
    chart(records.revealTime),
    el("div.card", paged(report.timeline.events, milestone, 12)),
    omission(report.timeline.events_omitted, "event"),
    records.view,
  ];
}
