// What would make a page hard to read, as the browser has laid it out.

const all = (selector) => [...document.querySelectorAll(selector)];

/** The relative luminance of colours that are painted over each other (WCAG 2.2). */
function luminance(colours) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  for (const colour of colours) {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
  }
  const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
    .map((byte) => byte / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function faintText() {
  const texts = new Map();
  for (const element of all("body *:not(title)")) {
    if (![...element.childNodes].some((node) => node.data?.trim())) continue;
    const layers = [getComputedStyle(element).color];
    for (let above = element; above; above = above.parentElement) {
      layers.unshift(getComputedStyle(above).backgroundColor);
    }
    texts.set(layers.join(";"), element.textContent);
  }
  return [...texts].flatMap(([key, text]) => {
    const layers = key.split(";");
    const pair = [luminance(layers), luminance(layers.slice(0, -1))].map((light) => light + 0.05);
    const contrast = Math.max(...pair) / Math.min(...pair);
    return contrast < 4.5 ? [`${text} has a contrast of ${contrast}`] : [];
  });
}

function strayEdges() {
  return all(".map .edge").flatMap((edge) =>
    edge.dataset.ends.split(" ").flatMap((id, end) => {
      const point = edge.getPointAtLength(end * edge.getTotalLength());
      const { x, y } = point.matrixTransform(edge.getScreenCTM());
      const row = document.getElementById(id).getBoundingClientRect();
      const across = Math.min(Math.abs(x - row.left), Math.abs(x - row.right));
      return Math.abs(y - row.top - row.height / 2) > 1 || across > 8
        ? [`an edge misses ${id}`]
        : [];
    }),
  );
}

// biome-ignore lint/correctness/noUnusedVariables: looks.rs calls it.
function faults() {
  const isTooWide = document.documentElement.scrollWidth > innerWidth;
  return [...faintText(), ...strayEdges(), ...(isTooWide ? ["the page scrolls sideways"] : [])];
}
