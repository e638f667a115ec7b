import "asciinema-player/dist/bundle/asciinema-player.css";
import "./recording.css";
import { type ReactElement, type ReactNode, useRef } from "react";
import { hasCode } from "../client/index.ts";
import { type SessionTarget, terminalHref } from "./address.ts";
import { useLoad } from "./hooks.ts";
import { XTERM_OPTIONS } from "./terminal/xterm-options.ts";
import { Empty, Loading, Page, Problem } from "./ui.tsx";

/** Longer silences are shortened to this. */
const IDLE_MAX_SECONDS = 2;

export function RecordingPage({ baton, sandboxId, sessionId, nav }: SessionTarget & { nav: ReactNode }): ReactElement {
  const container = useRef<HTMLDivElement>(null);
  const {
    value: download,
    error,
    reload,
  } = useLoad(
    async (signal) => {
      const [{ create }, cast] = await Promise.all([
        import("asciinema-player"),
        baton
          .sandbox(sandboxId)
          .terminal(sessionId)
          .recording({ signal })
          .then((response) => response.blob()),
      ]);
      signal.throwIfAborted();
      const player = create({ data: new Response(cast) }, container.current as HTMLElement, {
        autoPlay: true,
        controls: true,
        fit: "both",
        idleTimeLimit: IDLE_MAX_SECONDS,
        terminalFontFamily: XTERM_OPTIONS.fontFamily,
      });
      const url = URL.createObjectURL(cast);
      signal.addEventListener("abort", () => {
        player.dispose();
        URL.revokeObjectURL(url);
      });
      return url;
    },
    [baton, sandboxId, sessionId],
  );
  const unrecorded = hasCode(error, "NOT_FOUND");
  return (
    <Page title={`Recording of ${sessionId}`} bar={nav}>
      <div className="heading">
        <h1>
          Recording of <a href={terminalHref(sandboxId, sessionId)}>{sessionId}</a>
        </h1>
        {download && (
          <a className="button" href={download} download={`${sessionId}.cast`}>
            Download
          </a>
        )}
      </div>
      {!download && !error && <Loading />}
      {unrecorded ? (
        <Empty title="This session was not recorded">
          <p>
            A sidecar that is started with <code>--record</code> records every terminal.
          </p>
        </Empty>
      ) : (
        <Problem error={error} retry={reload} />
      )}
      <div ref={container} className="player" />
    </Page>
  );
}
