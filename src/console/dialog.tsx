import { type ReactElement, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { isLoopback } from "../client/loopback.ts";
import { useAction } from "./hooks.ts";
import { Button, type Children, Form } from "./ui.tsx";

/** Open for as long as it is rendered. The browser keeps the focus inside it, and closes it on Esc. */
export function Dialog({ title, onClose, children }: Children & { title: string; onClose(): void }): ReactElement {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing gives the focus back to what had it, which merely removing the dialog would not.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <div className="stack">
        <h2 id={titleId}>{title}</h2>
        {children}
      </div>
      <button type="button" className="close" aria-label="Close" onClick={() => dialog.current?.close()}>
        ×
      </button>
    </dialog>
  );
}

type ConfirmProps = Children & { title: string; verb: string; work(): Promise<unknown>; onClose(): void };

/** Asks before something that cannot be undone. */
export function Confirm({ title, verb, work, onClose, children }: ConfirmProps): ReactElement {
  return (
    <Dialog title={title} onClose={onClose}>
      <Form action={useAction()} submit={verb} onCancel={onClose} onSubmit={() => work().then(onClose)}>
        <p>{children}</p>
      </Form>
    </Dialog>
  );
}

export function CopyField({ label, text }: { label: string; text: string }): ReactElement {
  const field = useRef<HTMLTextAreaElement>(null);
  const [copied, setCopied] = useState<string>();
  const copy = (): void => {
    // A page served over plain HTTP has no clipboard, and there the selection is ready for Ctrl-C.
    field.current?.select();
    navigator.clipboard?.writeText(text).then(
      () => setCopied(text),
      () => {},
    );
  };
  return (
    <div className="copy">
      <textarea ref={field} aria-label={label} value={text} rows={3} readOnly />
      <Button onClick={copy} autoFocus>
        {copied === text ? "Copied" : "Copy"}
      </Button>
    </div>
  );
}

/** Goes with a link or a command that holds this page's address, and is meant for another machine. */
export const LoopbackNote = (): ReactNode =>
  isLoopback(location.href) && (
    <p className="quiet">
      Only this machine can reach {location.host}. For another, open the console at an address that it can reach.
    </p>
  );
