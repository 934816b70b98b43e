// Ties the panes together: which stage is shown, what is lit, and the keys.

const HINT =
  "Click a source line to light up what came from it, at every level. IR, boxes, kernels and C lead back.";

const panes = {
  source: new Listing($("#source"), "ir", "Source", light),
  ir: new Listing($("#ir"), "ir", "IR", light),
  graph: new Picture($("#graph"), light),
  c: new Listing($("#c"), "c", "C", light),
};
const sourceListing = data.source ?? stages[0].listing;
let stage;
let activePane = panes.ir;

function showStage(position) {
  stage = stages[position];
  const { name, diff, before, listing } = stage;
  const isDiff = $("#changes").checked && diff.hunks.length > 0;
  const removed = sum(diff.hunks.map(([start, stop]) => stop - start));
  const added = sum(diff.hunks.map(([, , start, stop]) => stop - start));
  const counts = diff.hunks.length
    ? [change(added), " ", change(-removed), " lines"]
    : [position ? "no change" : ""];
  const when = position ? `after ${name}` : "as read";
  $("#ir h2").textContent = `IR ${when}`;
  $("#ir .detail").replaceChildren(...counts);
  $("#graph .detail").textContent = when;
  $("#about").textContent = stage.about;
  $("#op-changes").replaceChildren(...opChanges(stage));
  $("#op-changes").title = $("#op-changes").textContent;
  $("#error").textContent = stage.error ?? "";
  for (const each of stages) each.row.ariaCurrent = each === stage;
  panes.ir.show(isDiff ? diffRows(before.listing, listing, diff) : plainRows(listing));
  panes.graph.show(data.graphs[stage.graph]);
  history.replaceState(null, "", `#${position}`); // A reload then comes back to this pass.
}

function stepStage(step) {
  const here = stages.indexOf(stage);
  const ahead = step > 0 ? stages.slice(here + 1) : stages.slice(0, here).reverse();
  const next = ahead.find((each) => !each.isIdle);
  if (next) showStage(stages.indexOf(next));
  stage.row.scrollIntoView({ block: "nearest" });
}

// Lights all that shares a place with `origin`, or puts the lights out if it was the last one lit.
// A line of the source also stands for the functions and variables that it uses.
function light(origin, from) {
  lights.chosen = origin === lights.chosen ? 0 : origin;
  const origins = new Set([lights.chosen]);
  const places = new Set(data.origins[lights.chosen]);
  for (let known = 0; from === panes.source && known < origins.size;) {
    known = origins.size;
    for (const [user, used] of data.uses) {
      if (origins.has(used) || !places.has(data.origins[user][0])) continue;
      origins.add(used);
      for (const place of data.origins[used]) places.add(place);
    }
  }
  lights.origins = data.origins.map((each) => each.some((place) => places.has(place)));
  $("#search").value = lights.query = "";
  refresh(from);
}

function search(text) {
  lights.query = text.toLowerCase();
  refresh();
}

// Every pane but `from` scrolls to what is lit or found.
function refresh(from) {
  const isFound = lights.query ? data.texts.map(lights.matches) : [];
  for (const each of stages) {
    const { texts, origins } = each.listing;
    const lines = lights.query
      ? texts.filter((text) => isFound[text])
      : origins.filter((at) => lights.origins[at]);
    each.counter.textContent = lines.length || "";
  }
  for (const kernel of kernels) kernel.row.classList.toggle("lit", lights.origins[kernel.origin]);
  const row = from !== panes.c && $("#kernels tr.lit");
  if (row)
    $("#kernels .scroll").scrollTop =
      $("#kernels table").offsetTop + row.offsetTop - 2 * row.offsetHeight;
  for (const pane of Object.values(panes)) pane.update(pane !== from);
  $("#status").classList.toggle("lit", lights.chosen > 0);
  $("#status span").textContent = $("#status span").title = status();
}

function status() {
  if (lights.query) {
    const hasMatch =
      stages.some((each) => each.counter.textContent) ||
      Object.values(panes).some((pane) => pane.targets().length);
    return hasMatch
      ? "The passes show how many of their lines match. Enter goes to the next match."
      : "Nothing matches.";
  }
  if (!lights.chosen) return HINT;
  const last = stages.findLastIndex((each) => each.counter.textContent);
  const end = stages[last + 1] ? ` No op of its own is left after ${stages[last + 1].name}.` : "";
  return `Lit: what came from ${describe(lights.chosen)}.${end}`;
}

function nextMatch(step) {
  const found = [activePane, ...Object.values(panes)].find(
    (pane) => !pane.section.hidden && pane.targets().length,
  );
  found?.jump(step);
}

function showView(view) {
  if (view === "c" && !data.c) return;
  document.body.dataset.view = view;
  for (const button of $("#views").children) button.ariaPressed = button.value === view;
  for (const [name, pane] of Object.entries(panes))
    pane.section.hidden = view !== "all" && view !== name;
  activePane = panes[view] ?? activePane;
  panes.graph.fitWidth();
  refresh();
}

function showKernel({ line }) {
  panes.c.moveTo(panes.c.items.findIndex((row) => row.number === line + 1));
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme
    ? root.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
}

const KEYS = {
  "[": () => stepStage(-1),
  "]": () => stepStage(1),
  n: () => activePane.jump(1),
  N: () => activePane.jump(-1),
  "/": () => $("#search").select(),
  Escape: () => light(0),
  d: () => $("#changes").click(),
  "+": () => panes.graph.zoom(1.25),
  "-": () => panes.graph.zoom(0.8),
  f: () => panes.graph.fit(),
  t: switchTheme,
  "?": () => $("#help").showModal(),
  ...[...$("#views").children].map((button) => (button.onclick = () => showView(button.value))),
};
const BUTTONS = {
  clear: "Escape",
  "zoom-in": "+",
  "zoom-out": "-",
  "zoom-fit": "f",
  theme: "t",
  "help-button": "?",
};
for (const [id, key] of Object.entries(BUTTONS)) $(`#${id}`).onclick = KEYS[key];
for (const pane of Object.values(panes))
  pane.section.addEventListener("focusin", () => (activePane = pane));
$("#changes").onchange = () => showStage(stages.indexOf(stage));
$("#search").oninput = (event) => search(event.target.value);

document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || $("#help").open) return;
  if (target === $("#search")) {
    if (key === "Enter") nextMatch(event.shiftKey ? -1 : 1);
    if (key !== "Escape") return;
    target.blur();
  }
  if (!KEYS[key]) return;
  event.preventDefault();
  KEYS[key]();
};

document.title = `${data.file} · irc explore`;
$("#file").textContent = data.file;
$("#source .detail").textContent = data.source ? "" : "as irc read it";
document.body.classList.toggle("without-c", !data.c);
fillPasses(showStage);
fillKernels((kernel) => {
  light(kernel.origin, panes.c);
  showKernel(kernel);
});
panes.source.show(plainRows(sourceListing));
panes.c.show(data.c ? cRows() : []);
const firstOfNote = [
  stages.findIndex((each) => each.error),
  /^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : -1,
  stages.findIndex((each, at) => at && !each.isIdle && each.name !== "entry"),
  stages.length - 1,
];
showStage(firstOfNote.find((position) => stages[position]));
showView("all");
if (kernels.length) showKernel(slowestFirst[0]);
const inC = new Set(data.c?.origins);
panes.source.moveTo(
  sourceListing.origins.findIndex((origin, at) => at && origin && inC.has(origin)),
);
panes.source.view.scrollTop = (panes.source.cursor - CONTEXT_ROWS) * ROW_HEIGHT;
stage.row.scrollIntoView({ block: "nearest" });
