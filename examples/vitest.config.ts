import { defineConfig } from "vitest/config";

// The package ships TypeScript, which Node does not run from node_modules, so Vitest must compile it.
export default defineConfig({ test: { server: { deps: { inline: ["pi-effect-compact"] } } } });
