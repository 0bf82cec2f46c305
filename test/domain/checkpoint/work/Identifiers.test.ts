import { expect, it } from "vitest";
import { estimate } from "../../../../src/domain/Tokens.ts";
import { ran, textOf, times } from "./workOf.ts";

const names = (uses, options) => /^# Names\n.*\n(.*)/m.exec(textOf(uses, options))?.[1].split(" ") ?? [];
const grep = (text) => ran(`grep ${text}`);

it("lists addresses, hosts, hashes and ids, and nothing that a model could guess or read in a file", () => {
  const wanted = [
    "PAY-12",
    "3fa9c01",
    "https://a.test/b?c=1",
    "10.0.4.17:5432",
    "deploy@db.internal",
    "exporter-7d9f4b",
  ];
  const noise = "utf-8 SHA-256 indexOf max_size src/a.test.ts '#8abeb7' base64 es2020 x86_64 1000000";
  const edit = ["edit", { path: "a", newText: "https://schema.test/v1" }];
  expect(names([edit, grep(`${noise} ${wanted.join(" ")}`)])).toEqual(wanted);
});

it("puts a name that was used again before newer ones that were used once, in 500 tokens", () => {
  const shown = names([grep("OLD-10"), grep("OLD-10"), ...times(100, (n) => grep(`https://a.test/page/${n}/`))]);
  expect(shown.slice(0, 3)).toEqual(["OLD-10", "https://a.test/page/99/", "https://a.test/page/98/"]);
  expect(estimate(shown.join(" "))).toBeLessThanOrEqual(500);
});

it("leaves out what is in view anyway", () => {
  expect(names([grep("PAY-12 PAY-13"), ran("close PAY-14")], { above: "See PAY-12." })).toEqual(["PAY-13"]);
});
