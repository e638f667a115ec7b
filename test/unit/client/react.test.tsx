import { renderToString } from "react-dom/server";
import { expect, it, vi } from "vitest";
import { BatonTerminal } from "../../../src/client/react.tsx";

it("renders on a server, where there is no DOM, without asking for a token", () => {
  const token = vi.fn(() => "token");
  const html = renderToString(<BatonTerminal url="https://gateway.test" sandboxId="a" sessionId="b" token={token} />);
  expect(html).toContain("Connecting…");
  expect(token).not.toHaveBeenCalled();
});
