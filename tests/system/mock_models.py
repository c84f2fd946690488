"""Stand-ins for three model APIs. Each has the agent run one shell command, and then stops."""

import json


def send_events(request, events, named=True):
    def frame(event):
        return (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"

    request.reply("".join(map(frame, events)).encode(), Content_Type="text/event-stream")


def anthropic(request, command):
    asks = b'"Bash"' in request.body and b'"tool_result"' not in request.body
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if asks:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = dict(id="msg_1", type="message", role="assistant", model="mock", content=[])
    stop = {"stop_reason": "tool_use" if asks else "end_turn"}
    events = [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    send_events(request, events)


def openai(request, command):
    if request.command == "GET":
        return request.reply(status=426)  # No WebSockets here.
    item = dict(type="message", role="assistant", content=[{"type": "output_text", "text": "done"}])
    if b'"function_call_output"' not in request.body:
        arguments = json.dumps({"cmd": command})
        item = dict(type="function_call", call_id="1", name="exec_command", arguments=arguments)
    events = [
        {"type": "response.created", "response": {"id": "1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "1"}},
    ]
    send_events(request, events)


def google(request, command):
    part = {"text": "done"}
    if b'"functionResponse"' not in request.body:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    send_events(request, [{"candidates": [candidate]}], named=False)
