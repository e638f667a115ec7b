import { type ReactElement, type ReactNode, useEffect, useId, useRef } from "react";
import { follower } from "../client/scrolling.ts";
import type { Action } from "./hooks.ts";

// React shows every string as text, and nothing here sets HTML, so what a sandbox says cannot become markup.

export type Children = { children?: ReactNode };

type PageProps = Children & {
  title: string;
  bar?: ReactNode;
  /** The content takes the whole window, and scrolls by itself. */
  fill?: boolean;
  /** The newest content is the last, and stays in view. */
  followsEnd?: boolean;
  /** For someone with a share link, to whom the other pages are closed. */
  guest?: boolean;
};

export function Page({ title, bar, fill, followsEnd, guest, children }: PageProps): ReactElement {
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${title} · Baton`;
  }, [title]);
  // It is `main` that scrolls, so the keys that scroll do nothing until it has the focus.
  useEffect(() => main.current?.focus(), []);
  useEffect(() => {
    if (!followsEnd || !main.current) return;
    const follow = follower(main.current);
    const observer = new MutationObserver(() => follow(Number.POSITIVE_INFINITY));
    observer.observe(main.current, { subtree: true, childList: true, characterData: true });
    return () => observer.disconnect();
  }, [followsEnd]);
  return (
    <>
      <header className={fill ? "busy" : undefined}>
        <a className="brand" href={guest ? undefined : "#view=sessions"} aria-label="Baton">
          <span>Baton</span>
        </a>
        {bar}
      </header>
      <main ref={main} className={fill ? "fill" : undefined} tabIndex={-1}>
        {fill ? children : <div className="column">{children}</div>}
      </main>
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

type ButtonProps = Children & { onClick(): void; kind?: "primary"; autoFocus?: boolean };

/** It ignores the second half of a double click, by which time the next approval may have slid under the pointer. */
export const Button = ({ kind, onClick, ...props }: ButtonProps): ReactElement => (
  <button type="button" className={kind} onClick={({ detail }) => detail < 2 && onClick()} {...props} />
);

type FormProps = Children & {
  action: Action;
  submit: string;
  /** Marks it as one that cannot be undone. Cancel comes first, so that it is what a stray Enter presses. */
  onCancel?(): void;
  onSubmit(fields: Record<string, string>): Promise<unknown>;
};

export const Form = ({ action, submit, onCancel, onSubmit, children }: FormProps): ReactElement => (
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
    <div className="buttons">
      {onCancel && <Button onClick={onCancel}>Cancel</Button>}
      <button type="submit" className={onCancel ? "danger" : "primary"} aria-busy={action.busy}>
        {submit}
      </button>
    </div>
  </form>
);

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
