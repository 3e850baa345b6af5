// The status page: asks /status every few seconds, and shows each part of the answer.

import { lineChart } from "./chart.js";
import { $, ask, bar, count, decimals, duration, element, figure, muted, name, percent, signedBars, table } from "./parts.js";
import { showReview } from "./review.js";
import { showTry } from "./try.js";

const REFRESH_MS = 3000;
// The notices that name the state in the header. Any other makes it "Needs attention".
const STATES = { Stuck: "Stuck", SourceUnreachable: "Source unreachable", BudgetSpent: "Frozen", NotFollowing: "Stale", Stalled: "Stalled" };

let latest = null;
let latestAt = null;

function card(id, isShown, caption, content) {
  $(`#${id}`).hidden = !isShown;
  if (!isShown) return;
  if (caption) $(`#${id} > p`).textContent = caption;
  const holder = $(`#${id} > div`);
  holder.replaceChildren(...[content(holder.clientWidth)].flat());
}

const isReplica = ({ gauges }) => "following" in gauges;
const rate = (value) => [percent(1)(value), bar("model", 0, value ?? 0)];

function marked(shown, index) {
  const row = shown.tBodies[0].rows[index];
  row?.classList.add("current");
  row?.cells[0].append(element("span", "pill for", "in force"));
  return shown;
}

function setState(text, style) {
  Object.assign($("#state"), { textContent: text, className: `pill ${style}` });
}

// A line would otherwise break between an option's dashes and its name.
const withOptionsAsCode = (text) => text.split(/(--[a-z-]{1,20})/).map((part, index) => (index % 2 ? element("code", "", part) : part));

function showState(status) {
  const { gauges, notices } = status;
  if (notices.length) setState(notices.map((one) => STATES[one.name]).find(Boolean) ?? "Needs attention", "bad");
  else setState(isReplica(status) ? "Serving" : "Running", "good");
  const totals = [`model version ${count(gauges.model_version)}`];
  if (status.events) totals.push(`${count(status.events)} events`, `last one ${duration(status.last_event_age_seconds)} ago`);
  if (status.rejected) totals.push(`${count(status.rejected)} rejected`);
  $("#totals").textContent = totals.join(" · ");
  // Redrawing would drop the selection of a reader who is copying an option.
  if ($("#notices").textContent === notices.map((one) => one.message).join("")) return;
  $("#notices").replaceChildren(...notices.map((one) => element("p", "notice", ...withOptionsAsCode(one.message))));
}

// A tile is its title, its value and its notes.

function qualityTiles({ all, recent, classes, labelled, window: size, confidences, min_confidence: minimum }) {
  if (!labelled) return [];
  const tile = (title, key, format, baseline, about = "") => {
    if (recent[key] === null) return [title, format(all[key]), `${about}over all time`, baseline(all)];
    return [title, format(recent[key]), `${about}in the last ${count(size)}`, baseline(recent), `all time ${format(all[key])}`];
  };
  const tiles = [];
  if (all.auc !== null) {
    const positive = classes[1];
    tiles.push(tile("AUC", "auc", decimals(3), () => "by chance 0.500"));
    const byChance = (of) => (of === all ? `by chance ${decimals(3)(positive.share)}` : ""); // the window's share is not known
    tiles.push(tile("Average precision", "average_precision", decimals(3), byChance, `of ${positive.name}, `));
  }
  if (all.log_loss !== null) tiles.push(tile("Log loss", "log_loss", decimals(3), (of) => `class shares ${decimals(3)(of.baseline_log_loss)}`));
  tiles.push(tile("Error", "error_rate", percent(2), (of) => `majority ${percent(2)(of.majority)}`));
  const inForce = confidences.find((row) => row.min_confidence === minimum);
  if (inForce) tiles.push(["Answered", percent(1)(inForce.answered), "over all time", `${percent(1)(inForce.accuracy)} of them rightly`]);
  return tiles;
}

