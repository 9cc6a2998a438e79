// A stdio client outlives changes to the server behind `actionplane mcp`.
import assert from "node:assert/strict";
import fs from "node:fs";
import { afterEach, beforeEach, describe, it } from "node:test";

import { clients } from "./clients.js";
import { Plane, servers, until } from "./plane.js";
import { actionOf } from "./results.js";

const { connect } = clients["@modelcontextprotocol/sdk"];
const { read } = servers.filesystem;

describe("actionplane mcp", () => {
  let plane, client;

  beforeEach(async () => {
    plane = await Plane.create();
    plane.configure("45s");
    const command = (await plane.open("stdio"))("filesystem");
    client = await connect({ ...command, env: { ...command.env, ACTIONPLANE_TOKEN: await plane.token() } });
    await client.tools();
  });

  afterEach(async () => {
    await client.close();
    await plane.close();
  });

  it("starts another server when its own is killed", async () => {
    const killed = plane.pid();
    process.kill(killed, "SIGKILL");
    await until("another server", async () => plane.pid() && plane.pid() !== killed);
    assert.equal(actionOf(await client.call(read)).state, "SUCCEEDED");
  });

  // Only Linux shows a process's open files so simply.
  it("reports a revoked token, and leaks no connection", { skip: process.platform !== "linux" }, async () => {
    const openFiles = () => fs.readdirSync(`/proc/${plane.pid()}/fd`).length;
    await plane.cli("token", "revoke", "interop");
    const before = openFiles();
    for (let i = 0; i < 50; i++) await assert.rejects(client.call(read), /revoked/);
    assert.ok(openFiles() - before < 25, `${openFiles() - before} more files are open`);
    assert.equal(plane.received("filesystem", read), 0);
  });
});
