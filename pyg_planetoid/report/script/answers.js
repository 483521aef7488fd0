// The labels typed into the page, by node name. The browser keeps them over a reload if it may.
const storageKey = `pyg-planetoid ${page.run}`;
const answers = new Map();
try {
  for (const pair of JSON.parse(localStorage.getItem(storageKey)) ?? []) answers.set(...pair);
} catch {}

// A class that exists keeps its own spelling.
function spelled(text) {
  const parts = (page.multiLabel ? text.split(";") : [text]).map((part) => part.trim());
  const respell = (part) =>
    classes.includes(part) ? part : (classes.find((name) => fold(name) === fold(part)) ?? part);
  return parts.filter(Boolean).map(respell);
}

function setAnswer(input) {
  const name = names[input.dataset.answer];
  const label = spelled(input.value).join(";");
  if (label) answers.set(name, label);
  else answers.delete(name);
  try {
    localStorage.setItem(storageKey, JSON.stringify([...answers]));
  } catch {}
  showAnswers(input);
}

function showAnswers(beingTyped) {
  for (const input of $$("[data-answer]")) {
    if (input !== beingTyped) input.value = answers.get(names[input.dataset.answer]) ?? "";
  }
  if (!$("#download")) return;
  const added = new Set([...answers.values()].flatMap(spelled).filter((c) => !classes.includes(c)));
  $("#download").disabled = !answers.size;
  $("#answered").textContent = answers.size
    ? `${answers.size} labelled. Train again with --labels new-labels.csv added.` +
      (added.size ? ` New classes: ${[...added].join(", ")}.` : "")
    : "";
}

// As io/spreadsheet.py writes it: what a spreadsheet would run gets an apostrophe.
function cell(text) {
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text);
  if (/^[=+@\t\r-]/.test(text) && !isNumber) text = `'${text}`;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download() {
  const lines = [["node", "label"], ...answers].map((row) => `${row.map(cell).join(",")}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  element("a", { href, download: "new-labels.csv" }).click();
}
