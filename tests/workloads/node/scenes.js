// scenes.js SECONDS SCENE...: runs each scene for that much CPU time. Tests find a line by the
// comment "at NAME" on it.
"use strict";
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const [seconds, ...names] = isMainThread ? process.argv.slice(2) : workerData;
let sink = 0;

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function repeat(work) {
  for (const end = cpuSeconds() + Number(seconds); cpuSeconds() < end; ) work();
}

function spin(count) {
  let sum = 1;
  for (let i = 0; i < count; i++) sum = (sum * 31 + i) % 1000003; // at spin
  return sum;
}

function large() {
  sink += spin(300000); // at large
}

function small() {
  sink += spin(100000); // at small
}

// It prints the share of its time that it measures in large().
function split() {
  let inLarge = 0;
  let inSmall = 0;
  repeat(function both() {
    const start = cpuSeconds();
    large();
    const middle = cpuSeconds();
    small();
    inLarge += middle - start;
    inSmall += cpuSeconds() - middle;
  });
  fs.writeSync(2, `large ${inLarge / (inLarge + inSmall)}\n`);
}

class Cart {
  constructor() {
    this.price = spin(20000);
  }
  total() {
    return spin(20000) + this.price;
  }
  get size() {
    return spin(20000);
  }
  static größe_函数() {
    return spin(20000);
  }
}

function Shelf() {}
Shelf.prototype.count = function () {
  return spin(20000);
};

function members() {
  repeat(function use() {
    const cart = new Cart();
    sink += cart.total() + cart.size + Cart.größe_函数() + new Shelf().count();
  });
}

function callback() {
  const numbers = Array.from({ length: 50 }, (_, i) => i);
  repeat(function sorting() {
    numbers.sort((a, b) => spin(2000) + a - b); // at comparison
  });
}

// Short calls, so that many samples come in prologues, epilogues and builtins without a frame.
function first(object) {
  return object.x + 1;
}

function second(object) {
  return first(object) + object.x;
}

function calls() {
  const objects = Array.from({ length: 8 }, (_, i) => ({ [`key${i}`]: 0, x: i }));
  repeat(function calling() {
    for (let i = 0; i < 20000; i++) sink = second(objects[i & 7]);
  });
}

function regexp() {
  const text = "ab".repeat(300);
  repeat(function matching() {
    sink += /(a|b)+c\d/.test(text);
  });
}

// A function that counts its argument down to zero.
function wasm() {
  const body = [0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11];
  const module = new WebAssembly.Module(
    Uint8Array.from([
      ...[0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 127, 0, 3, 2, 1, 0],
      ...[7, 5, 1, 1, 102, 0, 0, 10, body.length + 2, 1, body.length, ...body],
    ]),
  );
  const { f } = new WebAssembly.Instance(module).exports;
  repeat(function counting() {
    f(1000000);
  });
}

// Young closures and garbage, so that the collector moves the functions that are on the stack.
function closures() {
  const makers = [
    (next) =>
      function red() {
        return next() + 1;
      },
    (next) =>
      function green() {
        return next() + 2;
      },
  ];
  function litter() {
    return JSON.parse(`[${"[1],".repeat(200)}0]`).length;
  }
  repeat(function nesting() {
    for (let i = 0; i < 20; i++) sink += makers[0](makers[1](litter))();
  });
}

function underEven() {
  return spin(100000);
}

function underOdd() {
  return spin(100000);
}

// Functions that are freed, and whose addresses go to others. It needs --expose-gc.
function reuse() {
  let number = 0;
  repeat(function compiling() {
    const [word, callee] = ++number % 2 ? ["odd", underOdd] : ["evn", underEven];
    const source = `(function ${word}_${number}(f) { return f() + 1; })\n//# sourceURL=${word}.js`;
    sink += (0, eval)(source)(callee);
    if (number % 40 === 0) globalThis.gc();
  });
}

function descend(depth) {
  if (depth) return descend(depth - 1) + 1;
  repeat(large);
  return 0;
}

function deep() {
  descend(900);
}

function inWorker() {
  repeat(small);
}

function worker() {
  return new Promise((resolve) => {
    new Worker(__filename, { workerData: [seconds, "inWorker"] }).on("exit", resolve);
  });
}

const scenes = { split, members, callback, calls, regexp, wasm, closures, reuse, deep, worker };

function stopParent() {
  process.kill(process.ppid, "SIGSTOP");
}

async function main() {
  if (isMainThread) fs.writeSync(1, "ready\n");
  for (const name of names) await { ...scenes, inWorker, stopParent }[name]();
}

main();
