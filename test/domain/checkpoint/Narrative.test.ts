import { expect, it } from "vitest";
import { amend } from "../../../src/domain/checkpoint/Narrative.ts";

const DRAFT = "## Constraints & Preferences\n- None.\n\n## Progress\n- Port 80 and 8080, 1180 rows.";

it("replaces a number only where it stands alone", () => {
  expect(amend(DRAFT, { replace: [{ find: "80", with: "443" }] }).success).toContain("Port 443 and 8080, 1180 rows.");
});

it("adds to a section that is named in part, and refuses one that is not there", () => {
  const add = (section) => amend(DRAFT, { add: [{ section, bullet: "Use UTC." }] });
  expect(add("Constraints").success).toContain("## Constraints & Preferences\n- Use UTC.\n");
  expect(add("Ideas").failure).toBe('the draft has no section "Ideas"');
});
