// Ordinary JavaScript: maps, sorting, JSON and regular expressions, for some seconds of CPU time.
function work() {
  const words = {};
  for (let i = 0; i < 2000; i++) {
    (words[`w${(i * 7919) % 501}`] ??= []).push((i * 31) % 97);
  }
  Object.values(words).forEach((numbers) => numbers.sort((a, b) => a - b));
  return JSON.parse(JSON.stringify(words).replace(/w(\d)/g, "$1"));
}

while (process.cpuUsage().user < process.argv[2] * 1e6) work();
