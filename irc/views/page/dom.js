// The record that irc/views/exploration.py wrote, and what every other script uses.
// Text only ever enters the page as text nodes and attribute values, never as HTML.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);

// What is lit, and what is searched for.
const lights = {
  chosen: 0, // The origin that was clicked.
  origins: data.origins.map(() => false),
  query: "",
  matches: (text) => lights.query !== "" && text.toLowerCase().includes(lights.query),
};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
const clamp = (number, low, high) => Math.max(low, Math.min(number, high));
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(share * 100).toFixed(1)}%`;
const signed = (count) => (count > 0 ? `+${count}` : count < 0 ? `−${-count}` : "");

function duration(seconds) {
  const [factor, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * factor).toPrecision(3))} ${unit}`;
}

// The places of an origin, in words.
function describe(origin) {
  const places = data.origins[origin].map((place) => data.places[place]);
  const isOwnLine = ([file, line]) => file === data.file && line > 0;
  const lines = places
    .filter(isOwnLine)
    .map(([, line]) => line)
    .sort((left, right) => left - right);
  const runs = lines.map((line, at) => {
    const [follows, leads] = [lines[at - 1] === line - 1, lines[at + 1] === line + 1];
    return follows ? (leads ? "" : `–${line}`) : `${at ? ", " : ""}${line}`;
  });
  const others = places
    .filter((place) => !isOwnLine(place))
    .map(([file, line]) => `${file.replace(`${data.file}:`, "")}${line ? `:${line}` : ""}`);
  return [
    ...(lines.length ? [`line${lines.length > 1 ? "s" : ""} ${runs.join("")}`] : []),
    ...others,
  ].join(", ");
}

// A pane's scrolling part: `items` with a cursor, some of which are lit or match the search.
// A subclass has `isLit`, `isMatch`, `pick`, `paint`, and `reveal` to scroll to the cursor.
class Pane {
  items = [];
  cursor = 0;
  showsCursor = false;

  constructor(section, kind, label) {
    this.section = section;
    this.view = html("div", {
      class: `scroll ${kind}`,
      tabindex: 0,
      role: "group",
      "aria-label": label,
    });
    this.counter = html("span", { class: "count" });
    this.arrows = [
      ["↑", "Previous", "N", -1],
      ["↓", "Next", "n", 1],
    ].map(([sign, name, key, step]) => {
      const title = `${name} lit line, match or change. Key: ${key}`;
      const button = html("button", { title, "aria-label": name }, sign);
      button.onclick = () => this.jump(step);
      return button;
    });
    section.querySelector(".detail").after(this.counter, ...this.arrows);
    section.append(this.view);
    this.view.onkeydown = (event) => this.onKey(event);
  }

  // The positions worth going to: matches while there is a search, and otherwise what is lit.
  targets() {
    const isWanted = (item) => (lights.query ? this.isMatch(item) : this.isLit(item));
    return this.items.flatMap((item, position) => (isWanted(item) ? [position] : []));
  }

  // Where `jump` stops.
  stops() {
    return this.targets();
  }

  // Catches up with the lights. With `follow`, it also scrolls to the first of them.
  update(follow) {
    const targets = this.targets();
    this.counter.textContent = targets.length
      ? `${targets.length} ${lights.query ? "found" : "lit"}`
      : "";
    const hasStops = this.stops().length > 0;
    for (const arrow of this.arrows) arrow.hidden = !hasStops;
    this.showsCursor = false;
    if (follow && targets.length) this.moveTo(this.bestOf(targets));
    else this.paint();
  }

  bestOf(targets) {
    return targets.find((at) => this.items[at].origin === lights.chosen) ?? targets[0];
  }

  jump(step) {
    const stops = step > 0 ? this.stops() : this.stops().reverse();
    if (!stops.length) return;
    this.showsCursor = true;
    this.moveTo(stops.find((stop) => (stop - this.cursor) * step > 0) ?? stops[0]);
  }

  moveTo(position) {
    this.cursor = clamp(position, 0, this.items.length - 1);
    if (this.items.length) this.reveal();
    this.paint();
  }

  onKey(event) {
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9 };
    if (event.target !== this.view || !this.items.length) return;
    if (event.key in steps) this.moveTo(this.cursor + steps[event.key]);
    else if (event.key === "Enter" || event.key === " ") this.pick(this.cursor);
    else return;
    event.preventDefault();
  }
}
