/**
 * Notices that other extensions' hooks have taken text out of a request. The strings of the conversation are listed
 * before the hooks, which may edit them in place, and are looked for again afterwards. This works on Pi's messages and
 * on every wire format, since it needs to know only which fields hold no conversation.
 */

/** Fields that a hook may change without hiding anything that was said. */
const LABEL = /^(role|type|name|toolName|model|provider|api|id|\w+(_id|Id)|\w*[sS]ignature|cache_control|details)$/;

/** The strings in the conversation of `request`, which is a list of messages or a payload. */
export const textsIn = (request: unknown): ReadonlyArray<string> => {
  const texts: Array<string> = [];
  const visit = (value: unknown): void => {
    if (typeof value === "string") texts.push(value);
    else if (Array.isArray(value)) value.forEach(visit);
    else if (value instanceof Object && !["system", "developer"].includes(Reflect.get(value, "role")))
      for (const [key, field] of Object.entries(value)) if (!LABEL.test(key)) visit(field);
  };
  const { messages, input, contents } = Object(request);
  visit(messages ?? input ?? contents ?? (Array.isArray(request) ? request : []));
  return texts;
};

/** Whether `request` lacks any of the `texts` that it had. A text that was moved or added to is still there. */
export const lacksAny = (request: unknown, texts: ReadonlyArray<string>): boolean => {
  const left = textsIn(request);
  if (texts.every((text, at) => text === left[at])) return false;
  const same = new Set(left);
  const changed = left.filter((text, at) => text !== texts[at]).join("\n");
  return texts.some((text) => !same.has(text) && !changed.includes(text));
};
