// The tables of passes and of kernels.

const LEVELS = ["nn", "graph", "kernel", "loop"];

// A stage that left the text alone has no listing of its own.
const stages = data.stages;
stages.forEach((stage, at) => {
  stage.before = stages[at - 1] ?? stage;
  stage.listing ??= stage.before.listing;
  stage.opCount = sum(Object.values(stage.ops));
  stage.isIdle = at > 0 && !stage.diff.hunks.length && !stage.error;
  // Kernels hold loop ops, and variables outlast the graph level.
  const names = Object.keys(stage.ops).filter((name) => name !== "graph.variable");
  const levels = LEVELS.filter((level) => names.some((name) => name.startsWith(`${level}.`)));
  stage.level = levels.includes("kernel") ? "kernel" : (levels[0] ?? "");
});

const kernelSeconds = sum((data.times?.kernels ?? []).map(([seconds]) => seconds));
const kernels = (data.kernels ?? []).map((kernel, number) => {
  const [seconds, runs, flops] = data.times?.kernels[number] ?? [0, 0, 0];
  const share = seconds / (kernelSeconds || 1);
  const rate = flops && seconds ? ((flops * runs) / seconds / 1e9).toFixed(1) : "";
  const timed = `${duration(seconds)}, ${percent(share)}${runs > 1 ? `, in ${runs} runs` : ""}`;
  const idle = kernel.ahead ? "ahead of the calls" : "did not run";
  const summary = runs ? timed : data.times ? idle : "";
  return { ...kernel, name: `kernel_${number}`, seconds, runs, share, rate, summary };
});
const slowestFirst = kernels.toSorted((left, right) => right.seconds - left.seconds);

const meter = (share, text) =>
  html("td", { class: "meter", style: `--share: ${percent(share)}` }, text);
const change = (count, text = "") =>
  html("span", { class: count > 0 ? "more" : "fewer" }, signed(count), text);

// One row is in the tab order, and the arrow keys move from it.
function fillTable(section, rows, onPick) {
  const body = section.querySelector("tbody");
  rows.forEach((row, at) => {
    row.tabIndex = at ? -1 : 0;
    row.onfocus = () => rows.forEach((each) => (each.tabIndex = each === row ? 0 : -1));
    row.onclick = () => onPick(at);
    row.onkeydown = (event) => {
      const next = {
        ArrowUp: at - 1,
        ArrowDown: at + 1,
        Home: 0,
        End: rows.length - 1,
        Enter: at,
        " ": at,
      }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      rows[next]?.focus();
      rows[next]?.click();
    };
    body.append(row);
  });
}

function fillPasses(onPick) {
  const slowest = largest(stages.map((stage) => stage.seconds)) || 1;
  for (const stage of stages) {
    const { name, seconds, error, opCount } = stage;
    stage.counter = html("span", { class: "count" });
    const attributes = {
      class: classes({ idle: stage.isIdle, failed: error }),
      "data-kind": stage.level,
    };
    stage.row = html(
      "tr",
      attributes,
      html("td", { title: `${name}${stage.isIdle ? " changed nothing" : ""}` }, name),
      html("td", {}, stage.counter),
      meter(
        seconds / slowest,
        error ? "failed" : seconds === null ? "" : (seconds * 1e3).toFixed(seconds < 0.1 ? 2 : 0),
      ),
      html("td", {}, opCount),
      html("td", {}, change(opCount - stage.before.opCount)),
    );
  }
  fillTable(
    $("#passes"),
    stages.map((stage) => stage.row),
    onPick,
  );
  const total = duration(sum(stages.map((stage) => stage.seconds)));
  $("#passes .detail").textContent = `${total}; grey: no change`;
}

function fillKernels(onPick) {
  for (const kernel of slowestFirst) {
    const { name, runs, share, summary } = kernel;
    const places = describe(kernel.origin);
    const cells = runs
      ? [
          html("td", {}, duration(kernel.seconds)),
          meter(share, percent(share)),
          html("td", {}, kernel.rate),
        ]
      : [html("td", { colspan: 3 }, summary)];
    kernel.row = html(
      "tr",
      { class: runs ? "" : "idle", title: `${name} came from ${places}` },
      html("td", {}, name, html("small", {}, places)),
      cells,
    );
  }
  fillTable(
    $("#kernels"),
    slowestFirst.map((kernel) => kernel.row),
    (at) => onPick(slowestFirst[at]),
  );
  $("#kernels table").hidden = !data.times || !kernels.length;
  $("#kernels .note").textContent = data.note ?? "There is no C, since a pass failed.";
  if (!data.times) return;
  const { seconds, calls, threads, made_up } = data.times;
  $("#kernels .detail").textContent = `one call takes ${duration(seconds)}`;
  const inputs = made_up.length ? ` Made-up data for ${made_up.join(", ")}.` : "";
  $("#kernels .note").textContent =
    `Medians of ${plural(calls, "call")} on ${plural(threads, "thread")}.${inputs}`;
}

// The kinds of op that a stage has more or fewer of, largest difference first.
function opChanges({ ops, before }) {
  const names = Object.keys({ ...before.ops, ...ops });
  const counts = names.map((name) => [name, (ops[name] ?? 0) - (before.ops[name] ?? 0)]);
  return counts
    .filter(([, count]) => count)
    .sort((left, right) => Math.abs(right[1]) - Math.abs(left[1]))
    .map(([name, count]) => change(count, ` ${name}\u2003`));
}
