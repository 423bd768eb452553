// Prints "ready", and does varied work: for ever, or for as many rounds as its argument says.
"use strict";

const records = Array.from({ length: 500 }, (_, id) => ({
  id,
  name: `item ${(id * 7919) % 1000}`,
  tags: [id, id + 1],
}));

function serialise() {
  return JSON.parse(JSON.stringify(records));
}

function order(items) {
  const key = (item) => item.name.replace(/[0-4]/g, "");
  return items.sort((left, right) => (key(left) < key(right) ? -1 : 1));
}

function render(items) {
  return Buffer.from(items.map((item) => `<li>${item.name}</li>`).join("")).toString("base64");
}

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

console.log("ready");
for (let left = Number(process.argv[2] ?? Infinity); left > 0; left--) {
  render(order(serialise()));
  fibonacci(23);
}
