// Lines of code. Of a long listing, only the lines near the view are in the document.

const ROW_HEIGHT = 18;
const MOST_ROWS_DRAWN_WHOLE = 300;
const SPARE_ROWS = 20;
const MOST_COLUMNS = 20000;

class Listing extends Pane {
  rows = [];
  range = [0, 0];

  constructor(section, language, label, onPick) {
    super(section, "listing", label);
    this.tokens = new RegExp(data.tokens[language].replaceAll("(?P<", "(?<"), "g");
    this.onPick = onPick;
    this.sheet = this.view.appendChild(html("div", {}));
    this.view.onscroll = () => this.paint(true);
    new ResizeObserver(() => this.paint(true)).observe(this.view);
    this.sheet.onclick = (event) => {
      const row = event.target.closest(".row");
      if (row && getSelection().isCollapsed) this.pick(Number(row.dataset.position));
    };
  }

  // A row has `text`, `number` and `origin`, and may have `change`, `edits`, `tag` and `isFolded`.
  show(rows) {
    this.rows = rows;
    this.items = [];
    this.cursor = 0;
    const digits = String(largest(rows.map((row) => row.number))).length;
    const columns = Math.min(
      largest(rows.map((row) => row.text.length + (row.tag ? 30 : 0))),
      MOST_COLUMNS,
    );
    this.sheet.style.setProperty("--digits", digits);
    this.sheet.style.width = `${columns + digits + 8}ch`;
    this.view.scrollTo(0, 0);
    this.update(true);
  }

  isLit(row) {
    return lights.origins[row.origin] && row.change !== "removed";
  }

  isMatch(row) {
    return !row.folded && lights.matches(row.text);
  }

  // A run of lit lines is one stop. With nothing lit or searched for, the changes are the stops.
  stops() {
    const targets = this.targets();
    if (lights.query) return targets;
    const all = targets.length
      ? targets
      : this.items.flatMap((row, at) => (row.change ? [at] : []));
    return all.filter((position, at) => all[at - 1] !== position - 1);
  }

  // What computes says more than what only prepares for it.
  bestOf(targets) {
    const isPlumbing = (at) =>
      /\.(empty|alloc|view|constant)\b|BUFFER_AT|\bfor\b|prefetch/i.test(this.items[at].text);
    return (lights.query ? null : targets.find((at) => !isPlumbing(at))) ?? targets[0];
  }

  // Folds are made anew, so that they hide nothing lit. The cursor's line stays where it is.
  update(follow) {
    const [anchor, before] = [this.items[this.cursor], this.cursor];
    this.items = [];
    for (const row of this.rows) {
      const fold = this.items.at(-1)?.folded;
      if (!row.isFolded || this.isLit(row) || this.isMatch(row) || row === anchor)
        this.items.push(row);
      else if (fold) fold.push(row);
      else this.items.push({ folded: [row] });
    }
    this.items = this.items.map((item) => (item.folded?.length === 1 ? item.folded[0] : item));
    const isAnchor = (item) => (item.folded?.[0] ?? item) === (anchor?.folded?.[0] ?? anchor);
    this.cursor = Math.max(this.items.findIndex(isAnchor), 0);
    const top = this.view.scrollTop + (this.cursor - before) * ROW_HEIGHT;
    this.sheet.style.height = `${this.items.length * ROW_HEIGHT}px`;
    this.view.scrollTop = top;
    super.update(follow);
  }

  pick(position) {
    const { folded, origin } = this.items[(this.cursor = position)];
    for (const row of folded ?? []) row.isFolded = false;
    if (folded) this.update(false);
    else this.onPick(origin, this);
  }

  reveal() {
    const { view } = this;
    const top = this.cursor * ROW_HEIGHT;
    const nearest = clamp(view.scrollTop, top + 2 * ROW_HEIGHT - view.clientHeight, top);
    const isNear = Math.abs(nearest - view.scrollTop) <= ROW_HEIGHT;
    view.scrollTop = isNear ? nearest : top - view.clientHeight / 4;
    const column = this.items[this.cursor].text?.toLowerCase().indexOf(lights.query) ?? 0;
    const left = (Math.min(column, MOST_COLUMNS) + 10) * 7.2;
    if (lights.query)
      view.scrollLeft = left > view.clientWidth - 60 ? left - view.clientWidth / 2 : 0;
  }

  // Draws the rows in view; if `isLazy`, only where those in the document do not cover it.
  paint(isLazy) {
    const count = this.items.length;
    const first = Math.floor(this.view.scrollTop / ROW_HEIGHT);
    const last = Math.min(first + Math.ceil(this.view.clientHeight / ROW_HEIGHT) + 1, count);
    if (isLazy && this.range[0] <= first && last <= this.range[1]) return;
    const spare = count > MOST_ROWS_DRAWN_WHOLE ? SPARE_ROWS : count;
    const [start, stop] = (this.range = [
      Math.max(first - spare, 0),
      Math.min(last + spare, count),
    ]);
    this.sheet.style.paddingTop = `${start * ROW_HEIGHT}px`;
    this.sheet.replaceChildren(
      ...this.items.slice(start, stop).map((row, at) => this.draw(row, start + at)),
    );
  }

  draw(row, position) {
    const { folded, origin, change } = row;
    const flags = {
      row: true,
      fold: folded,
      linked: origin,
      [change]: change,
      lit: lights.origins[origin],
      cursor: position === this.cursor,
      current: this.showsCursor,
    };
    const label = folded ? "⋯  " : `${row.number} ${{ added: "+", removed: "−" }[change] ?? " "}`;
    const attributes = { class: classes(flags), "data-position": position, "data-label": label };
    if (folded)
      return html("div", attributes, `${plural(folded.length, "line")} ${folded[0].isFolded}`);
    return html(
      "div",
      attributes,
      row.tag ? html("span", { class: "tag" }, row.tag) : [],
      this.coloured(row),
    );
  }

  coloured({ text: whole, edits = [] }) {
    const text = whole.length > MOST_COLUMNS ? `${whole.slice(0, MOST_COLUMNS)}…` : whole;
    const styles = Array(text.length).fill("");
    const mark = (start, stop, name) => {
      for (let at = start; at < Math.min(stop, text.length); at++) styles[at] += ` ${name}`;
    };
    for (const { index, 0: token, groups } of text.matchAll(this.tokens)) {
      mark(
        index,
        index + token.length,
        Object.keys(groups).find((kind) => groups[kind]),
      );
    }
    for (const [start, stop] of edits) mark(start, stop, "edited");
    const [lower, { query }] = [text.toLowerCase(), lights];
    for (let at = -1; query && (at = lower.indexOf(query, at + 1)) >= 0;)
      mark(at, at + query.length, "found");
    const starts = styles.flatMap((style, at) => (style === styles[at - 1] ? [] : [at]));
    return starts.map((start, at) => {
      const piece = text.slice(start, starts[at + 1]);
      return styles[start] ? html("span", { class: styles[start] }, piece) : piece;
    });
  }
}
