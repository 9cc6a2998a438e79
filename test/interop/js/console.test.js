// People use the console in real Chromium, in front of a small shop.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { text } from "node:stream/consumers";
import { after, afterEach, before, describe, it } from "node:test";

import { chromium } from "playwright-core";

import { Plane, until } from "./plane.js";

const executablePath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => process.env.PATH.split(":").map((dir) => path.join(dir, name)))
  .find(fs.existsSync);

describe("the console", { skip: !executablePath && "this needs Chromium on the PATH" }, () => {
  /** What reached the shop, as it was written. */
  const received = [];
  const shop = http.createServer(async (request, response) => {
    received.push(await text(request));
    if (request.url === "/vouchers") request.socket.destroy();
    else response.setHeader("Content-Type", "application/json").end("{}");
  });
  const complaints = [];
  let plane, browser, page, base, agent;

  async function open(options) {
    const opened = await browser.newPage(options);
    // The browser logs each refusal's status too, which a test has asked for.
    opened.on("console", (message) => /status of 4\d\d/.test(message.text()) || complaints.push(message.text()));
    opened.on("pageerror", (error) => complaints.push(String(error)));
    opened.on("request", (request) => request.url().startsWith(base) || complaints.push(request.url()));
    return opened;
  }

  async function api(route, body) {
    const response = await fetch(base + route, { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${agent}` }, body });
    return response.json();
  }

  const call = (tool, args, task) => api("/v1/actions", `{"capability":"shop.${tool}","arguments":${args},"task_id":"${task ?? ""}"}`);
  const refund = (order) => call("refund", `{"order_id":"${order}","amount":100}`);
  const cardOf = (action) => page.locator(`#${action.approval_id ?? action.id}`);
  const button = (within, name) => within.locator("button, summary").filter({ hasText: name }).locator("visible=true");
  const stateOf = async (action) => (await api(`/v1/actions/${action.id}`)).state;
  const reaches = (action, state) => until(`${action.id} to be ${state}`, async () => (await stateOf(action)) === state);
  const inbox = () => page.goto(`${base}/console/`);

  before(async () => {
    await once(shop.listen(0, "127.0.0.1"), "listening");
    plane = await Plane.create();
    const tool = (route) => ({
      method: "POST",
      path: route,
      input: { type: "object", properties: { order_id: { type: "string" }, amount: { type: "number" }, ref: { type: "integer" } } },
    });
    const tools = { refund: tool("/refunds"), voucher: tool("/vouchers") };
    const rules = [
      { id: "refunds", match: "shop.refund", decision: "ask" },
      { id: "vouchers", match: "shop.voucher", decision: "allow", waive: ["irreversible"] },
    ];
    const providers = { shop: { http: { url: `http://127.0.0.1:${shop.address().port}`, tools } } };
    fs.writeFileSync(plane.config, JSON.stringify({ version: 1, providers, policy: { rules } }));
    agent = await plane.token();
    browser = await chromium.launch({
      executablePath,
      chromiumSandbox: process.getuid() !== 0,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
    });
    const { url } = await plane.cli("console");
    base = new URL(url).origin;
    page = await open({ viewport: { width: 1280, height: 1400 } });
    await page.goto(`${url}#open`); // as the command opens it
    await page.getByText("Nothing waits for you").waitFor();
  });

  afterEach(() => assert.deepEqual(complaints.splice(0), []));

  after(async () => {
    await browser?.close();
    shop.close();
    await plane.close();
  });

  it("shows a request as it comes, and approves it once", async () => {
    const asked = await refund("A-1");
    await button(cardOf(asked), "Approve once").dblclick();
    await cardOf(asked).getByText("Approved.").waitFor();
    await cardOf(asked).getByRole("link", { name: "See what happened" }).click();
    await page.getByText("It took effect").waitFor();
    assert.deepEqual(received.splice(0), ['{"amount":100,"order_id":"A-1"}']);
  });

  it("edits with every digit kept, and keeps what was typed when that is refused", async () => {
    const asked = await call("refund", '{"order_id":"A-2","amount":100,"ref":9007199254740993}');
    await inbox();
    const card = cardOf(asked);
    const box = card.locator("[name=arguments]");
    await button(card, "Edit").click();
    assert.equal(await button(card, "Approve once").count(), 0);
    await box.fill((await box.inputValue()).replace("100", "6O.10"));
    await button(card, "Approve as edited").click();
    await card.getByRole("alert").getByText("line 3").waitFor();
    await box.fill((await box.inputValue()).replace("6O", "60"));
    await button(card, "Approve as edited").click();
    await reaches(asked, "SUCCEEDED");
    assert.deepEqual(received.splice(0), ['{"amount":60.10,"order_id":"A-2","ref":9007199254740993}']);
  });

  it("moves nothing and wipes nothing while others decide and ask, and denies with a reason", async () => {
    const [mine, theirs] = [await refund("A-3"), await refund("A-4")];
    await inbox();
    const card = cardOf(mine);
    await button(card, "Deny").click();
    await card.getByLabel("Reason").fill("Offer a voucher");
    const deny = card.getByRole("button", { name: "Deny", exact: true });
    const place = await deny.boundingBox();
    await plane.cli("deny", theirs.approval_id, "--reason", "No");
    const later = await refund("A-5");
    await cardOf(theirs).getByText("no longer waits").waitFor();
    await cardOf(later).waitFor();
    assert.deepEqual(await deny.boundingBox(), place);
    await deny.click();
    await reaches(mine, "DENIED");
    assert.match((await api(`/v1/actions/${mine.id}`)).error.message, /Offer a voucher/);
    await plane.cli("deny", later.approval_id, "--reason", "No");
  });

  it("approves by no single key, but by Ctrl and Enter", async () => {
    const asked = await refund("A-6");
    await inbox();
    await page.keyboard.press("?");
    await page.getByRole("dialog", { name: "Keyboard shortcuts" }).waitFor();
    for (const key of ["Escape", "Control+Enter", "j", "a", "y", "Enter", "Space", "r", "Enter", "Escape"]) await page.keyboard.press(key);
    assert.equal(await stateOf(asked), "WAITING_APPROVAL");
    await page.keyboard.press("Control+Enter");
    await reaches(asked, "SUCCEEDED");
    assert.deepEqual((await plane.cli("grants")).grants, []);
  });

  it("settles an action whose answer was lost", async () => {
    const lost = await call("voucher", '{"order_id":"A-7"}');
    assert.equal(lost.state, "UNKNOWN");
    await button(cardOf(lost), "Settle").click();
    await cardOf(lost).getByLabel("It took effect").check();
    await button(cardOf(lost), "Put it on record").click();
    await reaches(lost, "SUCCEEDED");
  });

  it("searches by an argument's value", async () => {
    await page.keyboard.press("/");
    await page.getByRole("searchbox").fill("A-2");
    await page.keyboard.press("Enter");
    await page.waitForURL(/A-2/);
    assert.equal(await page.locator("main [data-href]").count(), 1);
    await page.getByRole("link", { name: /Refund/ }).click();
    await page.getByText("changed the arguments").waitFor();
  });

  it("follows a task, and steers and pauses it", async () => {
    const task = await api("/v1/tasks", '{"purpose":"Settle the claims"}');
    await page.goto(`${base}/console/tasks/${task.id}`);
    await button(page, "Steer").click();
    await page.getByLabel("Instruction").fill("Ask for photos first");
    await call("refund", '{"order_id":"A-8","amount":100}', task.id);
    await page.locator("#timeline").getByText("A-8").first().waitFor();
    await button(page, "Steer the task").click();
    await page.locator("#timeline").getByText("Ask for photos first").first().waitFor();
    await button(page, "Pause").click();
    await button(page, "Resume").waitFor();
  });

  it("works on a phone without script, from a link, and fits its width", async () => {
    const asked = await refund(`A-9 ${"wide".repeat(60)}`);
    const { token } = await plane.cli("token", "create", "--name", "desk", "--role", "admin", "--all-tenants");
    const phone = await open({ javaScriptEnabled: false, viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    await phone.goto(`${base}/console/approvals/${asked.approval_id}`);
    await phone.getByLabel("Paste a token").fill(token);
    await button(phone, "Sign in").click();
    await button(phone, "Remember").click();
    await phone.getByLabel("In this task").press("Enter");
    await phone.getByLabel("Condition", { exact: true }).press("Enter");
    await button(phone.locator("details[open]"), "Remember…").click();
    await button(phone, "Approve once").click();
    await reaches(asked, "SUCCEEDED");
    for (const route of ["", `approvals/${asked.approval_id}`, `actions/${asked.id}`, "actions", "tasks", `tasks/${asked.task_id}`, "charts", "tools", "rules", "grants", "freeze"]) {
      assert.equal((await phone.goto(`${base}/console/${route}`)).status(), 200);
      assert.equal(await phone.evaluate("document.documentElement.scrollWidth > innerWidth"), false, route);
    }
  });

  it("signs out", async () => {
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Paste a token").waitFor();
  });
});
