// Numbers and lists as text.

const numberFormats = new Map();

/** With `decimals` digits after the point, or as few as `least`. Empty if it was not measured. */
function number(value, decimals = 0, least = decimals) {
  if (value == null) return "";
  const key = `${least} ${decimals}`;
  if (!numberFormats.has(key)) {
    const digits = { minimumFractionDigits: least, maximumFractionDigits: decimals };
    numberFormats.set(key, new Intl.NumberFormat("en-US", digits));
  }
  return numberFormats.get(key).format(value);
}

const micros = (us) => number(us, us < 100 ? 2 : 1);
/** For sentences, with the three digits of those that the results hold. */
const spokenMicros = (us) => `${number(us, (us < 99.95) + (us < 9.995))} µs`;
const ratio = (value) => (value == null ? "" : `${number(value, value < 10 ? 2 : 1)}×`);
const percent = (pct) => (pct == null ? "" : `${number(pct)}%`);
const duration = (ns) => `${number(ns / 1000, 3, 0)} µs`;
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const listed = (names) => new Intl.ListFormat("en-GB").format(names);

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const greatest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
const distinct = (values) => [...new Set(values)];

/** Round values from `from` to `to`, at most about `count` of them. */
function roundTicks(from, to, count) {
  const rough = (to - from) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

function heatName(heat) {
  return [heat.mix, heat.params, heat.cache === "cold" && "(cold)"].filter(Boolean).join(" ");
}
