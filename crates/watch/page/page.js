// Asks for the board every second, and shows it. Names and values only ever become text nodes.

import { clock, compact, drawChart, drawMap, drawShards } from "/drawing.js";

const MOST_LISTED = 100;
// The gravest first.
const PHASES = ["failed", "different", "source_changed", "reading", "loading", "checking", "ready", "waiting", "verified"];
const STEPS = {
  throttle: ["Throttle", "Reads wait for the throttle. Raise a limit if the source can take it."],
  source: ["Source", "Reading and summing the source takes longest. More connections help until the source is busy."],
  writing: ["Parquet and upload", "Writing Parquet takes longest. It needs more cores, or a faster link to the stage."],
  read_back: ["Read-back", "Reading the staged files back takes longest. Run closer to the stage."],
  load: ["Load", "Tables wait for their load. Raise --copies, or the size of the cluster."],
  check: ["Checksums", "Tables wait for their checksums."],
};

const $ = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const bytes = (size) => `${compact(size).replace("B", "G").replace(/([A-Z]?)$/, " $1")}B`;
const headers = { Authorization: `Bearer ${new URLSearchParams(location.hash.slice(1)).get("token") ?? ""}` };
const shown = new Map();
let view, chosenName, tableAt;

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

function inPhase(node, phase) {
  node.dataset.phase = phase;
  return node;
}

const phaseLabel = (phase, before = "") => inPhase(element("span", before + phase.replace("_", " ")), phase);
const tableLink = (name) => element("button", name, { onclick: () => choose(name) });

// Leaves what has not changed alone, so that a selection or a focus in it survives.
function grid(id, titles, items, cells) {
  const key = JSON.stringify(items);
  if ($(`${id}-section`)) $(`${id}-section`).hidden = !items.length;
  if (shown.get(id) === key) return;
  shown.set(id, key);
  const row = (tag, values) => element("tr", values.map((value) => element(tag, value)));
  const rows = items.slice(0, MOST_LISTED).map((item) => row("td", cells(item)));
  const rest = items.length > MOST_LISTED ? [element("p", `and ${whole(items.length - MOST_LISTED)} more`)] : [];
  $(id).replaceChildren(element("table", [row("th", titles), ...rows]), ...rest);
}

function choose(name) {
  chosenName = name;
  show();
}

function stateOf({ board, pace, is_live }) {
  if (is_live) return pace?.paused ? ["paused", "source_changed"] : ["running", "reading"];
  if (!board.verb) return ["no run yet", "ready"];
  if (!board.ending || board.ending.error?.kind === "interrupted") return ["stopped; the same command resumes", "ready"];
  return board.ending.ok ? ["done", "verified"] : ["ended with errors", "failed"];
}

function showFigures({ board, is_live }) {
  const [state, phase] = stateOf(view);
  const percent = `${Math.floor(board.progress * 100 + 1e-9)}%`;
  document.title = `${is_live ? percent : state} · redferry`;
  $("verb").textContent = board.verb;
  const places = board.target ? [board.source || "files", board.target] : [];
  $("places").textContent = places.map((place) => place.replace(/^\/.*\/|\?.*/, "")).join(" → ");
  $("places").title = places.join(" → ");
  inPhase($("state"), phase).textContent = state;
  inPhase($("progress"), phase).value = board.progress;
  const verified = board.tables.filter((table) => table.phase === "verified").length;
  const live = (text) => (is_live && text) || "–";
  const figures = {
    Read: percent,
    "Time left": live(board.seconds_left !== null && duration(board.seconds_left)),
    Elapsed: duration(board.written_at - board.started_at),
    "Tables verified": `${whole(verified)} of ${whole(board.tables.length)}`,
    "Rows a second": live(board.samples.length && compact(board.samples.at(-1).rows_per_second)),
    Bottleneck: live(STEPS[board.bottleneck]?.[0]),
  };
  const tile = ([name, figure]) => element("div", [element("dt", name), element("dd", figure)]);
  $("figures").replaceChildren(...Object.entries(figures).map(tile));
}

function showTables({ board }) {
  const bySize = board.tables.toSorted((left, right) => right.size - left.size);
  const byPhase = bySize.toSorted((left, right) => PHASES.indexOf(left.phase) - PHASES.indexOf(right.phase));
  const chosen = bySize.find((table) => table.name === chosenName) ?? byPhase[0];
  tableAt = drawMap($("map"), bySize, chosen);
  const counts = Object.entries(Object.groupBy(byPhase, (table) => table.phase));
  $("legend").replaceChildren(...counts.map(([phase, tables]) => phaseLabel(phase, `${whole(tables.length)} `)));
  const sought = $("search").value.toLowerCase();
  const found = byPhase.filter((table) => table.name.toLowerCase().includes(sought));
  const listed = found.map((table) => [table.name, table.phase]);
  grid("list", ["Table", "State"], listed, ([name, phase]) => [tableLink(name), phaseLabel(phase)]);
  if (!chosen) return;
  const staged = `${whole(chosen.shards.split("d").length - 1)} of ${counted(chosen.shards.length, "shard")} staged`;
  $("chosen").textContent = chosen.name;
  $("chosen-facts").textContent = `${bytes(chosen.size)}, ${counted(chosen.rows, "row")}, ${staged}`;
  drawShards($("shards"), chosen.shards);
}

