/** A proxy on loopback in front of the scripted provider, for tests of headers, transports and unfinished streams. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { connect } from "../../harness/rpc.ts";
import { sandbox } from "../../harness/sandbox.ts";

/**
 * Starts Pi behind the proxy. `name` and `declared` are what Pi knows of the provider. A reply for which `stalls` holds
 * stops after its first event, and stays open. Every WebSocket is counted and refused.
 */
export const startBehindGateway = async (options, { name = "loopback", declared = {}, stalls = () => false } = {}) => {
  const box = await sandbox(options);
  const gateway = { headers: [], sockets: 0, stalled: 0 };
  const server = createServer(async (request, response) => {
    const raw = await buffer(request);
    const body = JSON.parse(String(request.headers["content-encoding"] === "zstd" ? zstdDecompressSync(raw) : raw));
    gateway.headers.push(request.headers);
    // Codex requests name no output limit, which the scripted provider would take for none.
    const onward = JSON.stringify({ max_output_tokens: 8192, ...body });
    const reply = await fetch(box.provider.url, { method: "POST", body: onward });
    const events = await reply.text();
    response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") });
    if (stalls(box.provider.exchanges.at(-1)))
      response.write(
        events
          .split(/(?<=\n\n)/)
          .slice(0, 3)
          .join(""),
        () => gateway.stalled++,
      );
    else response.end(events);
  }).on("upgrade", (_, socket) => {
    gateway.sockets++;
    socket.end("HTTP/1.1 404 Not Found\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const file = join(box.agentDir, "models.json");
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  const { loopback } = JSON.parse(readFileSync(file, "utf8")).providers;
  const models = loopback.models.map((model) => ({ ...model, baseUrl }));
  writeFileSync(file, JSON.stringify({ providers: { [name]: { ...loopback, ...declared, baseUrl, models } } }));
  const pi = await connect(box, ["--model", `${name}/main`]);
  const dispose = async () => {
    await box[Symbol.asyncDispose]();
    server.close().closeAllConnections();
  };
  // Pi knows the real address of a provider whose name it knows, and no test may send anything there.
  if ((await pi.send("get_state")).data.model.baseUrl !== baseUrl) {
    await dispose();
    throw new Error(`Pi did not take the loopback address for ${name}.`);
  }
  return { ...pi, gateway, [Symbol.asyncDispose]: dispose };
};