function replicaTiles({ gauges, classes, threshold, min_confidence: minimum }) {
  const tiles = [
    ["Model age", duration(gauges.model_age_seconds), "since its state was saved"],
    ["Model version", count(gauges.model_version), "labelled events learned"],
  ];
  if (classes.length === 2) tiles.push(["Threshold", `${threshold ?? 0.5}`, `for ${classes[1].name}${threshold === null ? ", by default" : ""}`]);
  else tiles.push(["Classes", count(classes.length), `${count(gauges.features)} features`]);
  if (minimum !== null) tiles.push(["Minimum confidence", `${minimum}`, "under it, the model abstains"]);
  return tiles;
}

function trainerTiles({ gauges, classes, labelled, late_labels: late }) {
  const tiles = labelled ? [] : [["Classes", count(classes.length), "no label has been scored yet"]];
  if ("budget_limit" in gauges) tiles.push(["Budget left", count(gauges.budget_left), `of ${count(gauges.budget_limit)} mistakes`]);
  if ("consumer_lag" in gauges) tiles.push(["Lag", count(gauges.consumer_lag), "records not yet taken"]);
  if ("assigned_partitions" in gauges) {
    tiles.push(["Partitions", count(gauges.assigned_partitions), gauges.mixer ? "of this worker, which mixes the group's models" : "of this worker in its group"]);
  }
  if ("waiting_events" in gauges) tiles.push(["Waiting", count(gauges.waiting_events), "events, for a label", `${count(late.joined)} labels joined`]);
  if ("corrected" in late) tiles.push(["Corrected", count(late.corrected), "by a later label", "assumed" in late ? `${count(late.assumed)} labels assumed` : ""]);
  if ("blocked" in late) tiles.push(["Blocked", count(late.blocked), "events, of unknown outcome"]);
  if ("entities" in gauges) tiles.push(["Entities", count(gauges.entities), "with a remembered past"]);
  if ("checkpoint_age_seconds" in gauges) {
    tiles.push(["Checkpoint age", duration(gauges.checkpoint_age_seconds), `one every ${duration(gauges.checkpoint_interval_seconds)}`]);
  }
  return tiles;
}

function showTiles(status) {
  const tiles = [...qualityTiles(status), ...(isReplica(status) ? replicaTiles(status) : trainerTiles(status))];
  if (isReplica(status) || status.requests) tiles.push(["Requests", count(status.requests), `${count(status.failed_requests)} failed`]);
  const tile = ([title, value, ...notes]) => element("div", "tile", muted(title), element("strong", "", value), ...notes.map((note) => element("small", "", note)));
  $("#tiles").replaceChildren(...tiles.map(tile));
}

