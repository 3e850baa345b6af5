// The box in which to try an event.

import { $, ask, count, element, muted, name, percent, ranked, shortened, signed, signedBars, table } from "./parts.js";

const SHOWN_EFFECTS = 15;
const SHOWN_WORDS = 8;
const SHOWN_ANSWERS = 20;
const EXAMPLE = '{"amount": 120, "city": "Oslo"}';

let status = null;

export function showTry(latest) {
  status = latest;
  $("#try").hidden = !status.can_explain;
  if (status.fields.length && !$("#event").defaultValue) {
    const pairs = status.fields.slice(0, 20).map((field) => `${JSON.stringify(field.name)}: ${field.median ?? '""'}`);
    $("#event").defaultValue = `{${pairs.join(", ")}}`; // what was typed, if anything, stays
  }
}

function verdict(answer) {
  const [likeliest, chance] = ranked(answer)[0] ?? [];
  if (answer.abstained) {
    return ["Abstains. The likeliest class is ", element("strong", "", likeliest), ` at ${percent(1)(chance)}, under the minimum of ${percent(0)(status.min_confidence)}.`];
  }
  const predicts = ["Predicts ", element("strong", "", `${answer.prediction}`)];
  if (status.classes.length === 2) {
    const positive = status.classes[1].name;
    const threshold = status.threshold === null ? "No threshold is set, so the likelier class wins" : `The threshold is ${status.threshold}`;
    return [...predicts, `. The probability of ${positive} is ${percent(1)(answer.probabilities[positive])}. ${threshold}.`];
  }
  return [...predicts, `, with a probability of ${percent(1)(answer.probabilities[`${answer.prediction}`] ?? chance)}.`];
}

function cause({ field, value, words, meaning }) {
  if (meaning) return name(meaning);
  if (!words?.length) return [name(field), " ", muted(name(shortened(JSON.stringify(value), 80)))];
  const chips = words.slice(0, SHOWN_WORDS).map(({ word, effect }) => element("span", `pill ${effect < 0 ? "against" : "for"}`, `${word} ${signed(effect)}`));
  return element("span", "words", name(field), ...chips);
}

function effects({ contributions, bias, score, towards }) {
  const rest = contributions.slice(SHOWN_EFFECTS);
  const rows = contributions.slice(0, SHOWN_EFFECTS).map((one) => [cause(one), one.effect]);
  if (rest.length) rows.push([muted(`the other ${count(rest.length)}`), rest.reduce((sum, one) => sum + one.effect, 0)]);
  rows.push([muted("bias"), bias], [element("strong", "", "total"), score]);
  const withBar = signedBars(rows.map(([, effect]) => effect));
  const headings = ["Field and value", ["Effect towards ", name(`${towards}`)]];
  return table(headings, rows.map(([title, effect]) => [title, withBar(effect)]));
}

function explanation(answer) {
  if (answer.prediction === null && !answer.abstained) return [element("p", "", "The model has not learned a label yet.")];
  const unseen = answer.unseen_fields.join(", ");
  return [
    element("p", "", ...verdict(answer)),
    unseen && element("p", "notice", `The model has never seen, and so leaves out: ${unseen}`),
    effects(answer),
  ];
}

function explanations(answers) {
  if (!answers.length) throw new Error(`The list is empty. Put an event in it, such as ${EXAMPLE}.`);
  const shown = answers.slice(0, SHOWN_ANSWERS).flatMap((answer, index) => [element("h3", "", `Event ${index + 1}`), ...explanation(answer)]);
  if (answers.length > SHOWN_ANSWERS) shown.push(element("p", "muted", `These are the first ${SHOWN_ANSWERS} of ${count(answers.length)} events.`));
  return shown;
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

async function explain(text) {
  if (!text.trim()) throw new Error(`Type an event first, such as ${EXAMPLE}.`);
  // The server is asked first, because it takes more than JSON.parse does, such as NaN.
  const answer = await ask("explain", text).catch((error) => {
    if (error.status !== 400 || isJson(text)) throw error;
    throw new Error(`This is not valid JSON. Check the quotes, commas and braces. An event looks like ${EXAMPLE}.`);
  });
  return Array.isArray(answer) ? explanations(answer) : explanation(answer);
}

$("#try form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const shown = await explain($("#event").value).catch((error) => [element("p", "notice", error.message)]);
  $("#answer").replaceChildren(...shown);
});
