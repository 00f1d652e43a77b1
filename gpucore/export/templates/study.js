const MAX_RESULTS = 50;
const genes = JSON.parse(document.getElementById("genes").textContent);
const everyGene = [...genes.names.keys()];
const kinds = ["family", "cluster"].filter((kind) => kind in genes);
const spellings = everyGene.map((gene) =>
  [genes.names[gene], genes.symbols[gene]].filter(Boolean).map((name) => name.toLowerCase()));
const kme = (kind, gene) => (genes[kind].kme[gene] / 100).toFixed(2);

// Whole names come first. A list, with commas or spaces between its genes, finds whole names only.
function find(text) {
  const words = new Set([text, ...text.split(/[\s,;]+/)]);
  const whole = everyGene.filter((gene) => spellings[gene].some((name) => words.has(name)));
  const parts = everyGene.filter((gene) => spellings[gene].some((name) => name.includes(text)));
  return [...new Set([...whole, ...parts])];
}

function addResult(body, gene) {
  const row = body.insertRow(), name = genes.names[gene], symbol = genes.symbols[gene];
  row.insertCell().append(symbol && symbol !== name ? `${symbol} (${name})` : name);
  for (const kind of kinds) {
    const cell = row.insertCell(), label = genes[kind].labels[gene];
    if (label < 0) {
      cell.append(kind === "cluster" && genes.reasons[gene] ? `none: ${genes.reasons[gene]}` : "none");
      continue;
    }
    const link = document.createElement("a"), id = `${kind}-${label}`;
    link.href = `#${id}`;
    link.append(document.querySelector(`#${id} b`)?.textContent ?? genes[kind].names[label]);
    cell.append(link, `, kME ${kme(kind, gene)}`);
  }
}

document.getElementById("search").addEventListener("input", ({ target }) => {
  const text = target.value.trim().toLowerCase(), found = text ? find(text) : [];
  const table = document.getElementById("results");
  table.hidden = !found.length;
  table.tBodies[0].replaceChildren();
  found.slice(0, MAX_RESULTS).forEach((gene) => addResult(table.tBodies[0], gene));
  const cut = found.length > MAX_RESULTS ? `; the first ${MAX_RESULTS} are shown` : "";
  document.getElementById("found").textContent = text && `${found.length} found${cut}`;
});

document.getElementById("colour-by")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll("#samples .figures").forEach((view, position) => {
    view.hidden = position !== target.selectedIndex;
  });
});

function listGenes(list) {
  const [kind, label] = list.closest(".card").id.split("-"), { labels, kme: closeness } = genes[kind];
  const members = everyGene.filter((gene) => labels[gene] === Number(label));
  members.sort((a, b) => Math.abs(closeness[b]) - Math.abs(closeness[a]));
  list.lastChild.textContent = members.map((gene) => genes.symbols[gene] || genes.names[gene]).join(", ");
}

function download(figure) {
  const text = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = `${figure.dataset.name}.svg`;
  link.click();
}

function reveal(hash) {
  const card = document.getElementById(hash.slice(1));
  for (let box = card?.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  card?.scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("figure button")) download(target.parentElement);
  else if (target.matches(".genes summary")) listGenes(target.parentElement);
  else if (target.closest("a[href^='#']")) reveal(target.closest("a").getAttribute("href"));
});
reveal(location.hash);
