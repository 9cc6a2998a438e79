"""A scratch home with a git repository to work in, and the binary run from there."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from mcp import StdioServerParameters

T = TypeVar("T")


class Call(TypedDict):
    name: str
    arguments: dict[str, Any]


class Server(TypedDict):
    command: list[str]
    read: Call
    write: Call
    creates: str | None
    forbidden: Call


class Approval(TypedDict):
    id: str
    action_id: str


@dataclass
class Address:
    url: str
    token: str


INTEROP = Path(__file__).resolve().parent.parent
SERVERS: dict[str, Server] = json.loads((INTEROP / "servers.json").read_text())


def until(what: str, look: Callable[[], T]) -> T:
    """Poll until look finds something."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if found := look():
            return found
        time.sleep(0.05)
    raise TimeoutError(f"gave up waiting for {what}")


class Plane:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.work = home / "work"
        self.config = home / "actionplane.yaml"
        self.server: subprocess.Popen[str] | None = None
        folders = [str(INTEROP / folder) for folder in (".build", "bin", "node_modules/.bin", ".venv/bin")]
        self.env = {
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home / "config"),
            "XDG_STATE_HOME": str(home / "state"),
            "PATH": os.pathsep.join([*folders, os.environ["PATH"]]),
        }
        self.work.mkdir()
        (self.work / "hello.txt").write_text("héllo, 世界\n", encoding="utf-8")
        (self.work / ".env").write_text("PASSWORD=hunter2\n")
        self._run("git", "init", "--quiet")
        self._run("git", "add", "hello.txt")
        self._run("git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Say hello")

    def command(self, *words: str) -> StdioServerParameters:
        return StdioServerParameters(command=words[0], args=list(words[1:]), cwd=self.work, env=self.env)

    def _run(self, *words: str) -> str:
        return subprocess.check_output(words, cwd=self.work, env=self.env, text=True, errors="replace")

    def _binary(self, *args: str) -> list[str]:
        return ["actionplane", *(["--config", str(self.config)] if self.config.exists() else []), *args]

    def cli(self, *args: str) -> Any:
        """Run an operator's command, and return what it printed."""
        return json.loads(self._run(*self._binary("--json", *args)))

    def tapped(self, name: str) -> list[str]:
        """Return a server's command, with its input noted."""
        return ["tap", str(self.home / f"{name}.jsonl"), *SERVERS[name]["command"]]

    def received(self, name: str, call: Call) -> int:
        """Count how often a server has been sent a call."""
        messages = map(json.loads, (self.home / f"{name}.jsonl").read_bytes().split(b"\n")[:-1])
        calls = (message["params"] for message in messages if message.get("method") == "tools/call")
        return sum((sent["name"], sent["arguments"]) == (call["name"], call["arguments"]) for sent in calls)

    def configure(self, hold: str) -> None:
        """Write the config: all servers, under the policy in config.json."""
        config = json.loads((INTEROP / "config.json").read_text())
        # With a cooldown, one test's denial would refuse the next test's call.
        config |= {"providers": {}, "approvals": {"hold": hold, "cooldown": "0s"}}
        for name in SERVERS:
            command, *args = self.tapped(name)
            mcp = {"command": command, "args": args, "cwd": str(self.work)}
            config["providers"][name] = {"mcp": mcp, "trust_annotations": True}
        self.config.write_text(json.dumps(config))

    def hold(self, hold: str) -> None:
        """Change how long a write is held open."""
        self.configure(hold)
        self.cli("reload")

    def open(self, transport: str) -> Callable[[str], Address | StdioServerParameters]:
        """Return the way to a provider, or for "" to all of them."""
        if transport == "stdio":
            return lambda provider: self.command(*self._binary("mcp", *provider.split()))
        token = self._run(*self._binary("token", "create", "--name", "interop", "--role", "agent")).strip()
        serve = self._binary("serve", "--listen", "127.0.0.1:0")
        self.server = subprocess.Popen(serve, cwd=self.work, env=self.env, stdout=subprocess.PIPE, text=True)
        assert self.server.stdout
        url = self.server.stdout.readline().split()[-1]
        return lambda provider: Address(f"{url}/mcp/{provider}".removesuffix("/"), token)

    def approvals(self) -> list[Approval]:
        return list(self.cli("approvals")["approvals"])

    def next_approval(self) -> Approval:
        return until("an approval", self.approvals)[0]

    def close(self) -> None:
        """Stop the server that announced itself here, and see that nothing of it is left."""
        for announcement in self.home.rglob("server.json"):
            os.kill(json.loads(announcement.read_text())["pid"], signal.SIGTERM)
        until("the plane and its servers to end", lambda: str(self.home) not in self._run("ps", "-Aww", "-o", "args="))
        if self.server:
            self.server.communicate()
