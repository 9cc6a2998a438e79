// The benchmark's peer: Anthropic's sandbox-runtime as a library, on Node 22, in the
// folder where it starts. Each line of input is a command, as JSON. Each line of output
// says what one printed, and how long it took from being wrapped until it had ended.
import { exec } from "node:child_process";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});
try {
  for await (const line of createInterface({ input: process.stdin })) {
    const began = process.hrtime.bigint();
    const { stdout } = await promisify(exec)(await SandboxManager.wrapWithSandbox(JSON.parse(line)));
    const nanoseconds = Number(process.hrtime.bigint() - began);
    SandboxManager.cleanupAfterCommand();
    console.log(JSON.stringify({ stdout, nanoseconds }));
  }
} finally {
  await SandboxManager.reset();
}
