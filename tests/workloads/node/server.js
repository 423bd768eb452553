// An Express server on loopback. It prints its port. With "load PORT" it is the client instead.
"use strict";
const http = require("http");

function serve() {
  const express = require("express");
  const app = express();
  const items = Array.from({ length: 40 }, (_, id) => ({ id, name: `item ${id}`, price: id * 3 }));

  app.use(express.json());
  app.get("/items/:id", (request, response) => {
    response.json(items.filter((item) => item.id <= Number(request.params.id)));
  });
  app.post("/orders", (request, response) => {
    const total = request.body.ids.reduce((sum, id) => sum + items[id].price, 0);
    response.status(201).send(`<p>${total}</p>`);
  });
  const server = app.listen(0, "127.0.0.1", () => console.log(`${server.address().port}\nready`));
  process.on("SIGTERM", () => process.exit());
}

function load(port) {
  const agent = new http.Agent({ keepAlive: true });
  const common = { host: "127.0.0.1", port, agent };
  const post = { method: "POST", path: "/orders", headers: { "content-type": "application/json" } };

  function ask(number) {
    const options = number % 2 ? post : { path: `/items/${number % 40}?page=${number}` };
    http
      .request({ ...common, ...options }, (answer) => answer.resume().on("end", () => ask(number + 1)))
      .on("error", () => process.exit())
      .end(number % 2 ? JSON.stringify({ ids: [1, 2, number % 40] }) : undefined);
  }
  for (let i = 0; i < 8; i++) ask(i);
}

if (process.argv[2] === "load") load(Number(process.argv[3]));
else serve();
