"use strict";

const trace = JSON.parse(document.getElementById("trace").textContent);
// Entry 0 holds the whole graph at both ends of the trace; entry N is step N.
const entries = [trace.overview, ...trace.steps];
const rules = new Map(trace.rules.map(([name, doc, formula]) => [name, { doc, formula }]));
const panes = [...document.querySelectorAll(".pane")];
const links = [];
let current = 0;

const CELL_WIDTH = 8;
const CELL_HEIGHT = 15;
const MARGIN = 2;
const BEND = CELL_HEIGHT / 2;
const SHORTEST_FOLDED_RUN = 4;
const SMALLEST_SCALE = 0.7;

const centre = (x) => (x + MARGIN + 0.5) * CELL_WIDTH;
const rowTop = (y) => (y + MARGIN) * CELL_HEIGHT;
const tint = (role) => ({ style: `color: var(--${role})` });
const isBad = (entry) => entry.verdict[2] === "wrong";

// Strings among the children become text nodes, so a name is never read as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const tag = (name, attributes, ...children) =>
  fill(document.createElement(name), attributes, children);
const shape = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

function drawTrack([role, y, source, targets]) {
  const [from, middle, end] = [centre(source), rowTop(y + 0.5), rowTop(y + 1)];
  const branches = targets.map(centre).map((to) => {
    const bend = Math.sign(to - from) * Math.min(BEND, Math.abs(to - from) / 2);
    const out = `M${from} ${rowTop(y)}Q${from} ${middle} ${from + bend} ${middle}`;
    return `${out}H${to - bend}Q${to} ${middle} ${to} ${end}`;
  });
  return shape("path", { d: branches.join(""), ...tint(role) });
}

// The halo breaks any track that the stroke crosses.
function drawDrop([role, x, top, end]) {
  const d = `M${centre(x)} ${rowTop(top)}V${rowTop(end)}`;
  const halo = `M${centre(x)} ${rowTop(top) + 1}V${rowTop(end) - 1}`;
  return [shape("path", { d: halo, class: "halo" }), shape("path", { d, ...tint(role) })];
}

function drawPort([x, role, rewired], border, outside) {
  const [cx, cy] = [centre(x), rowTop(border)];
  if (!role) return shape("circle", { cx, cy, r: 3 });
  const d = `M${cx} ${rowTop(outside)}V${cy}` + (rewired ? `M${cx} ${cy}l-4 -7h8z` : "");
  return shape("path", { d, class: rewired ? "arrow" : "", ...tint(role) });
}

function drawBox([x, y, width, kind, role, title, args, note, inlets, outlets]) {
  const frame = { x: centre(x), y: rowTop(y + 0.5), width: (width - 1) * CELL_WIDTH };
  const label = { x: centre(x + (width - 1) / 2), y: rowTop(y + 1.5), "text-anchor": "middle" };
  const noteAt = { x: centre(outlets.at(-1)?.[0] + 1.2 || x), y: rowTop(y + 3.4) };
  return shape(
    "g",
    { class: `${kind} ${role}`, ...tint(role) },
    shape("rect", { ...frame, height: 2 * CELL_HEIGHT }),
    shape("text", label, shape("tspan", { class: "title" }, title),
      shape("tspan", { class: "arguments" }, args)),
    shape("text", { ...noteAt, class: "note" }, note),
    inlets.map((port) => drawPort(port, y + 0.5, y)),
    outlets.map((port) => drawPort(port, y + 2.5, y + 3)),
  );
}

function drawPicture(pane, [columns, rows, [focusX, focusY], boxes, drops, tracks]) {
  const [width, height] = [(columns + 2 * MARGIN) * CELL_WIDTH, rowTop(rows + MARGIN)];
  const fit = Math.min(1, pane.offsetWidth / width, pane.offsetHeight / height);
  const scale = Math.max(SMALLEST_SCALE, fit);
  const size = { width: Math.floor(width * scale), height: Math.floor(height * scale) };
  pane.replaceChildren(shape("svg", { ...size, viewBox: `0 0 ${width} ${height}` },
    tracks.map(drawTrack), drops.flatMap(drawDrop), boxes.map(drawBox)));
  return [centre(focusX) * scale - pane.clientWidth / 2, rowTop(focusY) * scale - pane.clientHeight / 2];
}

function row(number, name, [glyph, word, role]) {
  return [
    tag("span", { class: "number" }, number),
    tag("span", { class: "name" }, name),
    tag("span", { title: word, ...tint(role) }, glyph),
  ];
}

