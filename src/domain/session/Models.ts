/** What can be told about a model from Pi's description of it. */
import { BlockList, isIP } from "node:net";
import type { Api, AssistantMessage, Model as PiModel } from "@earendil-works/pi-ai";

export type Model = PiModel<Api>;

export const keyOf = (model: Model): string => `${model.provider}/${model.id}`;

/** The key of the model that wrote `reply`. */
export const authorOf = (reply: AssistantMessage): string => `${reply.provider}/${reply.model}`;

export const wrote = (model: Model, reply: Pick<AssistantMessage, "provider" | "model">): boolean =>
  reply.provider === model.provider && reply.model === model.id;

const PRIVATE = new BlockList();
// 100.64/10 is where overlay networks such as Tailscale put their hosts.
for (const range of "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 ::/127 fc00::/7 fe80::/10".split(
  " ",
)) {
  const [address = "", bits] = range.split("/");
  PRIVATE.addSubnet(address, Number(bits), isIP(address) === 6 ? "ipv6" : "ipv4");
}

const isPrivate = (url: string): boolean => {
  const host = URL.parse(url)?.hostname.replace(/^\[|\]$/g, "");
  if (!host) return false;
  if (isIP(host)) return PRIVATE.check(host, isIP(host) === 6 ? "ipv6" : "ipv4");
  return !host.includes(".") || /\.(localhost|local|lan|internal|home\.arpa|ts\.net)$/.test(host);
};

export const isFree = (model: Model): boolean => model.cost.input <= 0 && model.cost.output <= 0;

/**
 * Whether the model is free and on a private network. Such a server often runs one request at a time, so a second
 * request would queue or evict the first one's cache.
 */
export const isSelfHosted = (model: Model): boolean => isFree(model) && isPrivate(model.baseUrl);

/** A hosted model with no listed prices: a subscription plan, whose quota is spent by the token, or a router. */
export const isUnpriced = (model: Model): boolean => isFree(model) && !isPrivate(model.baseUrl);

export const takesSystemMessages = ({ compat }: Model): boolean =>
  compat !== undefined && "supportsMidConvoSystemMessages" in compat && compat.supportsMidConvoSystemMessages === true;
