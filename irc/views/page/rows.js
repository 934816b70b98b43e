// From the record to the rows of a listing. `isFolded` holds what the fold says of its lines.

const CONTEXT_ROWS = 2;

const plainRows = ({ texts, origins }) =>
  texts.map((text, at) => ({ text: data.texts[text], origin: origins[at], number: at + 1 }));

function diffRows(before, after, { hunks, old_words, new_words }) {
  const [old, fresh, rows] = [plainRows(before), plainRows(after), []];
  let done = 0;
  const keep = (stop) => {
    for (let at = done; at < stop; at++) {
      const followsChange = done > 0 || rows[0]?.change;
      const isNear =
        (followsChange && at < done + CONTEXT_ROWS) ||
        (stop < fresh.length && at >= stop - CONTEXT_ROWS);
      rows.push({ ...fresh[at], isFolded: !isNear && "unchanged" });
    }
  };
  for (const [oldStart, oldStop, start, stop] of hunks) {
    keep(start);
    for (let at = oldStart; at < oldStop; at++)
      rows.push({ ...old[at], change: "removed", edits: old_words[at] });
    for (let at = start; at < stop; at++)
      rows.push({ ...fresh[at], change: "added", edits: new_words[at] });
    done = stop;
  }
  keep(fresh.length);
  return rows;
}

function cRows() {
  const rows = plainRows(data.c);
  for (const row of rows.slice(0, data.c.prelude)) row.isFolded = "of prelude and helpers";
  for (const { line, origin, summary } of kernels)
    Object.assign(rows[line], { origin, tag: summary });
  return rows;
}
