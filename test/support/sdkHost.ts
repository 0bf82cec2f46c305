// A program that embeds Pi, and gives each of its prompts to a new session made from one resource loader.
import { createAgentSession, DefaultResourceLoader, SessionManager } from "@earendil-works/pi-coding-agent";

const [extension, ...prompts] = process.argv.slice(2);
const agentDir = process.env.PI_CODING_AGENT_DIR;
const resourceLoader = new DefaultResourceLoader({
  cwd: process.cwd(),
  agentDir,
  additionalExtensionPaths: [extension],
});
await resourceLoader.reload();

const sessions = [];
for (const _ of prompts) {
  const { session } = await createAgentSession({ agentDir, resourceLoader, sessionManager: SessionManager.inMemory() });
  await session.bindExtensions({});
  sessions.push(session);
}
await Promise.all(sessions.map((session, n) => session.prompt(prompts[n])));
console.log(JSON.stringify(sessions.map(({ sessionManager }) => sessionManager.getEntries())));
