"use strict";
// Text from the run only ever becomes a text node. The page's policy forbids parsing any markup.

const readData = (id) => JSON.parse(document.getElementById(id).textContent);
const report = readData("report-data");

const PAGE_SIZE = 100;

// SPEC is "tag.class.class". Children may be nested in arrays; false, "" and null are left out.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const numberFormat = new Intl.NumberFormat("en");
const number = (value) => numberFormat.format(value);
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function bytes(size) {
  if (size < 1024) return plural(size, "byte");
  const power = Math.min(Math.floor(Math.log2(size) / 10), 4);
  return `${(size / 1024 ** power).toFixed(1)} ${" KMGT"[power]}iB`;
}

function duration(microseconds) {
  const seconds = microseconds / 1e6;
  if (seconds < 60) return `${seconds.toFixed(3)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function button(spec, label, action) {
  const node = el(`button.${spec}`, label);
  node.addEventListener("click", action);
  return node;
}

function searchBox(label, action) {
  const input = Object.assign(el("input"), { type: "search", placeholder: label, ariaLabel: label });
  input.addEventListener("input", () => action(input.value.toLowerCase()));
  return input;
}

// Buttons of which one at most is pressed. ACTION gets its key, or null.
function chips(choices, action) {
  const nodes = choices.map(([key, ...label]) =>
    button("chip", label, (event) => {
      const pressed = event.currentTarget.ariaPressed !== "true";
      for (const node of nodes) node.ariaPressed = pressed && node === event.currentTarget;
      action(pressed ? key : null);
    }),
  );
  return nodes;
}

// What is inside is built when it is first opened, so a large run costs only what is looked at.
function disclosure(spec, summary, build, open = false) {
  const node = el(`details.${spec}`, el("summary", summary));
  const fill = () => node.childElementCount === 1 && node.append(build());
  node.addEventListener("toggle", fill);
  node.open = open;
  if (open) fill();
  return node;
}

function paged(items, render, first = PAGE_SIZE) {
  const list = el("div.list");
  let shown = 0;
  const more = button("more", "", () => show(PAGE_SIZE));
  function show(count) {
    more.before(...items.slice(shown, (shown += count)).map(render));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  }
  list.append(more);
  show(first);
  return list;
}

const omission = (count, noun) =>
  count > 0 && el("p.note", `Left out for lack of room: ${plural(count, noun)}.`);
const nothing = (text) => el("p.empty", text);
