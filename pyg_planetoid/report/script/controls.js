// The search, the legend, sorting and the threshold, and what any click or key sets off.
let matches = [];

function search() {
  const text = $("#search").value.trim();
  matches = text ? find(text) : [];
  const hint = nodes.checksums ? " (most names in this large graph are found only whole)" : "";
  const count = text ? `${matches.length.toLocaleString("en")} found${hint}` : "";
  $("#found").replaceChildren(count, ...matches.slice(0, 8).map(nodeLink));
  markOnMap(matches);
}

function showOnly(c) {
  onlyClass = onlyClass === c ? null : c;
  for (const button of $$("[data-class]")) {
    button.setAttribute("aria-pressed", +button.dataset.class === onlyClass);
  }
  draw();
}

function sortBy(button) {
  const heading = button.parentNode;
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] ?? button.dataset.sort;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const body = heading.closest("table").tBodies[0];
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...body.rows].sort((...pair) => {
    const [a, b] = pair.map((line) => line.cells[heading.cellIndex]);
    if (!a.dataset.value) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    // A score that does not exist is -1, and comes last either way.
    return (a.dataset.value < 0) - (b.dataset.value < 0) || sign * (a.dataset.value - b.dataset.value);
  });
  body.append(...rows);
}

function showThreshold() {
  const [threshold, precision, recall, taken] = ["threshold", "precision", "recall", "taken"].map(
    (key) => page.curve[key][$("#cut").value],
  );
  const strong = (text) => element("strong", {}, text);
  const share = (value) => strong(`${(100 * value).toFixed(1)}%`);
  $("#marker").setAttribute("d", `M${100 * recall} ${100 - 100 * precision}h0.001`);
  $("#cut").setAttribute("aria-valuetext", `threshold ${threshold.toPrecision(3)}`);
  $("#at-cut").replaceChildren(
    ...["From a probability of ", strong(threshold.toPrecision(3)), " up, precision is ", share(precision)],
    ...[" and recall ", share(recall), " on the held-out labels. That takes in "],
    ...[strong(taken.toLocaleString("en")), " of the unlabelled nodes."],
  );
}

document.onclick = ({ target }) => {
  const button = target.closest("button");
  const wanted = button?.dataset ?? {};
  if (wanted.node) showNode(+wanted.node);
  if (wanted.more) showClass(+wanted.more);
  if (wanted.class) showOnly(+wanted.class);
  if (wanted.sort) sortBy(button);
  if (button?.id === "close") closePanel();
  if (button?.id === "download") download();
};
document.oninput = ({ target }) => {
  if (target.dataset.answer) setAnswer(target);
  if (target.id === "search") search();
  if (target.id === "cut") showThreshold();
};
document.onchange = ({ target }) => target.dataset.answer && showAnswers();
document.onkeydown = (event) => {
  const { key, target } = event;
  if (key === "Escape") closePanel();
  if (key === "Enter" && target.id === "search" && matches.length) showNode(matches[0]);
  if (key === "Enter" && target.dataset.answer) {
    (target.closest("tr")?.nextElementSibling?.querySelector("input") ?? target.closest("section")?.querySelector("#download"))?.focus();
    event.preventDefault();
  }
  const sibling = { ArrowDown: target.nextElementSibling, ArrowUp: target.previousElementSibling }[key];
  if (target.dataset.class && sibling) {
    [target.tabIndex, sibling.tabIndex] = [-1, 0];
    sibling.focus();
    event.preventDefault();
  }
};

showAnswers();
if (page.curve) showThreshold();
draw();
document.body.dataset.ready = "";
