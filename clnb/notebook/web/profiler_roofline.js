import { h } from "./dom.js";

const CHART = { width: 460, height: 250, left: 52, right: 448, top: 10, bottom: 212 };

/** Three digits at most, with a prefix such as M or G. */
export function compact(number) {
  const rounded = Number(number.toPrecision(3));
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(rounded) / 3)));
  return `${Number((rounded / 1000 ** power).toPrecision(3))}${["", "k", "M", "G", "T", "P"][power]}`;
}

/** A logarithmic axis over whole decades, which leaves room around all the values. */
function logAxis(values, from, to) {
  const logs = values.map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...logs) - 0.2), Math.ceil(Math.max(...logs) + 0.2)];
  const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const stride = Math.ceil((high - low) / 7);
  const decades = Array.from({ length: Math.floor((high - low) / stride) + 1 }, (_, i) => 10 ** (low + i * stride));
  return { at, decades, least: 10 ** low, most: 10 ** high };
}

/** The two roofs, and the launch as a point. One without float operations has no place on it. */
export function rooflineChart({ intensity, operations, peak_operations, peak_bytes }, name) {
  const { left, right, top, bottom } = CHART;
  const ridge = peak_operations / peak_bytes;
  const hasPoint = operations > 0;
  const x = logAxis([ridge / 10, ridge * 10, ...(hasPoint && intensity ? [intensity] : [])], left, right);
  const y = logAxis([x.least * peak_bytes, peak_operations, ...(hasPoint ? [operations] : [])], bottom, top);
  const label = (text, at, anchor = "middle", kind = "") => h(`text.${kind}`, { ...at, "text-anchor": anchor }, text);
  const [start, corner] = [[left, y.at(x.least * peak_bytes)], [x.at(ridge), y.at(peak_operations)]];
  const slope = (Math.atan2(corner[1] - start[1], corner[0] - start[0]) * 180) / Math.PI;
  const middle = start.map((each, axis) => (each + corner[axis]) / 2);

  function point() {
    const own = intensity ?? x.most;
    const [cx, cy, roof] = [x.at(own), y.at(operations), y.at(Math.min(peak_operations, own * peak_bytes))];
    const isRight = cx > (left + right) / 2;
    const amount = intensity === null ? "no bytes" : `${Number(intensity.toPrecision(3))} a byte`;
    return [
      h("path.clnb-headroom", { d: `M${cx},${cy}V${roof}` }),
      h("circle.clnb-launch-point", { cx, cy, r: 5.5 }),
      label(`${name}: ${amount}`, { x: cx + (isRight ? -9 : 9), y: cy + 15 }, isRight ? "end" : "start", "clnb-point-label"),
    ];
  }

  const description = hasPoint
    ? `Roofline. ${name} does ${compact(operations)} float operations a second, and the peak is ${compact(peak_operations)}.`
    : `Roofline. ${name} does no float operations.`;
  return h(
    "svg.clnb-roofline",
    { viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img", "aria-label": description },
    h("path.clnb-under-roof", { d: `M${start}L${corner}H${right}V${bottom}H${left}z` }),
    h("path.clnb-grid", { d: x.decades.map((v) => `M${x.at(v)},${top}V${bottom}`).join("") + y.decades.map((v) => `M${left},${y.at(v)}H${right}`).join("") }),
    x.decades.map((value) => label(compact(value), { x: x.at(value), y: bottom + 14 })),
    y.decades.map((value) => label(compact(value), { x: left - 5, y: y.at(value) + 4 }, "end")),
    label("float operations for each byte", { x: (left + right) / 2, y: bottom + 32 }),
    label("float operations a second", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
    h("path.clnb-roof", { d: `M${start}L${corner}H${right}` }),
    label("peak memory", { transform: `translate(${middle}) rotate(${slope})`, y: -7 }),
    label("peak arithmetic", { x: right - 4, y: corner[1] - 7 }, "end"),
    hasPoint ? point() : label("No float operations, so no point to draw", { x: right - 6, y: bottom - 8 }, "end", "clnb-point-label"),
  );
}
