import type { Terminal as Xterm } from "@xterm/xterm";

/** Scroll positions are rounded, and a finger does not stop exactly at the end. */
const SLACK_PX = 8;

/** Gives a function that scrolls to the newest content, unless the person has scrolled back from where that last was. */
export function follower(scroller: Element): (topPx: number) => void {
  let newestPx = 0;
  return (topPx) => {
    const mostPx = scroller.scrollHeight - scroller.clientHeight;
    const follows = scroller.scrollTop >= Math.min(newestPx, mostPx) - SLACK_PX;
    newestPx = Math.min(topPx, mostPx);
    if (follows) scroller.scrollTop = newestPx;
  };
}

/** The cursor's row or the last with text, since an agent may park its cursor above its question. */
function lastRowInUse({ buffer: { active }, rows }: Xterm): number {
  let row = rows - 1;
  while (
    row > active.cursorY &&
    !active
      .getLine(active.baseY + row)
      ?.translateToString()
      .trim()
  )
    row--;
  return row;
}

/** A watcher has the writer's size. Where that is taller than the container, this keeps the last lines in view. */
export function followOutput(xterm: Xterm, screen: HTMLElement, container: HTMLElement): void {
  const follow = follower(container);
  xterm.onRender(() => follow((screen.offsetHeight * (lastRowInUse(xterm) + 1)) / xterm.rows - container.clientHeight));
}

/** xterm.js 6 scrolls for a wheel, and not for a finger. */
export function scrollByTouch(xterm: Xterm, screen: HTMLElement, container: HTMLElement): void {
  const scroll = (rows: number, rowPx: number, { clientX, clientY }: PointerEvent): void => {
    const { scrollTop } = container;
    container.scrollTop += rows * rowPx;
    if (container.scrollTop !== scrollTop) return;
    const programScrolls = xterm.buffer.active.type === "alternate" || xterm.modes.mouseTrackingMode !== "none";
    if (!programScrolls || xterm.options.disableStdin) {
      xterm.scrollLines(rows);
      return;
    }
    // Each becomes a mouse report or an arrow key, as the program asked.
    const turn = { deltaY: Math.sign(rows), deltaMode: WheelEvent.DOM_DELTA_LINE, clientX, clientY };
    for (let left = Math.abs(rows); left > 0; left--) xterm.element?.dispatchEvent(new WheelEvent("wheel", turn));
  };
  let fromY = 0;
  screen.style.touchAction = "pan-x pinch-zoom";
  screen.addEventListener("pointerdown", ({ isPrimary, clientY }) => {
    if (isPrimary) fromY = clientY;
  });
  screen.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch" || !event.isPrimary) return;
    const rowPx = screen.offsetHeight / xterm.rows;
    const rows = Math.trunc((fromY - event.clientY) / rowPx);
    fromY -= rows * rowPx;
    if (rows !== 0) scroll(rows, rowPx, event);
  });
}
