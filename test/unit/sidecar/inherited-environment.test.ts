import { expect, it } from "vitest";
import { inheritedEnvironment } from "../../../src/sidecar/children/environment.ts";

// A running sidecar has erased its credentials by then, so only this shows that children would not get them anyway.
it("gives children none of Baton's variables, and the others as they are", () => {
  const others = { PATH: "/opt/bin", HOME: "/srv", LANG: "de_DE.UTF-8", MY_BATON_NOTE: "kept" };
  const own = { BATON_SIDECAR_TOKEN: "a", BATON_JOIN_TOKEN: "b", BATON_API_KEY: "c", BATON_CONFIG: "/etc/baton.toml" };
  expect(inheritedEnvironment({ ...own, ...others })).toEqual(others);
});
