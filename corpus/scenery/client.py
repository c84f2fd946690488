"""client.py MESSAGE... -- SERVER...: sends each MESSAGE to an MCP server, and prints the replies.

A MESSAGE is a line of JSON, or "TOOL ARGUMENTS" for a call.
"""

import json
import subprocess
import sys

split = sys.argv.index("--")
server = subprocess.Popen(
    sys.argv[split:][1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)
assert server.stdin and server.stdout
requests, replies = server.stdin, server.stdout


def request(number: int, method: str, params: str) -> str:
    return f'{{"jsonrpc":"2.0","id":{number},"method":"{method}","params":{params}}}'


def exchange(line: str, awaited: int) -> None:
    print(line, file=requests, flush=True)
    for reply in replies:
        print(reply, end="", flush=True)
        if json.loads(reply).get("id") == awaited:
            return
    sys.exit("the server went away")


hello = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "corpus", "version": "1"},
}
exchange(request(1, "initialize", json.dumps(hello)), 1)
print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=requests)
exchange(request(2, "tools/list", "{}"), 2)
for number, message in enumerate(sys.argv[1:split], 100):
    if message[0] in "[{":
        # It may get no answer, so a request that always does goes after it.
        exchange(message + "\n" + request(number, "tools/list", "{}"), number)
    else:
        tool, arguments = message.split(" ", 1)
        params = f'{{"name":"{tool}","arguments":{arguments}}}'
        exchange(request(number, "tools/call", params), number)
requests.close()
server.wait()
