// The graph, as SVG that scrolls, drags and zooms.

const MARGIN = 12;
const MOST_BOXES_UNASKED = 3000;
const SMALLEST_READABLE_SCALE = 0.7;

const countBoxes = (nodes) =>
  sum(nodes.map(([, , , , regions]) => 1 + sum(regions.map(countBoxes))));

class Picture extends Pane {
  scale = 1;

  constructor(section, onPick) {
    super(section, "picture", "Graph");
    this.onPick = onPick;
    const { view } = this;
    let dragged = 0;
    view.onpointerdown = () => (dragged = 0);
    view.onpointermove = ({ buttons, pointerType, movementX, movementY, target }) => {
      if (buttons !== 1 || pointerType !== "mouse" || target === view) return;
      dragged += Math.abs(movementX) + Math.abs(movementY);
      view.scrollBy(-movementX, -movementY);
    };
    view.onclick = (event) => {
      const node = event.target.closest(".node");
      if (node && dragged < 5) this.pick(Number(node.dataset.position));
    };
    view.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.15 : 1 / 1.15);
    };
  }

  show(nodes, isAsked) {
    if (nodes === this.nodes && !isAsked) return;
    [this.nodes, this.items, this.cursor, this.drawing] = [nodes, [], 0, null];
    const count = countBoxes(nodes);
    if (count > MOST_BOXES_UNASKED && !isAsked) {
      const button = html("button", {}, `Draw ${count.toLocaleString("en")} boxes`);
      button.onclick = () => this.show(nodes, true);
      this.view.replaceChildren(button);
    } else {
      // A frame around everything would say nothing.
      const regions = nodes.length === 1 ? nodes[0][4] : [];
      const layout = layOut(regions.length === 1 ? regions[0] : nodes);
      [this.width, this.height] = [
        layout.width + 2 * MARGIN,
        Math.max(layout.height, 0) + 2 * MARGIN,
      ];
      this.drawing = svg(
        "svg",
        { viewBox: `0 0 ${this.width} ${this.height}` },
        this.draw(layout, MARGIN, MARGIN),
      );
      this.view.replaceChildren(this.drawing);
      this.fitWidth();
      this.view.scrollTop = 0;
      this.moveTo(0);
    }
    this.update(true);
  }

  draw({ boxes, edges }, left, top) {
    const point = (x, y) => `${(left + x).toFixed(1)},${(top + y).toFixed(1)}`;
    const paths = { edges: "", "edges far": "", arrowheads: "" };
    for (const { from, to, via, isFar } of edges) {
      const reach = to.width / 2 - PADDING;
      const end = to.x + clamp(((via.at(-1) ?? from).x - to.x) / 3, -reach, reach);
      let [x, y] = [from.x, from.layerBottom];
      let path = `M${point(x, from.y + from.height)}L${point(x, y)}`;
      for (const next of [...via, { x: end, layerTop: to.layerTop - 5, layerBottom: to.y - 5 }]) {
        const middle = (y + next.layerTop) / 2;
        path += `C${point(x, middle)} ${point(next.x, middle)} ${point(next.x, next.layerTop)}`;
        [x, y] = [next.x, next.layerBottom];
        path += `L${point(x, y)}`;
      }
      paths[isFar ? "edges far" : "edges"] += path;
      paths.arrowheads += `M${point(end, to.y)}l-3,-6h6z`;
    }
    const lines = Object.entries(paths).map(([name, d]) => svg("path", { class: name, d }));
    return [
      ...lines,
      ...boxes.flatMap((box) => this.drawBox(box, left + box.x - box.width / 2, top + box.y)),
    ];
  }

  drawBox({ kind, label, origin, regions, width, height }, x, y) {
    const texts = label.map((text, at) =>
      svg(
        "text",
        { x: x + PADDING, y: y + (at + 1) * LABEL_HEIGHT, class: at ? "" : "title" },
        text,
      ),
    );
    const attributes = {
      class: classes({ node: true, frame: regions.length }),
      "data-kind": kind,
      "data-position": this.items.length,
    };
    const node = svg("g", attributes, svg("rect", { x, y, width, height, rx: 5 }), texts);
    this.items.push({ node, origin, text: label.join("\n"), x: x + Math.min(width / 2, 150), y });
    return [node, ...regions.flatMap((region) => this.draw(region, x + region.x, y + region.y))];
  }

  isLit({ origin }) {
    return lights.origins[origin];
  }

  isMatch({ text }) {
    return lights.matches(text);
  }

  pick(position) {
    this.onPick(this.items[(this.cursor = position)].origin, this);
  }

  paint() {
    this.items.forEach((item, at) => {
      const isCursor = at === this.cursor;
      const flags = {
        lit: this.isLit(item),
        matched: this.isMatch(item),
        cursor: isCursor,
        current: isCursor && this.showsCursor,
      };
      for (const [name, isOn] of Object.entries(flags)) item.node.classList.toggle(name, isOn);
    });
  }

  reveal() {
    const { x, y } = this.items[this.cursor];
    this.view.scrollTo(
      x * this.scale - this.view.clientWidth / 2,
      y * this.scale - this.view.clientHeight / 3,
    );
  }

  // It keeps the middle of the view where it is.
  zoom(factor) {
    if (!this.drawing) return;
    const { view, drawing, scale } = this;
    const spare = Math.max(view.clientWidth - this.width * scale, 0);
    const [x, y] = [
      view.scrollLeft + (view.clientWidth - spare) / 2,
      view.scrollTop + view.clientHeight / 2,
    ];
    this.scale = clamp(scale * factor, 0.005, 3);
    fill(drawing, { width: this.width * this.scale, height: this.height * this.scale }, []);
    view.scrollTo(
      (x * this.scale) / scale - view.clientWidth / 2,
      (y * this.scale) / scale - view.clientHeight / 2,
    );
  }

  fitWidth() {
    this.zoom(
      clamp((this.view.clientWidth - MARGIN) / this.width, SMALLEST_READABLE_SCALE, 1) / this.scale,
    );
  }

  fit() {
    const { clientWidth, clientHeight } = this.view;
    this.zoom(Math.min(clientWidth / this.width, clientHeight / this.height, 1) / this.scale);
  }
}
