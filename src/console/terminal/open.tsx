import type { ReactElement } from "react";
import { BatonError, hasCode, openShare } from "../../client/index.ts";
import type { SessionTarget } from "../address.ts";
import { RETRY_FOR_MS } from "../gateway.ts";
import { type Loaded, useLoad } from "../hooks.ts";
import { Empty, Loading, Page, Problem } from "../ui.tsx";
import { TerminalPage, type TerminalPageProps } from "./page.tsx";

export function OwnTerminalPage({
  baton,
  sandboxId,
  sessionId,
  mayOpenShell,
}: SessionTarget & { mayOpenShell: boolean }): ReactElement {
  const opened = useLoad<TerminalPageProps>(
    async (signal) => {
      const terminal = baton.sandbox(sandboxId).terminal(sessionId);
      const info = await terminal.info({ signal }).catch((error: unknown) => {
        if (mayOpenShell && hasCode(error, "NOT_FOUND")) return undefined;
        throw error;
      });
      return { terminal, info, holderId: "console", may: "manage" };
    },
    [baton, sandboxId, sessionId, mayOpenShell],
  );
  return <Opening {...opened} />;
}

export function SharedTerminalPage({ grant }: { grant: string }): ReactElement {
  const opened = useLoad<TerminalPageProps>(
    async (signal) => {
      const link = `${location.origin}/#${new URLSearchParams({ grant })}`;
      const { terminal, access, subject } = await openShare(link, { signal, retryForMs: RETRY_FOR_MS });
      return { terminal, info: await terminal.info({ signal }), holderId: subject, may: access };
    },
    [grant],
  );
  if (!(opened.error instanceof BatonError && opened.error.status === 401)) return <Opening {...opened} guest />;
  return (
    <Page title="Link ended" guest>
      <Empty title="This link no longer works">
        <p>It has expired or was revoked. Ask whoever sent it for a new one.</p>
      </Empty>
    </Page>
  );
}

function Opening({ value, error, reload, guest }: Loaded<TerminalPageProps> & { guest?: boolean }): ReactElement {
  if (value) return <TerminalPage {...value} />;
  return (
    <Page title="Terminal" guest={guest}>
      {error ? <Problem error={error} retry={reload} /> : <Loading />}
    </Page>
  );
}
