import { h } from "./dom.js";

let skew = 0;

// Countdowns follow gcd's clock, as the reader's may be wrong.
export function setClock(seconds) {
  skew = seconds - Date.now() / 1000;
}

export function secondsUntil(time) {
  return (Date.parse(time) - Date.now()) / 1000 - skew;
}

export const number = (value) => value.toLocaleString("en");

export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function money(amount, currency) {
  if (amount === null || amount === undefined) return "–";
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `${amount.toLocaleString("en", digits)} ${currency ?? ""}`.trim();
}

export function duration(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${two(s % 60)}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${two((s % 3600) / 60)}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor((s % 86400) / 3600)}h`;
}

export const clockTime = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

export function ago(time) {
  return h("time", { datetime: time, title: time }, `${duration(-secondsUntil(time))} ago`);
}

export function countdown(time) {
  const left = secondsUntil(time);
  return h("time", { datetime: time, title: time }, left < 1 ? "now" : `in ${duration(left)}`);
}
