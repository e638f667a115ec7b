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
  const textOf = (row: number): string => active.getLine(active.baseY + row)?.translateToString() ?? "";
  let row = rows - 1;
  while (row > active.cursorY && textOf(row).trim() === "") row--;
  return row;
}

/**
 * A watcher has the writer's size. Where that is taller than the container, the function that this gives brings the last
 * lines into view.
 */
export function outputFollower(xterm: Xterm, screen: HTMLElement, container: HTMLElement): () => void {
  const follow = follower(container);
  return () => follow((screen.offsetHeight * (lastRowInUse(xterm) + 1)) / xterm.rows - container.clientHeight);
}

/** xterm.js 6 scrolls for a wheel, and not for a finger. */
export function scrollByTouch(xterm: Xterm, screen: HTMLElement, container: HTMLElement, signal: AbortSignal): void {
  const scrollOneRow = (direction: number, rowPx: number, { clientX, clientY }: PointerEvent): void => {
    const { scrollTop } = container;
    container.scrollTop += direction * rowPx;
    if (container.scrollTop !== scrollTop) return;
    const programScrolls = xterm.buffer.active.type === "alternate" || xterm.modes.mouseTrackingMode !== "none";
    // xterm.js makes this a mouse report or an arrow key, as the program asked.
    const turn = { deltaY: direction, deltaMode: WheelEvent.DOM_DELTA_LINE, clientX, clientY };
    if (programScrolls && !xterm.options.disableStdin) xterm.element?.dispatchEvent(new WheelEvent("wheel", turn));
    else xterm.scrollLines(direction);
  };
  let fromY = 0;
  const press = ({ isPrimary, clientY }: PointerEvent): void => {
    if (isPrimary) fromY = clientY;
  };
  const drag = (event: PointerEvent): void => {
    if (event.pointerType !== "touch" || !event.isPrimary) return;
    const rowPx = screen.offsetHeight / xterm.rows;
    // A terminal that was hidden in mid-drag has no height.
    if (rowPx === 0) return;
    const rows = Math.trunc((fromY - event.clientY) / rowPx);
    fromY -= rows * rowPx;
    for (let left = Math.abs(rows); left > 0; left--) scrollOneRow(Math.sign(rows), rowPx, event);
  };
  screen.style.touchAction = "pan-x pinch-zoom";
  screen.addEventListener("pointerdown", press, { signal });
  screen.addEventListener("pointermove", drag, { signal });
}