function showPace({ board, pace, has_token, is_live }) {
  drawChart($("chart"), board.samples);
  $("steering").hidden = !pace || !has_token;
  $("pace").textContent = [
    pace && `${pace.in_use} reading, ${pace.allowed} of ${counted(pace.limits.connections, "connection")} allowed`,
    pace?.reason,
    pace && !has_token && "pausing and changing limits take the address with its token",
  ].filter(Boolean).join(" · ");
  if (pace) {
    $("pause").textContent = pace.paused ? "Resume" : "Pause";
    for (const input of $("steering").querySelectorAll("input")) input.placeholder = pace.limits[input.name] ?? "no cap";
  }
  const most = Math.max(1e-9, ...Object.values(board.seconds_in));
  const bar = ([step, [name]]) => {
    const [seconds, isSlowest] = [board.seconds_in[step] ?? 0, is_live && step === board.bottleneck];
    const label = element("p", [element(isSlowest ? "b" : "span", name), element("span", duration(seconds))]);
    return [label, inPhase(element("progress", [], { value: seconds / most, ariaLabel: name }), isSlowest ? "reading" : "ready")];
  };
  $("steps").replaceChildren(...Object.entries(STEPS).flatMap(bar));
  $("advice").textContent = (is_live && STEPS[board.bottleneck]?.[1]) || "Added up over all shards and tables.";
}

function showFindings({ board, has_token }) {
  const ofTables = board.tables.map((table) => [table.name, table.error]);
  const errors = [["", board.ending?.error], ...ofTables].filter(([, error]) => error);
  $("errors-title").textContent = counted(errors.length, "error");
  grid("errors", ["Table", "What happened", "What to do"], errors, ([name, error]) => [
    name ? tableLink(name) : "The run",
    error.message,
    error.hint ?? "",
  ]);
  const kept = board.differences.length < board.differing_rows ? `; the first ${board.differences.length}` : "";
  $("differences-title").textContent = `${counted(board.differing_rows, "differing row")}${kept}`;
  grid("differences", ["Table", "Where", "Changed", "Row"], board.differences, (row) => [
    row.table,
    `in ${row.present_in}, not in ${row.missing_from}${row.times > 1 ? `, ${row.times} times` : ""}`,
    row.changed_columns.join(", "),
    has_token ? row.values.map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ") : "shown with the token",
  ]);
  grid("notices", ["Time", "Notice"], board.notices, ([at, line]) => [clock(at), line]);
}

function showWaves({ board, gate }) {
  const hasWaves = board.tables.some((table) => table.wave);
  const waves = [...Map.groupBy(hasWaves ? board.tables : [], (table) => table.wave)].map(([name, tables]) => [
    name ?? "no wave",
    bytes(tables.reduce((sum, table) => sum + table.size, 0)),
    `${whole(tables.filter((table) => table.phase === "verified").length)} of ${whole(tables.length)}`,
    PHASES.find((phase) => tables.some((table) => table.phase === phase)),
  ]);
  grid("waves", ["Wave", "Size", "Verified", "State"], waves, (wave) => [...wave.slice(0, 3), phaseLabel(wave[3])]);
  $("gate-section").hidden = !gate;
  if (!gate) return;
  const stop = gate.predicted_seconds === null ? "" : ` Writes must stop for about ${duration(gate.predicted_seconds)}.`;
  const rounds = `${gate.clean_in_a_row} of ${counted(gate.needed, "round")} in a row are clean.`;
  $("gate").textContent = gate.is_complete ? "The cut-over is complete." : gate.is_open ? `Open: ${rounds}${stop}` : `Closed: ${rounds}`;
  grid("rounds", ["Began", "Took", "Result"], gate.rounds.toReversed(), (round) => [
    round.started_at.replace("T", " ").replace("Z", " UTC"),
    duration(round.seconds),
    inPhase(element("span", round.is_clean ? "clean" : "not clean"), round.is_clean ? "verified" : "failed"),
  ]);
}

function show() {
  if (view) [showFigures, showTables, showPace, showFindings, showWaves].forEach((part) => part(view));
}

// Shows what goes wrong in the element `alert`.
async function ask(alert, path, options) {
  const gone = "redferry no longer answers here, so this is its last state. `redferry ui` shows how the run ended.";
  const answer = await fetch(path, { headers, ...options }).catch(() => null);
  const body = await answer?.json().catch(() => null);
  $(alert).textContent = answer?.ok ? "" : (body?.error ?? gone);
  $(alert).hidden = Boolean(answer?.ok);
  return answer?.ok ? body : null;
}

async function refresh() {
  view = (await ask("trouble", "/api/board")) ?? view;
  show();
}

const steer = (order) => ask("refusal", "/api/steer", { method: "POST", body: JSON.stringify(order) }).then(refresh);

$("pause").onclick = () => steer(view.pace.paused ? "resume" : "pause");
$("steering").onsubmit = (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, value]) => value !== "");
  steer({ limit: Object.fromEntries(given.map(([name, value]) => [name, Number(value)])) });
  event.target.reset();
};
$("map").onclick = (event) => choose(tableAt?.(event)?.name);
$("map").onmousemove = (event) => (event.target.title = tableAt?.(event)?.name ?? "");
$("search").oninput = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = show;

for (;;) {
  if (!document.hidden || !view) await refresh();
  await new Promise((wake) => setTimeout(wake, 1000));
}
