// Everything from the server goes into the page as text, never as markup.

import { lineChart } from "./chart.js";

const REFRESH_MS = 3000;
const SHIFTED = 0.5; // as in the alert rules, and so is `hasVanished`
const SHOWN_EFFECTS = 15;

const $ = (selector) => document.querySelector(selector);
let latest = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Formats

const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));
const count = orDash((value) => value.toLocaleString("en"));
const figure = orDash((value) => value.toLocaleString("en", { maximumSignificantDigits: 4 }));
const decimals = (places) => orDash((value) => value.toFixed(places));
const percent = (places) => orDash((value) => `${(100 * value).toFixed(places)}%`);
const signed = (value) => value.toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3, signDisplay: "exceptZero" });

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

// Parts

function name(text) {
  return Object.assign(element("span", "name", text), { title: text });
}

function table(headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", ...[cell].flat())));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", row("th", headings)), body);
}

function bar(style, from, width) {
  const fill = element("i");
  Object.assign(fill.style, { left: `${100 * from}%`, width: `${100 * width}%` });
  return element("span", `bar ${style}`, fill);
}

// Gives a function from a value to its bar, on a scale that all the values fit.
function signedBars(values) {
  const largest = Math.max(...values.map(Math.abs), Number.MIN_VALUE);
  return (value) => {
    const width = Math.abs(value) / largest / 2;
    return value < 0 ? bar("signed against", 0.5 - width, width) : bar("signed for", 0.5, width);
  };
}

function card(id, isShown, caption, content) {
  $(`#${id}`).hidden = !isShown;
  if (!isShown) return;
  if (caption) $(`#${id} > p`).textContent = caption;
  const holder = $(`#${id} > div`);
  holder.replaceChildren(...[content(holder.clientWidth)].flat());
}

// Sections

const hasVanished = (field) => field.usually_present >= 0.2 && field.present < field.usually_present / 10;

function showState(status) {
  const { gauges } = status;
  let state = ["Running", "good"];
  if (!status.alive) state = ["Stuck", "bad"];
  else if (!status.ready) state = ["Source unreachable", "bad"];
  else if (gauges.frozen) state = ["Frozen", "bad"];
  else if (gauges.following === 0) state = ["Stale", "bad"];
  else if ("following" in gauges) state = ["Serving", "good"];
  setState(...state);
  const totals = [`model version ${count(gauges.model_version)}`];
  if (status.events) {
    totals.push(`${count(status.events)} events`, `last one ${duration(status.last_event_age_seconds)} ago`);
  }
  if (status.rejected) totals.push(`${count(status.rejected)} rejected`);
  $("#totals").textContent = totals.join(" · ");
}

function setState(text, style) {
  Object.assign($("#state"), { textContent: text, className: `pill ${style}` });
}

function showNotices({ gauges, evicted }) {
  const notices = [
    [gauges.frozen, "The mistake budget is spent: the model still answers, and has stopped learning."],
    [gauges.labels_missing, "No label has been found yet. Check --label, and --unwrap if events come in an envelope."],
    [gauges.following === 0, "The state cannot be read, so the answers come from an older model."],
    [gauges.memory_short_events, `${count(gauges.memory_short_events)} events were learned only in part, at --max-memory.`],
    [evicted, `${count(evicted)} events stopped waiting for their label early, at --max-waiting.`],
  ];
  const shown = notices.filter(([applies]) => applies);
  $("#notices").replaceChildren(...shown.map(([, text]) => element("p", "notice", text)));
}

