// The panel that says why a node got its class, or lists a class's likeliest nodes.
const panel = $("#panel");
let opener = null; // What had the focus, and gets it back.
let shown = 0; // Counts the requests, so that a slow one cannot replace a later one.

const muted = (text) => element("span", { className: "muted" }, text);
const note = (text) => element("p", { className: "note" }, text);
const row = (...cells) => element("tr", {}, ...cells.map((c) => element("td", {}, ...[c].flat())));

function part(id, title, rows) {
  return rows.length ? [element("h3", {}, ...[title].flat()), element("table", { id }, ...rows)] : [];
}

function openPanel(title, ...content) {
  if (!panel.contains(document.activeElement)) opener = document.activeElement;
  const heading = element("h2", { tabIndex: -1 }, title);
  panel.lastChild.replaceChildren(heading, ...content);
  panel.hidden = false;
  panel.scrollTop = 0;
  showAnswers();
  heading.focus({ preventScroll: true });
}

function closePanel() {
  if (panel.hidden) return;
  panel.hidden = true;
  markOnMap([]);
  opener?.focus();
}

function showClass(c) {
  shown++;
  const rows = page.likeliest[c].map(([node, p]) => row(nodeLink(node), `${(100 * p).toFixed(1)}%`));
  openPanel(className(c), ...part("likeliest", "Likeliest unlabelled nodes", rows));
  markOnMap(page.likeliest[c].map(([node]) => node));
}

async function showNode(node) {
  const request = ++shown;
  const evidence = await evidenceOf(node);
  if (request !== shown) return;
  const given = classesOf(node).flatMap((c) => [className(c), " "]);
  const content = [element("p", {}, ...given, muted(isKnown(node) ? "known" : `predicted, ${nodes.percent[node]}%`))];
  if (!isKnown(node)) {
    const input = element("input", { autocomplete: "off" });
    input.setAttribute("list", "class-names");
    input.dataset.answer = node;
    content.push(element("label", {}, "Your label", input));
  }
  if (evidence) {
    // A short row of the user's own table says best what the node is.
    const parts = [reasons(...evidence), columns(...evidence)];
    content.push(...(evidence[0].cells?.length < 6 ? parts.reverse() : parts).flat(), ...neighbours(...evidence));
  } else {
    content.push(note("The page has no room for this node's evidence. The command pyg-planetoid explain gives it."));
  }
  openPanel(names[node], ...content);
  markOnMap([node]);
}

function weightOf(hundredths) {
  const text = `${hundredths > 0 ? "+" : "−"}${(Math.abs(hundredths) / 100).toFixed(2)}`;
  return element("span", { className: hundredths > 0 ? "for" : "against" }, text);
}

function number(value) {
  if (Number.isNaN(value)) return "missing";
  return String(+value.toPrecision(Math.abs(value) >= 1e5 ? 6 : 5));
}

function reasons(block, at) {
  const chances = block.classes.row(at).flatMap((c, i) => {
    const percent = block.percent.row(at)[i];
    const bar = element("span", { className: "bar" });
    Object.assign(bar.style, { width: `${percent}px`, background: colors[c] });
    return percent || !i ? [row(className(c), [bar, ` ${percent}%`])] : [];
  });

  const length = block.paths.width / block.pulls.width;
  const labels = block.pulls.row(at).flatMap((pull, i) => {
    if (!pull) return [];
    const [end, ...back] = block.paths.row(at).slice(i * length, (i + 1) * length).filter((n) => n >= 0);
    const way = back.reverse().flatMap((node, step) => [step ? " › " : "by way of ", nodeLink(node)]);
    const given = classesOf(end).flatMap((c) => [" ", className(c)]);
    return [row([nodeLink(end), ...given, element("small", {}, ...(way.length ? way : ["linked"]))], weightOf(pull))];
  });

  const [column, isOwn, weight, rank, value] = ["column", "isOwn", "weight", "rank", "value"].map((key) => block[key].row(at));
  const features = weight.flatMap((pull, i) => {
    if (!pull) return [];
    const name = block.titles.get(column[i]).filter((text) => text !== null).join(": ");
    let text = isOwn[i] ? [name] : [name, muted(", in nodes nearby")];
    if (rank[i] >= 0 && isOwn[i]) {
      const level = rank[i] < 33 ? "low" : rank[i] < 66 ? "usual" : "high";
      text = [`${name} = ${number(value[i])}`, muted(` (${level})`)];
    } else if (rank[i] >= 0) {
      text = [name, muted(` is ${rank[i] >= 50 ? "above" : "below"} the usual nearby`)];
    }
    return [row(text, weightOf(pull))];
  });

  const said = part("chances", "The model says", chances);
  if (!labels.length && !weight.some((pull, i) => pull && column[i] >= 0)) {
    return [...said, note(page.notes.none)];
  }
  const about = () => muted(` for and against ${classes[block.classes.row(at)[0]]}`);
  return [
    ...said,
    ...part("labels", ["Known labels", about()], labels),
    ...part("features", ["Features", about()], features),
    ...(page.notes.rough ? [note(page.notes.rough)] : []),
  ];
}

const some = (count, all) => muted(count < all ? ` ${count} of ${all.toLocaleString("en")}` : "");

function columns(block, at) {
  const cells = new Map(block.cells?.map(([title, column]) => [title, [column[at] || "–"]]));
  const entries = block.entries?.row(at).filter((column) => column >= 0) ?? [];
  entries.forEach((column, i) => {
    const [title, word] = block.titles.get(column);
    cells.set(title, [...(cells.get(title) ?? []), word ?? number(block.values.row(at)[i])]);
  });
  const rows = [...cells].map(([title, texts]) => row(muted(title), texts.join(", ")));
  return part("columns", ["Its own columns", some(entries.length, block.sizes?.[at] ?? 0)], rows);
}

function neighbours(block, at) {
  const listed = block.neighbours.row(at).filter((node) => node >= 0);
  const rows = listed.map((node) => row(nodeLink(node), node < numTargets ? muted(labelOf(node)) : ""));
  if (!rows.length) return [element("h3", {}, "It has no neighbours")];
  return part("neighbours", ["Neighbours", some(rows.length, block.degree[at])], rows);
}
