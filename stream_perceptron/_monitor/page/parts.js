// What the sections of the page share: formats, elements, and requests to the server.
// Everything from the server goes into the page as text, never as markup.

export const $ = (selector) => document.querySelector(selector);

// Formats

const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));
export const count = orDash((value) => value.toLocaleString("en"));
export const figure = orDash((value) => value.toLocaleString("en", { maximumSignificantDigits: 4 }));
export const decimals = (places) => orDash((value) => value.toFixed(places));
export const percent = (places) => orDash((value) => `${(100 * value).toFixed(places)}%`);
export const signed = (value) => value.toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3, signDisplay: "exceptZero" });

export function duration(seconds) {
  if (seconds < 1) return `${seconds.toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function shortened(text, longest) {
  const characters = [...text];
  return characters.length > longest ? `${characters.slice(0, longest).join("")}…` : text;
}

// [name, probability] for each class of an answer, the likeliest first.
export const ranked = (answer) => Object.entries(answer.probabilities).sort((one, other) => other[1] - one[1]);

// Elements

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const muted = (...children) => element("span", "muted", ...children);

// A user's name is shown whole. A long one wraps, after a dot or an underscore where it can.
export function name(text) {
  return element("span", "name", ...text.split(/(?<=[._=:])(?!\d)/).flatMap((part) => [part, element("wbr")]));
}

export function table(headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", ...[cell].flat())));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", row("th", headings)), body);
}

export function bar(style, from, width) {
  const fill = element("i");
  Object.assign(fill.style, { left: `${100 * from}%`, width: `${100 * width}%` });
  return element("span", `bar ${style}`, fill);
}

// Gives a function from a value to its figure and bar, on a scale that all the values fit.
export function signedBars(values) {
  const largest = Math.max(...values.map(Math.abs), Number.MIN_VALUE);
  return (value) => {
    const width = Math.abs(value) / largest / 2;
    return [signed(value), value < 0 ? bar("signed against", 0.5 - width, width) : bar("signed for", 0.5, width)];
  };
}

// Requests

// JavaScript would round an id of 17 digits. The server takes the same digits as text.
function keepingLongIds(key, value, context) {
  return key === "id" && Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

export async function ask(route, body) {
  const token = sessionStorage.getItem("token");
  // A header holds bytes, and the server compares them with the token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  let response, answer;
  try {
    response = await fetch(route, {
      method: body === undefined ? "GET" : "POST",
      headers: token ? { Authorization: `Bearer ${bytes}` } : {},
      signal: AbortSignal.timeout(15000),
      body,
    });
    answer = JSON.parse(await response.text(), keepingLongIds);
  } catch {
    throw new Error("The server does not answer.");
  }
  if (!response.ok) throw Object.assign(new Error(`The server says: ${answer.error}.`), { status: response.status });
  return answer;
}
