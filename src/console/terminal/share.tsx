import { type ReactElement, useState } from "react";
import { renderSVG } from "uqr";
import type { Share, Terminal } from "../../client/index.ts";
import { revokeShare } from "../../client/share.ts";
import { CopyField, Dialog, LoopbackNote } from "../dialog.tsx";
import { useAction, useLoad, useNowMs } from "../hooks.ts";
import { Button, Form, Problem } from "../ui.tsx";
import { timeFrom } from "../words.ts";

const LIFETIMES_MINUTES = { "1 hour": 60, "8 hours": 8 * 60, "1 day": 24 * 60, "7 days": 7 * 24 * 60 };

const ALLOWS = {
  watch: "Anyone with the link can read all that this terminal shows. They cannot type.",
  control: "Anyone with the link can type here, and so can run any command as this terminal's user.",
};

export function ShareDialog({ terminal, onClose }: { terminal: Terminal; onClose(): void }): ReactElement {
  const { sandbox } = terminal;
  const [access, setAccess] = useState<Share["access"]>("watch");
  const [share, setShare] = useState<Share>();
  const grants = useLoad((signal) => sandbox.admin.listGrants({ signal }), [terminal, share]);
  const [creating, revoking] = [useAction(), useAction()];
  const nowMs = useNowMs();
  const links = grants.value?.filter(({ sessionId }) => sessionId === terminal.id) ?? [];

  const create = async ({ subject = "", minutes = "" }): Promise<void> =>
    setShare(await terminal.share({ access, subject: subject.trim() || undefined, ttlMinutes: Number(minutes) }));
  const revoke = async (id: string): Promise<void> => {
    await revokeShare(sandbox, id);
    if (id === share?.id) setShare(undefined);
    grants.reload();
  };

  return (
    <Dialog title="Share this terminal" onClose={onClose}>
      {share ? (
        <>
          <img
            className="qr"
            alt="The link as a QR code"
            src={`data:image/svg+xml,${encodeURIComponent(renderSVG(share.url, { border: 3 }))}`}
          />
          <CopyField label="Link" text={share.url} />
          <p>{ALLOWS[share.access]} The link is shown only now.</p>
          <LoopbackNote />
        </>
      ) : (
        <Form action={creating} submit="Create the link" onSubmit={create}>
          <div className="pair">
            <label>
              They can
              <select value={access} onChange={({ target }) => setAccess(target.value as Share["access"])}>
                <option value="watch">Watch</option>
                <option value="control">Take control</option>
              </select>
            </label>
            <label>
              For
              <select name="minutes">
                {Object.entries(LIFETIMES_MINUTES).map(([words, minutes]) => (
                  <option key={words} value={minutes}>
                    {words}
                  </option>
                ))}
              </select>
            </label>
          </div>
          <label>
            Their name, for the log (optional)
            <input name="subject" autoCapitalize="none" />
          </label>
          <p>{ALLOWS[access]}</p>
        </Form>
      )}
      <Problem error={grants.error ?? revoking.error} />
      {links.length > 0 && (
        <ul className="links" aria-label="Links that work">
          {links.map(({ id, subject, access, expiresAt }) => (
            <li key={id}>
              <span>
                <bdi title={id}>{subject === id ? "Unnamed" : subject}</bdi>{" "}
                <small>
                  can {access}; ends {timeFrom(nowMs, expiresAt)}
                </small>
              </span>
              <Button onClick={() => revoking.run(() => revoke(id))}>Revoke</Button>
            </li>
          ))}
        </ul>
      )}
    </Dialog>
  );
}
