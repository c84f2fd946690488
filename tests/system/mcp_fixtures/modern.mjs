// The official server library, for the 2026-07-28 revision: node modern.mjs [http].
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import * as mcp from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (value) => ({ content: [{ type: "text", text: value }] });
const object = (properties) => ({ type: "object", properties });

function build() {
  const server = new mcp.McpServer({ name: "modern", version: "1" }, { instructions: "Be brief." });
  const inputSchema = mcp.fromJsonSchema(
    object({ region: { type: "string", "x-mcp-header": "Region" } }),
  );
  server.registerTool("locate", { inputSchema }, ({ region }) => text(region));
  server.registerTool("greet", {}, (context) => {
    const answer = mcp.acceptedContent(context.mcpReq.inputResponses, "who");
    const requestedSchema = object({ name: { type: "string" } });
    const who = mcp.inputRequired.elicit({ message: "Who?", requestedSchema });
    return answer ? text(`Hello, ${answer.name}`) : mcp.inputRequired({ inputRequests: { who } });
  });
  return server;
}

if (process.argv[2] === "http") {
  const listener = createServer(toNodeHandler(mcp.createMcpHandler(build)));
  listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
} else {
  serveStdio(build);
}
