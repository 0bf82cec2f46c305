import { expect, it } from "vitest";
import { EntryType } from "../../../src/domain/Names.ts";
import { clip } from "../../../src/domain/Text.ts";
import * as Forgotten from "../../../src/domain/visibility/Forgotten.ts";
import { memorySession } from "../../../src/testing.ts";

/** A forget as another process reads it, which does not know the text. */
const stored = (forget) => JSON.parse(JSON.stringify(forget));
/** Filters a value by the known texts, and checks that their fingerprints alone do the same. */
const hiding = (texts) => (value) => {
  const forgets = texts.map((text) => Forgotten.of(text, "salt"));
  const filtered = Forgotten.filterOf(forgets)(value);
  expect(Forgotten.filterOf(stored(forgets))(value)).toEqual(filtered);
  return filtered;
};

const hex = (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
const inJson = (text) => JSON.stringify(text).slice(1, -1);
const spellings = {
  "as typed": (text) => text,
  "in JSON": inJson,
  "in JSON inside JSON": (text) => inJson(inJson(text)),
  "in JSON that is all ASCII": (text) => inJson(text).replace(/[^ -~]|[<>&]/g, hex),
  "in JSON with escaped slashes": (text) => inJson(text).replaceAll("/", "\\/"),
};

it.each(['pa"ss\\word', "C:\\\\share\\new", "two\nlines\there", "Zoë's <b>&/🔑", "住所は東京"])(
  "finds %j however JSON spells it",
  (text) => {
    for (const spell of Object.values(spellings))
      expect(hiding([text])(`key=${spell(text)};`)).toBe("key=[forgotten];");
  },
);

it("finds the plain text when it was forgotten as JSON spells it", () => {
  expect(hiding(['pa\\"ss'])('say pa"ss')).toBe("say [forgotten]");
});

const forgetting = (session, text) => {
  session.manager.appendCustomEntry(
    EntryType.forget,
    stored(Forgotten.entryFor(session.manager.getBranch(), text, `key of ${text.length}`)),
  );
  return session.manager.getBranch();
};

it.each([
  ["tom smith", "C:\\Users\\Tom \r\n Smith\\new", "C:\\Users\\[forgotten]\\new"],
  ["C:\\dir\\", '"C:\\\\dir\\\\"', '"[forgotten]\\\\"'],
  ["Zoë Ünal", `😀 İ한 ${"ZOË ÜNAL".normalize("NFD")}!`, "😀 İ한 [forgotten]!"],
  ["οδός", "ΟΔΌΣΑ", "[forgotten]Α"],
  ["cafe", "café cafe", "café [forgotten]"],
  ["pass\\word", "password", "password"],
  ["forgot", "I forgot [forgotten]", "I [forgotten] [forgotten]"],
  ["abab", "ababab abababab", "[forgotten] [forgotten]"],
])("with %j forgotten, turns %j into %j", (text, before, after) => {
  expect(hiding([text])(before)).toBe(after);
});

it("stores a salted fingerprint, in a form that must never change", () => {
  expect(Forgotten.of("Heron \n Maple-81", "salt").fingerprints).toEqual([
    { length: 14, rolling: 883, hash: "dab1b6a19569134e6f4487f59abf3764696d1e941f416956685eace58d8fea7a" },
  ]);
  expect(Forgotten.of("heron maple-81", "pepper").fingerprints[0].hash).not.toContain("dab1b6a1");
});

const TOKEN = "wq0640c7yibxofw0ujv10nu16rt";

it.each([
  [`--ticket ${TOKEN.slice(0, 14)} … --wait`, "--ticket [forgotten] … --wait"],
  [`run … ${TOKEN.slice(9)} --wait`, "run … [forgotten] --wait"],
  [`…${TOKEN.slice(5, 19)}…`, "…[forgotten]…"],
  [`${TOKEN.slice(0, 9)}\n\n[... 80 more characters truncated]`, "[forgotten]\n\n[... 80 more characters truncated]"],
  [clip(`a ${TOKEN} ${"-".repeat(90)} ${TOKEN} z`, 30), "a [forgotten]\n[… 120 characters left out …]\n[forgotten] z"],
  [`${TOKEN.slice(0, 14)} is another… wq0…`, `${TOKEN.slice(0, 14)} is another… wq0…`],
])("hides the pieces beside a clip in %j, after a restart too", (before, after) => {
  const session = memorySession();
  session.tool("bash", { command: `publish ${TOKEN}` }, "Done.");
  expect(Forgotten.filterOn(forgetting(session, TOKEN))(before)).toBe(after);
});

it("hides a piece when the branch has nothing but that piece", () => {
  const session = memorySession();
  session.user("It ran --ticket wq0640c7…");
  const branch = forgetting(session, TOKEN);
  expect(JSON.stringify(branch.at(-1))).not.toContain("wq06");
  expect(Forgotten.filterOn(branch)(`wq0640c7… or wq0640c7, ${TOKEN}`)).toBe("[forgotten]… or wq0640c7, [forgotten]");
});

it("reads the forgets of earlier releases, and takes back all copies of one at once", () => {
  const { manager, user } = memorySession();
  const append = (data) => manager.appendCustomEntry(EntryType.forget, { version: 1, ...data });
  append({ text: "otter-58" });
  append({ id: user("The code is heron-81."), part: 0, offset: 12, length: 8 });
  append({ text: "HERON-81" });
  const filtered = () => Forgotten.filterOn(manager.getBranch())("heron-81 otter-58");
  expect(filtered()).toBe("[forgotten] [forgotten]");
  append({ unforget: Forgotten.on(manager.getBranch()).at(-1).key });
  expect(filtered()).toBe("heron-81 [forgotten]");
});

it("changes no signature or tool declaration, and has Pi leave out thinking that held the text", () => {
  const branch = forgetting(memorySession(), "path");
  const reply = (thinking) => ({
    role: "assistant",
    model: "main",
    content: [{ type: "thinking", thinking, thinkingSignature: "Xpath1" }],
  });
  const system = { role: "system", content: "A path.", toolsAdded: [{ parameters: { required: ["path"] } }] };
  expect(Forgotten.inRequest([system, reply("Hm."), reply("The path.")], branch)).toEqual([
    { ...system, content: "A [forgotten]." },
    reply("Hm."),
    { ...reply("The [forgotten]."), model: "main (changed)" },
  ]);
});

it("finds it in the keys and numbers of a call's arguments", () => {
  const call = { type: "toolCall", name: "bill", arguments: { amounts: { "heron-81": 5 }, account: 40127788 } };
  expect(hiding(["heron-81", "40127788"])(call).arguments).toEqual({
    amounts: { "[forgotten]": 5 },
    account: "[forgotten]",
  });
});
