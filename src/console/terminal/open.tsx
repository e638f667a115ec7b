import type { ReactElement } from "react";
import { BatonError, hasCode, openShare } from "../../client/index.ts";
import type { SessionTarget } from "../address.ts";
import { type Loaded, useLoad } from "../hooks.ts";
import { Empty, Loading, Page, Problem } from "../ui.tsx";
import { TerminalPage, type TerminalPageProps } from "./page.tsx";

export function OwnTerminalPage({ baton, sandboxId, sessionId }: SessionTarget): ReactElement {
  const opened = useLoad<TerminalPageProps>(
    async (signal) => {
      const terminal = baton.sandbox(sandboxId).terminal(sessionId);
      const info = await terminal.info({ signal }).catch((error: unknown) => {
        if (hasCode(error, "NOT_FOUND")) return undefined;
        throw error;
      });
      return { terminal, info, holderId: "console", may: "manage" };
    },
    [baton, sandboxId, sessionId],
  );
  return <Opening {...opened} />;
}

export function SharedTerminalPage({ grant, retryForMs }: { grant: string; retryForMs: number }): ReactElement {
  const opened = useLoad<TerminalPageProps>(
    async (signal) => {
      const link = `${location.origin}/#${new URLSearchParams({ grant })}`;
      const { terminal, access, subject } = await openShare(link, { signal, retryForMs });
      return { terminal, info: await terminal.info({ signal }), holderId: subject, may: access };
    },
    [grant],
  );
  if (!(opened.error instanceof BatonError && opened.error.status === 401)) return <Opening {...opened} />;
  return (
    <Page title="Link ended">
      <Empty title="This link no longer works">
        <p>It has expired or was revoked. Ask whoever sent it for a new one.</p>
      </Empty>
    </Page>
  );
}

function Opening({ value, error, reload }: Loaded<TerminalPageProps>): ReactElement {
  if (value) return <TerminalPage {...value} />;
  return <Page title="Terminal">{error ? <Problem error={error} retry={reload} /> : <Loading />}</Page>;
}