function link(index) {
  const { rule, verdict } = entries[index];
  const cells = index ? row(String(index), rule, verdict) : row("", "whole graph", verdict);
  return (links[index] = tag("a", { href: `#${index}` }, cells));
}

// The first step, forwards or backwards from `index`, that belongs to another rule.
function otherRule(index, direction) {
  let other = index;
  while (entries[other] && entries[other].rule === entries[index].rule) other += direction;
  return other;
}

function listSteps() {
  const items = [];
  for (let start = 0, end; start < entries.length; start = end) {
    end = otherRule(start, 1);
    const run = entries.slice(start, end);
    const rows = run.map((_, offset) => link(start + offset));
    const worst = run.map((entry) => entry.verdict).reduce((a, b) => (b[3] > a[3] ? b : a));
    const summary = tag("summary", {}, row("", `${run[0].rule} ×${run.length}`, worst));
    items.push(...(run.length < SHORTEST_FOLDED_RUN ? rows : [tag("details", {}, summary, rows)]));
  }
  fill(document.getElementById("steps"), {}, items);
}

function describe(entry) {
  const [glyph, word, role, , remark] = entry.verdict;
  const [from, to] = current ? [entries[current - 1], entry] : [entry, entries.at(-1)];
  const texts = {
    position: current ? `step ${current} of ${trace.steps.length}` : `all ${trace.steps.length} steps`,
    rule: entry.rule ?? "",
    verdict: `${current ? "" : "outputs: "}${glyph} ${word}`,
    size: `${from.nodes} → ${to.nodes} nodes`,
  };
  for (const [id, text] of Object.entries(texts)) document.getElementById(id).textContent = text;
  fill(document.getElementById("verdict"), tint(role), []);

  const { doc, formula } = rules.get(entry.rule) ?? {};
  const { title, removed, added } = entry;
  const notes = current ? "" : trace.notes.join(" ");
  const facts = { check: remark, step: title, rule: doc, formula, removed, added, notes };
  document.getElementById("details").replaceChildren(...Object.entries(facts)
    .filter(([, text]) => text)
    .flatMap(([name, text]) => [tag("dt", {}, name), tag("dd", {}, text)]));
}

function show(index) {
  links[current].removeAttribute("aria-current");
  current = Math.max(0, Math.min(entries.length - 1, index));
  const entry = entries[current];
  describe(entry);
  const spots = panes.map((pane, side) => drawPicture(pane, trace.pictures[entry.panes[side]]));
  panes.forEach((pane, side) => pane.scrollTo(...spots[current ? 0 : side]));
  links[current].setAttribute("aria-current", "step");
  links[current].closest("details")?.setAttribute("open", "");
  links[current].scrollIntoView({ block: "nearest" });
}

function go(index) {
  show(index);
  location.replace(`#${current}`);
}

function firstBad() {
  const index = trace.steps.findIndex(isBad);
  return index < 0 ? current : index + 1;
}

const ACTIONS = [
  { keys: ["n", "ArrowRight"], label: "next", target: () => current + 1 },
  { keys: ["p", "ArrowLeft"], label: "back", target: () => current - 1 },
  { keys: ["]"], label: "next rule", target: () => otherRule(current, 1) },
  { keys: ["["], label: "previous rule", target: () => otherRule(current, -1) },
  { keys: ["b"], label: "first bad", target: firstBad },
  { keys: ["g", "Home"], label: "whole graph", target: () => 0 },
  { keys: ["End"], label: "last", target: () => entries.length },
];

for (const { keys, label, target } of ACTIONS) {
  const button = tag("button", {}, tag("kbd", {}, keys[0]), label);
  button.addEventListener("click", () => go(target()));
  document.getElementById("keys").append(button);
}

addEventListener("keydown", (event) => {
  const action = ACTIONS.find(({ keys }) => keys.includes(event.key));
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  go(action.target());
});

// Survivors have the same place in both panes of a step, so the panes scroll as one.
panes.forEach((pane, side) => pane.addEventListener("scroll", () => {
  if (current) panes[1 - side].scrollTo(pane.scrollLeft, pane.scrollTop);
}));

const inAddress = () => Number.parseInt(location.hash.slice(1), 10) || 0;
addEventListener("hashchange", () => inAddress() !== current && show(inAddress()));
addEventListener("resize", () => show(current));

listSteps();
show(location.hash ? inAddress() : firstBad());
