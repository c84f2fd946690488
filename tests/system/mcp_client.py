"""A bare MCP client, and the fixture server that it talks to: guarded, or directly as a control.

    server = Server(box, 'allow call "echo"')
    with server.guarded() as client:
        assert client.succeeds("echo", a=1)
        assert "denied" in client.fails("send")
"""

import itertools
import json
import os
from pathlib import Path

from harness import PYTHON, WORKSPACE_ONLY

FIXTURES = Path(__file__).parent / "mcp_fixtures"
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def text_of(result):
    return result["content"][0]["text"]


class Client:
    def __init__(self, process, meta=None):
        self.process, self.meta = process, meta
        self.ids = itertools.count(1)
        self.unread = []
        self.pending = b""
        self.result = None

    def write(self, line):
        self.process.stdin.write(os.fsencode(line) + b"\n")
        self.process.stdin.flush()

    def read_line(self):
        chunks = [self.pending]
        while b"\n" not in chunks[-1]:
            self.process.await_output()
            chunks.append(os.read(self.process.stdout.fileno(), 1 << 20))
            assert chunks[-1], f"ended early: {self.process.finish(status=None)}"
        line, self.pending = b"".join(chunks).split(b"\n", 1)
        return line.decode()

    def expect(self, wanted):
        """The first message that WANTED accepts. The others stay unread."""
        for index in itertools.count():
            if index == len(self.unread):
                self.unread.append(json.loads(self.read_line()))
            if wanted(self.unread[index]):
                return self.unread.pop(index)

    def post(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def send(self, method, **params):
        if self.meta:
            params["_meta"] = {**self.meta, **params.get("_meta", {})}
        self.post(id=(id := next(self.ids)), method=method, params=params)
        return id

    def answer(self, id):
        return self.expect(lambda message: "method" not in message and message["id"] == id)

    def request(self, method, **params):
        return self.answer(self.send(method, **params))

    def greet(self, version="2025-11-25"):
        if self.meta:
            return self.request("server/discover")["result"]
        result = self.request("initialize", protocolVersion=version, capabilities={})["result"]
        self.post(method="notifications/initialized")
        return result

    def tools(self):
        names, params = [], {}
        while True:
            page = self.request("tools/list", **params)["result"]
            names += [tool["name"] for tool in page["tools"]]
            if "nextCursor" not in page:
                return names
            params = {"cursor": page["nextCursor"]}

    def start(self, tool, /, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def outcome(self, id, failed):
        """The text of a call's result, which must have FAILED or not."""
        answer = self.answer(id)
        assert "result" in answer and answer["result"].get("isError", False) == failed, answer
        return text_of(answer["result"])

    def succeeds(self, tool, /, **arguments):
        return self.outcome(self.start(tool, **arguments), failed=False)

    def fails(self, tool, /, **arguments):
        return self.outcome(self.start(tool, **arguments), failed=True)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure and not self.process.finished:
            self.result = self.process.finish()


class Server:
    """mcp_fixtures/server.py, as the policy's server "s" with RULES. OTHERS stand outside it."""

    def __init__(self, box, rules='allow call "*"', others="", **mood):
        self.box, self.rules, self.others = box, rules, others
        self.script = box.write("server.py", (FIXTURES / "server.py").read_text())
        self.command = [PYTHON, "-IB", str(self.script)]
        self.origin = "run " + " ".join(map(json.dumps, self.command))
        self.become(**mood)

    def become(self, **mood):
        self.box.write("server.new", json.dumps(mood)).replace(self.box.workspace / "server.json")

    def over_http(self, *certificate, host="127.0.0.1"):
        self.port = self.box.start(
            [*self.command, "http", *certificate], confined=False
        ).read_line()
        self.origin = f'url "{"https" if certificate else "http"}://{host}:{self.port}/mcp"'
        return self

    def policy(self):
        block = f"server s {{\n{self.origin}\n{self.rules}\n}}"
        return self.box.policy(f"{WORKSPACE_ONLY}{self.others}\n{block}")

    def guard_command(self, *options):
        return [self.box.settings.remit, "mcp", "-p", self.policy(), *options, "s"]

    def guarded(self, *options, meta=None, **how):
        """Alone, a guard never uses the lsm engine; so to test that, it joins a run."""
        if self.box.settings.engine == "lsm":
            command = [self.box.settings.remit, "mcp", "s"]
            how.update(policy=self.policy(), options=["--quiet", *options])
        else:
            command, how["confined"] = self.guard_command(*options), False
        return Client(self.box.start(command, **how), meta)

    def unguarded(self, meta=None):
        return Client(self.box.start(self.command, confined=False), meta)

    def pin(self, *options, **how):
        return self.box.remit("mcp", "pin", "-p", self.policy(), *options, "s", **how)

    def lines(self, name):
        return self.box.read(name).splitlines() if (self.box.workspace / name).exists() else []

    def received(self, method=None):
        messages = map(json.loads, self.lines("received"))
        return [message for message in messages if method in (None, message.get("method"))]

    def calls(self):
        return [message["params"]["name"] for message in self.received("tools/call")]

    def await_pause(self, name):
        self.box.wait_until((self.box.workspace / f"{name}.reached").exists, f"the pause {name}")

    def resume(self, name):
        self.box.write(f"{name}.go")
