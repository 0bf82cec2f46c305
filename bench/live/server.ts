/** llama.cpp's server on loopback, with a small open chat model from Hugging Face. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, openSync, renameSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ROOT } from "../../harness/sandbox.ts";

const MODELS = join(ROOT, ".cache/models");
export const LOG = join(MODELS, "server.log");

const download = (repo: string, file: string): string => {
  const path = join(MODELS, repo, file);
  if (existsSync(path)) return path;
  execFileSync(
    "curl",
    ["-fsSL", "--create-dirs", "-o", `${path}.part`, `https://huggingface.co/${repo}/resolve/main/${file}`],
    { stdio: "pipe" },
  );
  renameSync(`${path}.part`, path);
  return path;
};

const CANDIDATES: Readonly<Record<string, (repo: string) => string>> = {
  "Qwen/Qwen2.5-0.5B-Instruct": (repo) => download(`${repo}-GGUF`, "qwen2.5-0.5b-instruct-q8_0.gguf"),
  "HuggingFaceTB/SmolLM2-135M-Instruct": (repo) => {
    const path = join(MODELS, repo, "f32.gguf");
    if (existsSync(path)) return path;
    for (const file of ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"])
      download(repo, file);
    execFileSync("python", [join(import.meta.dirname, "to_gguf.py"), join(MODELS, repo), path], { stdio: "pipe" });
    return path;
  },
};

const firstAvailable = (): readonly [name: string, path: string] => {
  for (const [name, fetchModel] of Object.entries(CANDIDATES)) {
    try {
      return [name, fetchModel(name)];
    } catch (error) {
      console.log(`${name} is not available: ${String(error).trim().split("\n").at(-1)}`);
    }
  }
  throw new Error("No model could be had, so the live test did not run.");
};

export interface Server extends Disposable {
  readonly model: string;
  readonly url: string;
}

export const startServer = async (window: number): Promise<Server> => {
  mkdirSync(MODELS, { recursive: true });
  const [model, path] = firstAvailable();
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");

  const args = [
    ["--model", path, "--jinja", "--chat-template-file", join(import.meta.dirname, "strict.jinja")],
    `--host 127.0.0.1 --port ${port} --ctx-size ${window} --parallel 1 --threads ${availableParallelism()}`.split(" "),
    "--seed 1 --temp 0.3 --repeat-penalty 1.1".split(" "),
    // The conda-forge build has no AVX, which makes half precision several times slower.
    "--cache-type-k f32 --cache-type-v f32 --flash-attn off".split(" "),
  ].flat();
  const log = openSync(LOG, "w");
  const child = spawn("llama-server", args, {
    stdio: ["ignore", log, log],
  });
  const url = `http://127.0.0.1:${port}`;
  while (
    !(await fetch(`${url}/health`).then(
      ({ ok }) => ok,
      () => false,
    ))
  ) {
    if (child.exitCode !== null) throw new Error(`llama-server did not start. See ${LOG}`);
    await delay(200);
  }
  return { model, url: `${url}/v1`, [Symbol.dispose]: () => void child.kill() };
};
