// The server draws every view. This adds the theme, keys, tracing on the map and the live tail.
// It writes only textContent: the page's Content-Security-Policy refuses markup from strings.

/** How many queries the tail keeps on the page. */
const KEPT_QUERIES = 500;

/** @typedef {{tone: string, cells: string[]}} Row */
/** @typedef {{rows: Row[], missed: number, notes: string[], ended: boolean}} Batch */

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? usual) === "dark" ? "light" : "dark";
  setTheme(theme);
  localStorage.setItem("theme", theme);
}

/** @param {HTMLElement} button */
async function copyLink(button) {
  const label = button.textContent;
  await navigator.clipboard.writeText(location.href);
  button.textContent = "Copied";
  button.addEventListener("blur", () => button.replaceChildren(label ?? ""), { once: true });
}

/**
 * Lights a node's edges and neighbours, and returns the neighbours.
 * @param {HTMLElement} map
 * @param {EventTarget | null} target
 */
function trace(map, target) {
  const id = target instanceof Element ? target.closest(".node")?.id : undefined;
  const ids = new Set([id]);
  for (const edge of all(".edge", map)) {
    const ends = (edge.dataset.ends ?? "").split(" ");
    if (edge.classList.toggle("traced", ends.includes(id ?? ""))) {
      for (const end of ends) ids.add(end);
    }
  }
  map.classList.toggle("tracing", ids.size > 1);
  return all(".node", map).filter((node) => node.classList.toggle("traced", ids.has(node.id)));
}

/**
 * Up and down stay in a column. Left and right follow an edge, if there is one.
 * @param {HTMLElement} map
 * @param {KeyboardEvent} event
 */
function moveOnMap(map, event) {
  const node = /** @type {HTMLElement} */ (event.target);
  const columns = all(".column", map).map((column) => all(".node", column));
  const place = columns.findIndex((column) => column.includes(node));
  const own = columns[place];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const right = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!own || event.altKey || event.metaKey || !(down || right)) return;
  event.preventDefault();
  const beside = columns[place + (right ?? 0)] ?? [];
  const linked = trace(map, node).find((other) => beside.includes(other));
  (down ? own[own.indexOf(node) + down] : (linked ?? beside[0]))?.focus();
}

/** @param {HTMLElement} map */
function setUpMap(map) {
  map.addEventListener("pointerover", (event) => trace(map, event.target));
  map.addEventListener("focusin", (event) => trace(map, event.target));
  map.addEventListener("pointerleave", () => trace(map, null));
  map.addEventListener("focusout", () => trace(map, null));
  map.addEventListener("keydown", (event) => moveOnMap(map, event));
}

/** @param {HTMLTableElement} table */
function setUpTail(table) {
  const [status] = all("#status");
  const [pause] = all("#pause");
  const body = table.tBodies[0];
  if (!status || !pause || !body) return;
  /** @type {EventSource | null} */
  let stream = null;
  let missed = 0;
  let note = "";

  /** @param {string} why */
  const stop = (why) => {
    stream?.close();
    stream = null;
    status.textContent = why;
    pause.textContent = "Resume";
  };
  /** @param {Batch} batch */
  const show = (batch) => {
    for (const { tone, cells } of batch.rows) {
      const row = body.insertRow(0);
      row.className = tone;
      for (const cell of cells) row.insertCell().textContent = cell;
    }
    while (body.rows.length > KEPT_QUERIES) body.deleteRow(-1);
    missed += batch.missed;
    note = batch.notes.at(-1) ?? note;
    const text = ["Live", note, missed ? `${missed} queries came too fast to show` : ""];
    const line = text.filter(Boolean).join(" · ");
    if (batch.ended) stop(`Ended: ${note}`);
    else if (status.textContent !== line) status.textContent = line;
  };
  const start = () => {
    stream = new EventSource(table.dataset.stream ?? "");
    stream.onmessage = (event) => show(JSON.parse(event.data));
    stream.onerror = () => stop("The connection to portolan ui was lost");
    pause.textContent = "Pause";
  };
  // A browser has six connections to the page, and a server takes few tails at once.
  let isWanted = !table.hasAttribute("data-paused");
  const follow = () => {
    if (document.hidden || !isWanted) stop("Paused");
    else if (!stream) start();
  };
  pause.addEventListener("click", () => {
    isWanted = !stream;
    follow();
  });
  document.addEventListener("visibilitychange", follow);
  follow();
}

// Before the first paint, so that the other theme never flashes.
setTheme(localStorage.getItem("theme"));

addEventListener("DOMContentLoaded", () => {
  for (const button of all("#theme")) button.addEventListener("click", switchTheme);
  for (const button of all("#copy")) button.addEventListener("click", () => copyLink(button));
  for (const map of all(".map")) setUpMap(map);
  for (const table of all("#queries")) setUpTail(/** @type {HTMLTableElement} */ (table));
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    all("#search")[0]?.focus();
  }
});
