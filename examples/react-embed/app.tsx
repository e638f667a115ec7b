import "@xterm/xterm/css/xterm.css";
import { BatonTerminal } from "baton-client/react";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

type Access = { url: string; sandboxId: string; sessionId: string; token: string };

async function fetchAccess(): Promise<Access> {
  const response = await fetch("/api/terminal", { method: "POST" });
  if (!response.ok) throw new Error(`The token route answered ${response.status}.`);
  return response.json();
}

const { url, sandboxId, sessionId } = await fetchAccess();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <BatonTerminal url={url} sandboxId={sandboxId} sessionId={sessionId} token={fetchAccess} style={{ height: 400 }} />
  </StrictMode>,
);
