"""An MCP server with many of everything: `crowd.py TOOLS PAGE`.

It answers no ping until notifications/release. On notifications/flood it sends `count` pings of its
own, and it reports each answer to one in a notification.
"""

import json
import sys

TOOLS, PAGE = map(int, sys.argv[1:])
held = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools(start):
    end = min(start + PAGE, TOOLS)
    following = {"nextCursor": str(end)} if end < TOOLS else {}
    return {"tools": [{"name": f"t{i}"} for i in range(start, end)], **following}


for message in map(json.loads, sys.stdin):
    method, params = message.get("method"), message.get("params", {})
    if method is None:
        send(method="notifications/answered", params=message)
    elif method == "ping":
        held.append(message["id"])
    elif method == "notifications/release":
        while held:
            send(id=held.pop(), result={})
    elif method == "notifications/flood":
        for id in range(params["count"]):
            send(id=id, method="ping")
    elif method == "tools/list":
        send(id=message["id"], result=list_tools(int(params.get("cursor", 0))))
    elif "id" in message:
        send(id=message["id"], result={"content": [{"type": "text", "text": "done"}]})
