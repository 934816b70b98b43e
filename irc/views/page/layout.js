// Places boxes in layers from top to bottom, so that arrows point down and seldom cross.

const CHARACTER_WIDTH = 6.7;
const LABEL_HEIGHT = 14;
const PADDING = 7;
const BOX_GAP = 14;
const LAYER_GAP = 26;
const LONGEST_ROUTED_EDGE = 80; // In layers. Routing them all could take quadratic time.
const SWEEPS = 4;
const CENTRING = 0.85; // Without it, a long chain drifts sideways.

// Gives `{boxes, edges, width, height}`. A box has the same for each of its `regions`.
function layOut(nodes) {
  const boxes = nodes.map(measureBox);
  const links = nodes.flatMap(([, , , inputs], at) =>
    inputs.map((from) => [boxes[from], boxes[at]]),
  );
  const layers = assignLayers(boxes, links);
  const edges = links.map(([from, to]) => route(from, to, layers));
  order(layers);
  const width = spread(layers);
  let height = 0;
  for (const layer of layers) {
    const tallest = largest(layer.map((box) => box.height));
    for (const box of layer) {
      // A box that nothing feeds sits close to what it feeds.
      box.y = height + (box.above.length || !box.below.length ? 0 : tallest - box.height);
      [box.layerTop, box.layerBottom] = [height, height + tallest];
    }
    height += tallest + LAYER_GAP;
  }
  return { boxes, edges, width, height: height - LAYER_GAP };
}

const blankBox = () => ({ width: 0, height: 0, layer: 0, above: [], below: [], trunk: [] });

function measureBox([kind, texts, origin, , inner]) {
  const label = texts.map((text) => data.texts[text]);
  const regions = inner.map(layOut);
  const head = label.length * LABEL_HEIGHT + PADDING;
  let left = PADDING * 2;
  for (const region of regions) {
    [region.x, region.y] = [left, head + PADDING];
    left += region.width + PADDING * 2;
  }
  const width = Math.max(
    largest(label.map((text) => text.length)) * CHARACTER_WIDTH + 2 * PADDING,
    left,
  );
  const height = head + largest(regions.map((region) => region.height + 3 * PADDING));
  return { ...blankBox(), kind, label, origin, regions, width, height };
}

// Each box goes below all that feed it, and then down as far as makes its arrows shorter.
function assignLayers(boxes, links) {
  const ends = new Map(boxes.map((box) => [box, { inputs: 0, users: [] }]));
  for (const [from, to] of links) {
    to.layer = Math.max(to.layer, from.layer + 1);
    ends.get(from).users.push(to);
    ends.get(to).inputs++;
  }
  for (const box of boxes.toReversed()) {
    const { inputs, users } = ends.get(box);
    if (users.length && inputs <= users.length) {
      box.layer = users.reduce((least, user) => Math.min(least, user.layer), Infinity) - 1;
    }
  }
  const layers = Array.from({ length: largest(boxes.map((box) => box.layer)) + 1 }, () => []);
  for (const box of boxes) layers[box.layer].push(box);
  return layers;
}

// An arrow passes each layer through a box of no size. Those from one box share these.
function route(from, to, layers) {
  const join = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  const skipped = to.layer - from.layer - 1;
  if (skipped > LONGEST_ROUTED_EDGE) return { from, to, via: [], isFar: true };
  while (from.trunk.length < skipped) {
    const bend = blankBox();
    join(from.trunk.at(-1) ?? from, bend);
    from.trunk.push(bend);
    layers[from.layer + from.trunk.length].push(bend);
  }
  join(from.trunk[skipped - 1] ?? from, to);
  return { from, to, via: from.trunk.slice(0, skipped) };
}

const meanX = (boxes, otherwise) =>
  boxes.length ? sum(boxes.map((box) => box.x)) / boxes.length : otherwise;

// Visits the layers downwards and then upwards, each with the side that was visited before it.
function sweep(layers, visit) {
  for (let round = 0; round < SWEEPS; round++) {
    for (const layer of layers) visit(layer, "above");
    for (const layer of layers.toReversed()) visit(layer, "below");
  }
}

// Sorts each layer by where the neighbours of its boxes are.
function order(layers) {
  const number = (layer) => layer.forEach((box, at) => (box.x = (at + 0.5) / layer.length));
  layers.forEach(number);
  sweep(layers, (layer, side) => {
    for (const box of layer) box.wanted = meanX(box[side], box.x);
    number(layer.sort((left, right) => left.wanted - right.wanted));
  });
}

// Sets each box's middle `x` as near to its neighbours' as the others allow. Gives the width.
function spread(layers) {
  sweep(layers, (layer, side) => {
    const groups = []; // Boxes that touch, and so move together.
    let offset = 0;
    for (const box of layer) {
      const room = box.width + (box.width ? BOX_GAP : BOX_GAP / 2);
      box.offset = offset + room / 2;
      offset += room;
      // A straight long arrow matters most, and a box with nothing on this side least.
      const weight = !box[side].length ? 0.1 : box.width ? 1 : 3;
      const wanted = meanX(box[side], box.x) * (box.width ? CENTRING : 1);
      const group = { count: 1, weight, pull: weight * (wanted - box.offset) };
      while (
        groups.length &&
        groups.at(-1).pull / groups.at(-1).weight > group.pull / group.weight
      ) {
        for (const [key, value] of Object.entries(groups.pop())) group[key] += value;
      }
      groups.push(group);
    }
    const shifts = groups.flatMap(({ count, pull, weight }) => Array(count).fill(pull / weight));
    layer.forEach((box, at) => (box.x = shifts[at] + box.offset));
  });
  const all = layers.flat();
  const left = all.reduce((least, box) => Math.min(least, box.x - box.width / 2), Infinity);
  for (const box of all) box.x -= left;
  return largest(all.map((box) => box.x + box.width / 2));
}