function showTiles({ all, classes, gauges, labelled }) {
  const tiles = [];
  const add = (title, value, note, style = "") =>
    tiles.push(element("div", "tile", element("span", "muted", title), element("strong", style, value), element("small", "", note)));
  if (all.auc !== null) {
    add("AUC", decimals(3)(all.auc), "by chance 0.500");
    add("Average precision", decimals(3)(all.average_precision), `by chance ${decimals(3)(classes[1].labelled / labelled)}`);
  }
  if (all.log_loss !== null) add("Log loss", decimals(3)(all.log_loss), `class shares ${decimals(3)(all.baseline_log_loss)}`);
  if (labelled) add("Error", percent(2)(all.error_rate), `majority ${percent(2)(all.majority)}`);
  else add("Classes", count(classes.length), "nothing is scored here yet");
  if ("features" in gauges && !labelled) add("Features", count(gauges.features), "with a name");
  if ("budget_limit" in gauges) {
    const isLow = gauges.budget_left < gauges.budget_limit / 10;
    add("Budget left", count(gauges.budget_left), `of ${count(gauges.budget_limit)} mistakes`, isLow ? "bad" : "");
  }
  if ("consumer_lag" in gauges) add("Lag", count(gauges.consumer_lag), "records not yet taken");
  if ("waiting_events" in gauges) add("Waiting", count(gauges.waiting_events), "events, for a label");
  if ("checkpoint_age_seconds" in gauges) {
    const { checkpoint_age_seconds: age, checkpoint_interval_seconds: interval } = gauges;
    add("Checkpoint age", duration(age), `one every ${duration(interval)}`, age > 3 * interval + 60 ? "bad" : "");
  }
  $("#tiles").replaceChildren(...tiles);
}

function showCharts({ history, window: size, all }) {
  const since = history.length ? new Date(1000 * history[0].time) : null;
  const when = since?.toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
  const caption = `In a moving window of ${count(size)} labels, since ${when}.`;
  const chart = (lines, span, format, exact) => (width) => [
    lineChart({ points: history, lines, width, span, format }),
    element("div", "legend", ...lines.map((line) => element("span", line.style, `${line.name} ${exact(line.value(history.at(-1)))}`))),
  ];
  const errors = [
    { name: "model", style: "model", value: (point) => point.error_rate },
    { name: "majority class", style: "baseline", value: (point) => point.majority },
    { name: "last label", style: "last-label", value: (point) => point.last_label },
  ];
  const aucs = [
    { name: "model", style: "model", value: (point) => point.auc },
    { name: "chance", style: "baseline", value: () => 0.5 },
  ];
  // Both are shown or hidden first, since the width of each depends on the other.
  const hasAuc = history.length > 0 && all.auc !== null;
  $("#auc").hidden = !hasAuc;
  card("error", history.length > 0, caption, chart(errors, [0, 0.001], (level) => `${figure(100 * level)}%`, percent(2)));
  card("auc", hasAuc, caption, chart(aucs, [0.45, 1], decimals(1), decimals(3)));
}

function showFields({ fields }) {
  const trouble = (field) => (hasVanished(field) ? "vanished" : field.shift > SHIFTED ? "shifted" : "");
  const ordered = [...fields.filter(trouble), ...fields.filter((field) => !trouble(field))];
  const rows = ordered.map((field) => [
    [name(field.name), trouble(field) && element("span", "pill bad", trouble(field))],
    percent(0)(field.present),
    element("span", "muted", percent(0)(field.usually_present)),
    figure(field.median),
    element("span", "muted", figure(field.usual_median)),
    [decimals(2)(field.shift), bar(field.shift > SHIFTED ? "bad" : "model", 0, field.shift ?? 0)],
  ]);
  card("fields", rows.length > 0, null, () => table(["Field", "Present", "usually", "Median", "usually", "Shift"], rows));
}

function showThresholds({ thresholds, threshold, classes }) {
  const rate = (value) => [percent(1)(value), bar("model", 0, value)];
  const rows = thresholds.map((row) => [`${row.threshold}`, percent(2)(row.flagged), rate(row.precision), rate(row.recall)]);
  const caption = `Flagging as ${classes[1]?.name} from each probability up, over all served predictions.`;
  card("thresholds", rows.length > 0, caption, () => {
    const shown = table(["Threshold", "Flagged", "Precision", "Recall"], rows);
    shown.tBodies[0].rows[thresholds.findIndex((row) => row.threshold === threshold)]?.classList.add("current");
    return shown;
  });
}

