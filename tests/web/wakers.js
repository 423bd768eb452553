// Wakers. The figures follow from woken_recording() in test_report_page.py.

import assert from "node:assert/strict";
import { hover, linked, pageTest, placeOf, press, rows, text } from "./browser.js";

const rowOf = async (name) => (await rows()).find((row) => row.endsWith(` ${name}`));

pageTest("the wakers' view tells which code made others wait", "woken.html", async (page) => {
  await press("p");
  assert.equal(await rowOf("commit"), "– 3 s commit");
  assert.equal(await rowOf("futex_wait"), "4.2 s 4.2 s futex_wait");
  assert.equal(await rowOf("futex_wake"), undefined);

  await press("w", "p");
  assert.deepEqual((await rows()).slice(0, 1), ["60.0% 60.0% commit"]);
  assert.equal(await rowOf("vacuum"), "20.0% 20.0% vacuum");
  assert.equal(await rowOf("get"), undefined);
  assert.match(await hover(0.1, 1), /^\[woken by server\] .* 80\.0% 4 s/);
  assert.match(await hover(0.9, 1), /^\[woken by interrupt\] .* 20\.0% 1 s/);

  await page.click("#rows tr:has-text('vacuum')");
  assert.match(await hover(0.5, 4, "#callers"), /^get .* 1 s$/);
});

pageTest("a click on a wait leads to its waker", "woken.html#time=threads", async (page) => {
  const wait = await placeOf("#time-detail", 0.435, 24);
  await page.mouse.move(...wait);
  assert.equal(await text("#tooltip"), "reader/1 Blocked for 100 ms woken by writer/2 in vacuum");
  await page.mouse.click(...wait);
  await page.reload();
  assert.match(await text("#time-range"), /^100 ms from 4\.300 s .* in reader\/1$/);
  assert.equal((await rows())[0], "100% 100% vacuum");
  await page.click("#time-waker");
  assert.match(await text("#time-range"), /^100 ms from 4\.300 s .* in writer\/2$/);
  assert.deepEqual(await rows(), ["100% 100% vacuum", "– 100% main"]);
});

pageTest("keys go from wait to wait, and to the waker", "woken.html#time=threads", async (page) => {
  await page.focus("#time-detail");
  await press("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight");
  assert.match(await text("#time-waker"), /^woken by interrupt/);
  assert.equal(await page.isDisabled("#time-waker"), true);
  await press("ArrowLeft", "ArrowLeft", "o");
  assert.deepEqual([await linked("range"), await linked("lane")], ["0-0.3", "writer/2"]);
  assert.equal((await rows())[0], "100% 100% checksum");
});

pageTest(
  "a profile without wakers has no button for them",
  "wall.html#side=wakers",
  async (page) => {
    assert.equal(await page.isVisible("#wakers"), false);
    assert.equal((await rows())[0], "60.0% 60.0% lock");
  },
);
