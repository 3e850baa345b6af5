// Labelling the events that wait, one at a time.

import { $, ask, count, element, muted, name, percent, ranked, shortened } from "./parts.js";

const FETCHED = 20;
const MAX_FETCHED = 500; // the most that /review gives
const SHOWN_CLASSES = 9; // one for each digit key
const SHOWN_LABELLED = 5;
const PROGRESS_SPAN = 20; // labels

let status = null;
let current = null; // the event on show, which a refresh never replaces
let isBusy = false;
let labelled = []; // in this tab, the latest first; each has the event and its `given` label
const skipped = new Set();

export async function showReview(latest) {
  status = latest;
  $("#review").hidden = !status.has_inbox;
  if (status.has_inbox && !current) await exclusively(showNext);
}

// A second key press must not label an event that its reader has not yet seen.
async function exclusively(action) {
  if (isBusy) return;
  isBusy = true;
  $("#review").ariaBusy = "true";
  try {
    await action();
    $("#review .notice").hidden = true;
  } catch (error) {
    Object.assign($("#review .notice"), { textContent: error.message, hidden: false });
  }
  isBusy = false;
  $("#review").ariaBusy = "false";
}

async function showNext() {
  current = null;
  try {
    const waiting = await ask(`review?limit=${Math.min(FETCHED + skipped.size, MAX_FETCHED)}`);
    current = waiting.find((one) => !skipped.has(one.id)) ?? null;
  } finally {
    draw();
  }
}

// The likeliest classes first. A class that was typed in this tab is offered at once.
function classNames() {
  const likeliest = current ? ranked(current).map(([text]) => text) : [];
  return [...new Set([...likeliest, ...status.classes.map((one) => one.name), ...labelled.map((one) => one.given)])];
}

function label(text) {
  return exclusively(async () => {
    const known = status.classes.find((one) => one.name === text);
    const { outcome } = await ask("labels", JSON.stringify({ id: current.id, label: known?.label ?? text }));
    const event = current;
    $("#new-class").value = "";
    $("#new-class").blur();
    if (outcome !== "waiting") labelled = [{ ...event, given: text }, ...labelled.filter((one) => one.id !== event.id)].slice(0, PROGRESS_SPAN);
    await showNext();
    if (outcome === "waiting") throw new Error(`The event ${event.id} no longer waits for a label, so nothing was learned.`);
    const wasLabelledElsewhere = outcome === "corrected" && !event.given && !("assumed" in status.late_labels);
    if (wasLabelledElsewhere) throw new Error(`The event ${event.id} had just been given another label, which yours has replaced.`);
  });
}

function skip() {
  return exclusively(() => {
    if (!current.given) skipped.add(current.id);
    return showNext();
  });
}

function change(event) {
  if (isBusy) return;
  current = event;
  draw();
}

function button(style, action, ...children) {
  return Object.assign(element("button", style, ...children), { type: "button", onclick: action });
}

const asText = (value) => (typeof value === "string" ? value : shortened(JSON.stringify(value), 500));

function choice(text, index) {
  // The second click of a double click would land on the next event.
  const choose = (click) => click.detail > 1 || label(text);
  const chance = current.probabilities[text];
  const parts = [element("kbd", "", `${index + 1}`), name(text), muted(chance === undefined ? "" : percent(0)(chance))];
  const reasons = Object.hasOwn(current.reasons, text) ? current.reasons[text] : [];
  return button("choice", choose, ...parts, element("small", "muted", reasons.map((one) => shortened(one, 60)).join(" · ")));
}

function caption() {
  if (current?.given) return `You labelled ${current.id} as ${current.given}. Choose the right class.`;
  if (current) return `Event ${current.id}. ${classNames().length ? "Choose its class." : "Type its class to teach the model its first label."}`;
  return skipped.size ? `Nothing else waits for a label. You skipped ${count(skipped.size)}: reload to see them again.` : "Nothing waits for a label. Events that are posted to /events show here.";
}

// The tiles score the answer that an event got on arrival, and so trail a model that is being taught.
function progress() {
  if (!labelled.length) return "";
  const agreed = labelled.filter((one) => ranked(one)[0]?.[0] === one.given).length;
  return `The model's first choice was yours for ${agreed} of your last ${labelled.length}.`;
}

// "Billing" beside "billing" is a slip far more often than a new class.
function knownClass(typed) {
  return classNames().find((text) => text === typed) ?? classNames().find((text) => text.toLowerCase() === typed.toLowerCase());
}

// A class stays in the model for good, so the button says when a typo would add one.
function nameTheButton() {
  const typed = $("#new-class").value.trim();
  $("#label-as-typed").textContent = typed && knownClass(typed) === undefined ? "Add class" : "Label";
}

function draw() {
  $("#review > p").textContent = caption();
  $("#progress").textContent = progress();
  const example = `curl ${new URL("events", location)} -d '{"body": "I was charged twice"}'`;
  Object.assign($("#first-event"), { textContent: example, hidden: current !== null || status.events > 0 });
  nameTheButton();
  $("#waiting").hidden = !current;
  if (current) {
    const fields = Object.entries(current.event).flatMap(([field, value]) => [element("dt", "muted", name(field)), element("dd", "", asText(value))]);
    $("#waiting dl").replaceChildren(...fields);
    $("#choices").replaceChildren(...classNames().slice(0, SHOWN_CLASSES).map(choice));
    $("#known-classes").replaceChildren(...classNames().map((text) => new Option(text, text)));
  }
  const rows = labelled.slice(0, SHOWN_LABELLED).map((event) => {
    const start = shortened(Object.values(event.event).map(asText).join(" · "), 90);
    return element("li", "", element("strong", "", name(event.given)), muted(start), button("plain", () => change(event), "Change"));
  });
  $("#labelled").replaceChildren(...rows);
}

$("#review form").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = $("#new-class").value.trim();
  if (typed) label(knownClass(typed) ?? typed);
});

$("#new-class").addEventListener("input", nameTheButton);
$("#skip").addEventListener("click", skip);

addEventListener("keydown", (event) => {
  if (event.key === "Escape") $("#new-class").blur();
  const isTyping = event.target.matches("input, textarea");
  if (!status?.has_inbox || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "u" && labelled.length) change(labelled[0]);
  if (!current) return;
  if (/^[1-9]$/.test(event.key)) $("#choices").children[event.key - 1]?.click();
  if (event.key === "s") skip();
  if (event.key === "n") {
    event.preventDefault();
    $("#new-class").focus();
  }
});