function showCharts({ history, window: size, all, late_labels: late }) {
  const since = history.length ? new Date(1000 * history[0].time) : null;
  const when = since?.toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  let caption = `In a moving window of ${count(size)} labels, since ${when}.`;
  if ("assumed" in late) caption += " The newest are assumed, and may yet be corrected.";
  else if ("joined" in late) caption += " Each scores the answer that its event got on arrival.";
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

function showCompared({ all, compared }) {
  const measures = [
    ["Error", "error_rate", percent(2)],
    ["Log loss", "log_loss", decimals(3)],
    ["AUC", "auc", decimals(3)],
    ["Average precision", "average_precision", decimals(3)],
  ];
  const rows = () => measures.filter(([, key]) => compared[key] !== null).map(([title, key, format]) => [title, format(all[key]), format(compared[key])]);
  card("compared", Boolean(compared), null, () => table(["All time", "This model", "Compared model"], rows()));
}

function showClasses({ classes, labelled }) {
  const worse = (one) => Math.min(one.precision ?? 1, one.recall ?? 1);
  const rows = classes.toSorted((one, other) => worse(one) - worse(other)).map((one) => {
    const confused = one.taken_for.map((other) => `${other.name} (${count(other.count)})`).join(", ");
    const notes = [confused && `Taken for: ${confused}`, one.features.length && `Speaks for it: ${one.features.join(", ")}`];
    const title = [name(one.name), ...notes.filter(Boolean).map((note) => element("small", "muted", name(note)))];
    return [title, count(one.labelled), rate(one.precision), rate(one.recall)];
  });
  card("classes", classes.length > 2 && labelled > 0, null, () => table(["Class", "Labels", "Precision", "Recall"], rows));
}

function showFields({ fields }) {
  const ordered = [...fields.filter((field) => field.trouble), ...fields.filter((field) => !field.trouble)];
  const withUsual = (format, now, usual) => [format(now), usual === null ? "" : element("small", "muted", `usually ${format(usual)}`)];
  const rows = ordered.map((field) => [
    [name(field.name), field.trouble ? element("span", "pill bad", field.trouble) : ""],
    withUsual(percent(0), field.present, field.usually_present),
    withUsual(figure, field.median, field.usual_median),
    [decimals(2)(field.shift), bar(field.trouble === "shifted" ? "bad" : "model", 0, field.shift ?? 0)],
  ]);
  card("fields", rows.length > 0, null, () => table(["Field", "Present", "Median", "Shift"], rows));
}

function showThresholds({ thresholds, threshold, classes }) {
  const rows = thresholds.map((row) => [`${row.threshold}`, percent(2)(row.flagged), rate(row.precision), rate(row.recall)]);
  const inForce = thresholds.findIndex((row) => row.threshold === (threshold ?? 0.5));
  const caption = `Flagging as ${classes[1]?.name} from each probability up, over all served predictions.`;
  card("thresholds", rows.length > 0, caption, () => marked(table(["Threshold", "Flagged", "Precision", "Recall"], rows), inForce));
}

function showConfidence({ confidences, min_confidence: minimum, classes }) {
  const rows = confidences.map((row) => [`${row.min_confidence}`, rate(row.answered), rate(row.accuracy)]);
  const inForce = confidences.findIndex((row) => row.min_confidence === minimum);
  const isShown = rows.length > 0 && (classes.length > 2 || minimum !== null);
  card("confidence", isShown, null, () => marked(table(["Minimum", "Answered", "Accuracy"], rows), inForce));
}

function showWeights({ weights, classes }) {
  const withBar = signedBars(weights.map((one) => one.weight));
  const hasMany = classes.length > 2;
  const rows = weights.map((one) => [name(one.meaning), hasMany ? name(one.towards) : "", withBar(one.weight)]);
  const caption = `A positive weight speaks for ${hasMany ? "its class" : weights[0]?.towards}.`;
  card("weights", rows.length > 0, caption, () => table(["Feature", hasMany ? "Class" : "", "Weight"], rows));
}

// The charts come last, since their width depends on which other cards are shown.
const SECTIONS = [showState, showReview, showTiles, showCompared, showConfidence, showClasses, showFields, showWeights, showThresholds, showTry, showCharts];

function showTrouble(error) {
  const needsToken = error.status === 401;
  let message = latest ? `${error.message} The figures below are from ${latestAt.toLocaleString()}.` : error.message;
  if (needsToken) message = sessionStorage.getItem("token") ? "That token is not the right one." : "";
  setState(needsToken || error.status === 403 ? "Locked" : "No answer", "bad");
  $("#totals").textContent = "";
  Object.assign($("#trouble"), { textContent: message, hidden: !message });
  $("#sign-in").hidden = !needsToken;
  $("main").classList.add("stale");
}

async function refresh() {
  try {
    latest = await ask("status");
  } catch (error) {
    return showTrouble(error);
  }
  latestAt = new Date();
  $("#trouble").hidden = $("#sign-in").hidden = true;
  Object.assign($("main"), { hidden: false, className: "" });
  for (const show of SECTIONS) show(latest);
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim());
  refresh();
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
