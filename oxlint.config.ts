import { defineConfig, type OxlintOverride } from "oxlint";

/** The folders of `src/domain/`. Each imports only from those before it, and from the files beside them. */
const DOMAIN = [
  "settings",
  "session",
  "tools",
  "visibility",
  "provider",
  "context",
  "search",
  "checkpoint",
  "prompts",
  "policy",
  "views",
];
/** The modules and folders of `src/programs/`. Each imports only from those before it. */
const PROGRAMS = [
  "notices.ts",
  "situation.ts",
  "attached.ts",
  "history.ts",
  "secrets.ts",
  "summary",
  "tools.ts",
  "checkpoint.ts",
  "job.ts",
  "commit.ts",
  "delegate.ts",
  "refresh.ts",
  "compact.ts",
  "carryOver.ts",
  "request",
  "hooks",
  "commands",
];
const HOST = ["host", "extension\\.ts", "index\\.ts", "testing\\.ts"];
const OUTSIDE_DOMAIN = ["services", "programs", "layers", ...HOST];

const barrels = {
  regex: "^(effect|@effect/platform-node)$",
  message: "Import the one module: the barrel is slow to load.",
};
const piValues = {
  group: ["@earendil-works/*"],
  allowTypeImports: true,
  allowImportNames: ["parseSkillBlock", "validateToolArguments"],
  message: "Only layers and the host use Pi's values, but for two pure functions.",
};
const uphill = (places: readonly string[]): object => ({
  regex: `^(\\.\\.?/)+(${places.join("|")})(/|$)`,
  message: "Imports point one way: see docs/contributing.md.",
});

const restrict = (files: string[], ...patterns: object[]): OxlintOverride => ({
  files,
  rules: { "no-restricted-imports": ["error", { patterns: [barrels, ...patterns] }] },
});

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import"],
  categories: { correctness: "error", suspicious: "error" },
  rules: {
    "import/no-cycle": ["error", { ignoreTypes: false }],
    "no-underscore-dangle": "off",
    "typescript/no-explicit-any": "error",
    "unicorn/consistent-function-scoping": "off",
  },
  overrides: [
    {
      files: ["src/**", "harness/**", "bench/**", "scripts/**"],
      rules: { "typescript/explicit-function-return-type": ["error", { allowExpressions: true }] },
    },
    { files: ["src/**"], rules: { "no-console": "error" } },
    restrict(["src/*.ts", "src/host/**"]),
    restrict(["src/layers/**"], uphill(["programs", ...HOST])),
    ...PROGRAMS.map((place, at) =>
      restrict([`src/programs/${place}{,/**}`], piValues, uphill([...PROGRAMS.slice(at + 1), "layers", ...HOST])),
    ),
    restrict(["src/services/**"], piValues, uphill(["programs", "layers", ...HOST])),
    restrict(["src/domain/*.ts"], piValues, uphill([...DOMAIN, ...OUTSIDE_DOMAIN])),
    ...DOMAIN.map((folder, at) =>
      restrict([`src/domain/${folder}/**`], piValues, uphill([...DOMAIN.slice(at + 1), ...OUTSIDE_DOMAIN])),
    ),
  ],
});
