// A scratch home with a git repository to work in, and the binary run from there.
import { execFile, spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/**
 * @typedef {{name: string, arguments: Record<string, unknown>}} Call
 * @typedef {{command: string[], read: Call, write: Call, creates: string | null, forbidden: Call}} Server
 * @typedef {{command: string, args: string[], cwd: string, env: Record<string, string>}} Command
 * @typedef {{url: string, token: string}} Address
 */

const interop = path.dirname(import.meta.dirname);
const run = promisify(execFile);

/** @param {string} file */
const readJSON = (file) => JSON.parse(fs.readFileSync(file, "utf8"));

/** @type {Record<string, Server>} */
export const servers = readJSON(path.join(interop, "servers.json"));

/**
 * Polls until look finds something.
 * @template T
 * @param {string} what
 * @param {() => Promise<T>} look
 */
export async function until(what, look) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export class Plane {
  home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "interop-")));
  work = path.join(this.home, "work");
  config = path.join(this.home, "actionplane.yaml");
  env = {
    HOME: this.home,
    XDG_CONFIG_HOME: path.join(this.home, "config"),
    XDG_STATE_HOME: path.join(this.home, "state"),
    PATH: [".build", "bin", "node_modules/.bin", ".venv/bin"]
      .map((dir) => path.join(interop, dir))
      .concat(process.env.PATH ?? [])
      .join(":"),
  };

  static async create() {
    const plane = new Plane();
    fs.mkdirSync(plane.work);
    fs.writeFileSync(path.join(plane.work, "hello.txt"), "héllo, 世界\n");
    fs.writeFileSync(path.join(plane.work, ".env"), "PASSWORD=hunter2\n");
    await plane.#run("git", "init");
    await plane.#run("git", "add", "hello.txt");
    await plane.#run("git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Say hello");
    return plane;
  }

  /** @param {string[]} words @returns {Command} */
  command(...words) {
    return { command: words[0], args: words.slice(1), cwd: this.work, env: this.env };
  }

  /** @param {string[]} words */
  async #run(...words) {
    const { command, args, ...options } = this.command(...words);
    return (await run(command, args, options)).stdout;
  }

  /** @param {string[]} args */
  #binary(...args) {
    return ["actionplane", ...(fs.existsSync(this.config) ? ["--config", this.config] : []), ...args];
  }

  /** Runs an operator's command, and returns what it printed. @param {string[]} args */
  async cli(...args) {
    return JSON.parse(await this.#run(...this.#binary("--json", ...args)));
  }

  /** A server's command, with its input noted. @param {string} name */
  tapped(name) {
    return ["tap", path.join(this.home, `${name}.jsonl`), ...servers[name].command];
  }

  /** Counts how often a server has been sent a call. @param {string} name @param {Call} call */
  received(name, call) {
    const lines = fs
      .readFileSync(path.join(this.home, `${name}.jsonl`), "utf8")
      .split("\n")
      .slice(0, -1);
    return lines
      .map((line) => JSON.parse(line))
      .filter(({ method, params }) => method === "tools/call" && params.name === call.name)
      .filter(({ params }) => JSON.stringify(params.arguments) === JSON.stringify(call.arguments)).length;
  }

  /** Writes the config: all servers, under the policy in config.json. @param {string} hold */
  configure(hold) {
    const providers = Object.keys(servers).map((name) => {
      const [command, ...args] = this.tapped(name);
      return [name, { mcp: { command, args, cwd: this.work }, trust_annotations: true }];
    });
    const config = { ...readJSON(path.join(interop, "config.json")), providers: Object.fromEntries(providers) };
    // With a cooldown, one test's denial would refuse the next test's call.
    fs.writeFileSync(this.config, JSON.stringify({ ...config, approvals: { hold, cooldown: "0s" } }));
  }

  /** Changes how long a write is held open. @param {string} hold */
  async hold(hold) {
    this.configure(hold);
    await this.cli("reload");
  }

  async token(name = "interop", role = "agent") {
    return (await this.#run(...this.#binary("token", "create", "--name", name, "--role", role))).trim();
  }

  /**
   * Returns the way to a provider, or for "" to all of them.
   * @param {"http" | "stdio"} transport
   * @returns {Promise<(provider: string) => Address | Command>}
   */
  async open(transport) {
    if (transport === "stdio")
      return (provider) => this.command(...this.#binary("mcp", ...(provider ? [provider] : [])));
    const token = await this.token();
    const { command, args, ...options } = this.command(...this.#binary("serve", "--listen", "127.0.0.1:0"));
    const server = spawn(command, args, options);
    let said = "";
    server.stderr.on("data", (text) => (said += text));
    for await (const line of readline.createInterface(server.stdout)) {
      const url = line.split(" ").at(-1);
      return (provider) => ({ url: `${url}/mcp${provider && "/"}${provider}`, token });
    }
    throw new Error(`serve ended: ${said}`);
  }

  /** @returns {Promise<{id: string, action_id: string}[]>} */
  async approvals() {
    return (await this.cli("approvals")).approvals;
  }

  nextApproval() {
    return until("an approval", async () => (await this.approvals())[0]);
  }

  /** Waits until no process has the scratch folder in its command line. */
  ended() {
    return until(
      "the plane and its servers to end",
      async () => !(await this.#run("ps", "-Aww", "-o", "args=")).includes(this.home),
    );
  }

  /** The process of the server that has announced itself in the scratch folder. @returns {number | undefined} */
  pid() {
    try {
      const root = path.join(this.env.XDG_STATE_HOME, "actionplane");
      return readJSON(path.join(root, fs.readdirSync(root)[0], "server.json")).pid;
    } catch {
      return undefined;
    }
  }

  /** Stops the server, sees that nothing of it is left, and removes the folder. */
  async close() {
    const pid = this.pid();
    if (pid) process.kill(pid);
    await this.ended();
    fs.rmSync(this.home, { recursive: true });
  }
}
