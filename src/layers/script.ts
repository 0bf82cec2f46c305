import { type ExtensionContext, parseArgs } from "@earendil-works/pi-coding-agent";

/**
 * Whether this process is a run of `pi -p` or `pi --mode json`, whose exit code and stderr a script reads. A session
 * has no UI in a program that embeds Pi either, nor when an extension starts it inside an interactive Pi. Those
 * processes belong to someone else. Only Pi's own command gives the process its title.
 */
export const isScript = (ctx: ExtensionContext): boolean => {
  if (ctx.hasUI || process.title !== "pi") return false;
  const { mode, print } = parseArgs(process.argv.slice(2));
  return mode !== "rpc" && (mode === "json" || print === true || !process.stdin.isTTY || !process.stdout.isTTY);
};
