// outer() calls inner() as often as the argument says, or until the process is ended.
function inner(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum + i * i) % 1000003;
  return sum;
}

function outer() {
  return inner(100000) + 1;
}

for (let i = 0; i < 100; i++) outer();
require("fs").writeSync(1, "ready\n");
for (let left = Number(process.argv[2] ?? Infinity); left > 0; left--) outer();
