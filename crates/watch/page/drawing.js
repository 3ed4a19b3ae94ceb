// The three canvases. Thousands of tables and shards would be too many elements.

const SHARD_PHASES = { p: "waiting", r: "reading", d: "verified", f: "failed" };

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const clock = (at) => new Date(at * 1000).toLocaleTimeString([], { hourCycle: "h23" });

function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const [pen, style, known] = [canvas.getContext("2d"), getComputedStyle(canvas), {}];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height, colour: (name) => (known[name] ??= style.getPropertyValue(`--${name}`)) };
}

// Halves the tables by weight, and the box along its longer side. Areas go by the root of the size, or the largest
// table would hide all others.
function layOut(tables, width, height) {
  const [sums, boxes] = [[0], []];
  tables.forEach((table, at) => sums.push(sums[at] + Math.sqrt(Math.max(table.size, 1))));
  const split = (from, to, x, y, w, h) => {
    if (to - from === 1) return boxes.push({ table: tables[from], x, y, w, h });
    let cut = from + 1;
    while (cut < to - 1 && sums[cut + 1] <= (sums[from] + sums[to]) / 2) cut++;
    const share = (sums[cut] - sums[from]) / (sums[to] - sums[from]);
    const [dx, dy] = w > h ? [w * share, 0] : [0, h * share];
    split(from, cut, x, y, dx || w, dy || h);
    split(cut, to, x + dx, y + dy, w - dx, h - dy);
  };
  if (tables.length) split(0, tables.length, 0, 0, width, height);
  return boxes;
}

// Returns what finds the table under the pointer.
export function drawMap(canvas, tables, chosen) {
  const { pen, width, height, colour } = begin(canvas);
  const boxes = layOut(tables, width, height);
  for (const { table, x, y, w, h } of boxes) {
    const gap = Math.min(2, w / 6, h / 6);
    pen.fillStyle = colour(table.phase);
    pen.fillRect(x, y, w - gap, h - gap);
    if (table.phase === "reading") {
      const unread = (h - gap) * Math.max(0, 1 - table.rows / Math.max(table.expected_rows, 1));
      pen.fillStyle = `${colour("card").trim().padEnd(7, "f")}55`;
      pen.fillRect(x, y, w - gap, unread);
    }
    if (w > 56 && h > 22) {
      pen.save();
      pen.beginPath();
      pen.rect(x, y, w - 6, h);
      pen.clip();
      pen.fillStyle = colour(table.phase === "waiting" ? "ink" : "on-phase");
      pen.fillText(table.name, x + 6, y + 16);
      pen.restore();
    }
    if (table === chosen) {
      [pen.strokeStyle, pen.lineWidth] = [colour("ink"), 2];
      pen.strokeRect(x + 1, y + 1, w - gap - 2, h - gap - 2);
    }
  }
  return ({ offsetX, offsetY }) =>
    boxes.find(({ x, y, w, h }) => offsetX >= x && offsetX < x + w && offsetY >= y && offsetY < y + h)?.table;
}

// Where shards outnumber the cells, a cell shows the most notable of its own.
export function drawShards(canvas, shards) {
  const { pen, width, height, colour } = begin(canvas);
  const room = (side) => Math.floor(width / side) * Math.floor(height / side);
  let side = 21;
  while (side > 3 && room(side) < shards.length) side--;
  const [each, columns] = [Math.ceil(shards.length / Math.max(room(side), 1)), Math.floor(width / side)];
  for (let cell = 0; cell * each < shards.length; cell++) {
    const own = shards.slice(cell * each, (cell + 1) * each);
    pen.fillStyle = colour(SHARD_PHASES[[..."frpd"].find((letter) => own.includes(letter))]);
    const drawn = side - (side > 8 ? 2 : 1);
    pen.fillRect((cell % columns) * side, Math.floor(cell / columns) * side, drawn, drawn);
  }
}

export function drawChart(canvas, samples) {
  const { pen, width, height, colour } = begin(canvas);
  const [left, right, top, bottom] = [54, width - 30, 10, height - 22];
  const mostRows = Math.max(2, ...samples.map((sample) => sample.rows_per_second));
  const mostReads = 2 * Math.ceil(Math.max(1, ...samples.flatMap((it) => [it.allowed, it.reading])) / 2);
  for (const share of [0, 0.5, 1]) {
    const y = bottom - share * (bottom - top);
    pen.fillStyle = colour("line");
    pen.fillRect(left, y, right - left, 1);
    [pen.fillStyle, pen.textAlign] = [colour("quiet"), "right"];
    pen.fillText(compact(mostRows * share), left - 6, y + 4);
    pen.textAlign = "left";
    pen.fillText(mostReads * share, right + 6, y + 4);
  }
  if (samples.length < 2) return;
  const [first, last] = [samples[0].at, samples.at(-1).at];
  pen.fillText(clock(first), left, height - 4);
  pen.textAlign = "right";
  pen.fillText(clock(last), right, height - 4);
  const line = (field, most, phase, dashes) => {
    pen.beginPath();
    for (const sample of samples) {
      const x = left + ((sample.at - first) / (last - first)) * (right - left);
      pen.lineTo(x, bottom - (sample[field] / most) * (bottom - top));
    }
    [pen.strokeStyle, pen.lineWidth, pen.lineJoin] = [colour(phase), 2, "round"];
    pen.setLineDash(dashes);
    pen.stroke();
  };
  line("reading", mostReads, "ready", []);
  line("allowed", mostReads, "source_changed", [5, 4]);
  line("rows_per_second", mostRows, "reading", []);
}