function showWeights({ weights, classes }) {
  const barOf = signedBars(weights.map((of) => of.weight));
  const hasMany = classes.length > 2;
  const rows = weights.map((of) => [name(of.name), hasMany ? name(of.towards) : "", [signed(of.weight), barOf(of.weight)]]);
  let caption = `A positive weight speaks for ${hasMany ? "its class" : weights[0]?.towards}.`;
  if (weights.some((of) => /^@[0-7]:/.test(of.name))) caption += " @0 to @7 are ranges of a number, from low to high.";
  card("weights", rows.length > 0, caption, () => table(["Feature", hasMany ? "Class" : "", "Weight"], rows));
}

function suggestEvent({ fields, can_explain: canExplain }) {
  $("#try").hidden = !canExplain;
  if (fields.length && !$("#event").defaultValue) {
    const pairs = fields.slice(0, 20).map((field) => `${JSON.stringify(field.name)}: ${field.median ?? '""'}`);
    $("#event").defaultValue = `{${pairs.join(", ")}}`; // what was typed, if anything, stays
  }
}

function explanation(answer) {
  if (answer.prediction === null) return [element("p", "", "The model has not learned a label yet.")];
  const chance = answer.probabilities[`${answer.prediction}`];
  const verdict = element("p", "", "Predicts ", element("strong", "", `${answer.prediction}`));
  if (chance !== undefined) verdict.append(`, with a probability of ${percent(1)(chance)}.`);
  const unseen = answer.unseen_fields.join(", ");
  const shown = answer.contributions.slice(0, SHOWN_EFFECTS);
  const barOf = signedBars([answer.bias, ...shown.map((of) => of.effect)]);
  const effect = (value) => [signed(value), barOf(value)];
  const rows = shown.map((of) => [name(of.field), name(JSON.stringify(of.value)), effect(of.effect)]);
  rows.push([element("span", "muted", "bias"), "", effect(answer.bias)]);
  return [
    verdict,
    unseen && element("p", "notice", `The model has never seen, and so leaves out: ${unseen}`),
    element("div", "scroll", table(["Field", "Value", ["Effect towards ", name(`${answer.towards}`)]], rows)),
  ];
}

function show(status) {
  $("main").hidden = false;
  for (const section of [showState, showNotices, showTiles, showFields, showThresholds, showWeights, suggestEvent, showCharts]) {
    section(status);
  }
}

// Talking to the server

async function ask(route, body) {
  const token = sessionStorage.getItem("token");
  // A header holds bytes, and the server compares them with the token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const response = await fetch(route, {
    method: body === undefined ? "GET" : "POST",
    headers: token ? { Authorization: `Bearer ${bytes}` } : {},
    signal: AbortSignal.timeout(30000),
    body,
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

async function refresh() {
  let trouble = "";
  let needsToken = false;
  try {
    latest = await ask("status");
  } catch (error) {
    needsToken = error.status === 401;
    if (needsToken) trouble = sessionStorage.getItem("token") ? "That token is not the right one." : "";
    else trouble = error.status ? `The server says: ${error.message}.` : "The server does not answer.";
    setState(error.status === 401 || error.status === 403 ? "Locked" : "No answer", "bad");
  }
  Object.assign($("#trouble"), { textContent: trouble, hidden: !trouble });
  $("#sign-in").hidden = !needsToken;
  $("main").classList.toggle("stale", needsToken || trouble !== "");
  if (!needsToken && !trouble) show(latest);
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim());
  refresh();
});

$("#try form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const answers = [await ask("explain", $("#event").value)].flat();
    $("#answer").replaceChildren(...answers.slice(0, 1).flatMap(explanation));
  } catch (error) {
    $("#answer").replaceChildren(element("p", "notice", error.message));
  }
});

addEventListener("resize", () => latest && showCharts(latest));

async function keepRefreshing() {
  try {
    if (!document.hidden || !latest) await refresh();
  } finally {
    setTimeout(keepRefreshing, REFRESH_MS);
  }
}

keepRefreshing();
