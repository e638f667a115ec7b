import { type ReactElement, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { type Action, useAction } from "./hooks.ts";

// React shows every string as text, and nothing here sets HTML, so what a sandbox says cannot become markup.

type Children = { children?: ReactNode };

export function Page({
  title,
  bar,
  fill,
  children,
}: Children & { title: string; bar?: ReactNode; fill?: boolean }): ReactElement {
  useEffect(() => {
    document.title = `${title} · Baton`;
  }, [title]);
  return (
    <>
      <header className={fill ? "busy" : undefined}>
        <a className="brand" href="#view=sessions" aria-label="Baton">
          <span>Baton</span>
        </a>
        {bar}
      </header>
      <main className={fill ? "fill" : undefined}>{fill ? children : <div className="column">{children}</div>}</main>
    </>
  );
}

export type Tone = "good" | "attention" | "bad" | "quiet";

export const Badge = ({ tone, children }: Children & { tone: Tone }): ReactElement => (
  <span className={`badge ${tone}`}>{children}</span>
);

export const Loading = (): ReactElement => (
  <p className="loading" role="status">
    Loading…
  </p>
);

export const Empty = ({ title, children }: Children & { title: string }): ReactElement => (
  <div className="empty">
    <h2>{title}</h2>
    {children}
  </div>
);

export function Problem({ error, retry }: { error?: Error; retry?: () => void }): ReactNode {
  if (!error) return null;
  return (
    <div className="problem" role="alert">
      <span>{error.message}</span>
      {retry && <Button onClick={retry}>Try again</Button>}
    </div>
  );
}

type ButtonProps = Children & { onClick(): void; kind?: "primary" | "danger"; disabled?: boolean };

/** It ignores the second half of a double click, by which time the next approval may have slid under the pointer. */
export const Button = ({ kind, onClick, ...props }: ButtonProps): ReactElement => (
  <button type="button" className={kind} onClick={({ detail }) => detail < 2 && onClick()} {...props} />
);

/** Open for as long as it is rendered. The browser keeps the focus inside it, and closes it on Esc. */
export function Dialog({ title, onClose, children }: Children & { title: string; onClose(): void }): ReactElement {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useEffect(() => dialog.current?.showModal(), []);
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

type FormProps = Children & {
  action: Action;
  submit: string;
  danger?: boolean;
  onSubmit(fields: Record<string, string>): Promise<unknown>;
};

export const Form = ({ action, submit, danger, onSubmit, children }: FormProps): ReactElement => (
  <form
    className="stack"
    onSubmit={(event) => {
      event.preventDefault();
      const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
      action.run(() => onSubmit(fields));
    }}
  >
    {children}
    <Problem error={action.error} />
    <button type="submit" className={danger ? "danger" : "primary"} aria-busy={action.busy}>
      {submit}
    </button>
  </form>
);

type ConfirmProps = Children & { title: string; verb: string; work(): Promise<unknown>; onClose(): void };

/** Asks before something that cannot be undone. */
export function Confirm({ title, verb, work, onClose, children }: ConfirmProps): ReactElement {
  return (
    <Dialog title={title} onClose={onClose}>
      <Form action={useAction()} submit={verb} danger onSubmit={() => work().then(onClose)}>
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
      <Button onClick={copy}>{copied === text ? "Copied" : "Copy"}</Button>
    </div>
  );
}

/** A button in the bar, and the panel that it opens. Esc, or a click anywhere, closes it. */
export function Menu({ label, name, children }: Children & { label: ReactNode; name?: string }): ReactElement {
  const id = useId();
  return (
    <>
      <button type="button" popoverTarget={id} aria-label={name}>
        {label}
      </button>
      <div id={id} className="menu" popover="auto" onClickCapture={(event) => event.currentTarget.hidePopover()}>
        {children}
      </div>
    </>
  );
}
