// park.js TIER: prints its own trace and waits, with its callers in that tier. It needs
// --allow-natives-syntax.
"use strict";
const fs = require("fs");

const cell = new Int32Array(new SharedArrayBuffer(4));
const nowhere = fs.openSync("/dev/null", "w");

// Only numbers tell the last call from the others, so that nothing is deoptimised for it.
function wait(fd, ms) {
  Atomics.wait(cell, 0, 0 * fs.writeSync(fd, `${new Error().stack}\nparked\n`), ms);
}

class Gate {
  pass(fd, ms) {
    wait(fd, ms);
    return 1;
  }
}

function approach(gate, fd, ms) {
  const passed = gate.pass(fd, ms);
  return passed + 1;
}

function round(gate, fd, ms) {
  return approach(gate, fd, ms) + 1;
}

function force(intrinsic, functions) {
  functions.forEach(new Function("f", `%${intrinsic}(f)`));
}

const all = [round, approach, Gate.prototype.pass, wait];
const compile = {
  ignition: () => {},
  sparkplug: () => force("CompileBaseline", all),
  maglev: () => force("OptimizeMaglevOnNextCall", [round]),
  turbofan: () => force("OptimizeFunctionOnNextCall", [round]),
}[process.argv[2]];

const gate = new Gate();
Error.stackTraceLimit = Infinity;
// For a function without a name, V8 would print that of a property of the receiver.
const describe = (call) =>
  call.getFunctionName() ? call : `${call.getFileName()}:${call.getLineNumber()}:0`;
Error.prepareStackTrace = (_, calls) => calls.map((call) => `  at ${describe(call)}`).join("\n");
force("PrepareFunctionForOptimization", all);
for (let i = 0; i < 3; i++) round(gate, nowhere, 0);
compile();
[nowhere, 1].forEach((fd) => round(gate, fd, fd === 1 ? 1000000 : 0));
