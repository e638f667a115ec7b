type Line = {
  _combined: Record<number, string>;
  resize(cols: number): void;
  copyCellsFrom(this: Line, source: Line, from: number, to: number, count: number, backwards: boolean): void;
};
type Lines = { length: number; get(index: number): Line; set(this: Lines, index: number, line: Line): void };
/** `ybase` lines lie above the screen. `savedY` counts them, and `y` does not. */
type Grid = { x: number; y: number; ybase: number; savedY: number; lines: Lines };
type Core = {
  _inputHandler: {
    registerCsiHandler(id: { prefix: string; final: string }, handle: (csi: { params: Int32Array }) => boolean): void;
  };
  _bufferService: { scroll(pen: unknown, wrapped?: boolean): void; resize(cols: number, rows: number): void };
  buffers: { active: Grid; normal: Grid; alt: Grid };
};

type Mendable = { readonly cols: number; onResize(listener: () => void): unknown };

/** Terminals, and the prototypes that they share. A second mending would undo some of the first. */
const mended = new WeakSet<Core | Lines>();

/** Mends the faults of xterm 6.0 that spoil a screen. The sidecar's emulator and every viewer's need it alike. */
export function mendXterm(terminal: Mendable): void {
  const core = (terminal as { _core?: Core })._core;
  if (!core?._inputHandler || mended.has(core)) return;
  mended.add(core);
  // xterm throws on erasing up to its very last cell, and then draws nothing more.
  beforeErase(core, (params, { x, y, lines }) => {
    if (params[0] === 1 && x + 1 >= terminal.cols && y + 1 >= lines.length) params[0] = 2;
  });
  // What a narrower alternate screen cuts off is only hidden, and deleting a character would pull it back in.
  terminal.onResize(() => {
    const { lines } = core.buffers.alt;
    for (let index = 0; index < lines.length; index++) lines.get(index).resize(terminal.cols);
  });
  mendSavedCursor(core);
  const { lines } = core.buffers.active;
  mendRewrapping(Object.getPrototypeOf(lines), Object.getPrototypeOf(lines.get(0)));
}

function beforeErase(core: Core, see: (params: Int32Array, grid: Grid) => void): void {
  for (const prefix of ["", "?"]) {
    core._inputHandler.registerCsiHandler({ prefix, final: "J" }, ({ params }) => {
      see(params, core.buffers.active);
      return false;
    });
  }
}

/**
 * In xterm the saved cursor drifts in ways that depend on whether the scrollback is full, so two terminals that keep
 * different amounts would disagree. Here it stays on its row of the screen, or in a resize with the cursor that is there.
 */
function mendSavedCursor(core: Core): void {
  const service = core._bufferService;
  const { scroll, resize } = service;
  service.scroll = (pen, wrapped): void => {
    const grid = core.buffers.active;
    const row = grid.savedY - grid.ybase;
    scroll.call(service, pen, wrapped);
    grid.savedY = grid.ybase + row;
  };
  service.resize = (cols, rows): void => {
    const grid = core.buffers.normal;
    const row = grid.savedY - grid.ybase;
    const atCursor = row === grid.y;
    resize.call(service, cols, rows);
    grid.savedY = grid.ybase + (atCursor ? grid.y : Math.min(row, rows - 1));
  };
  beforeErase(core, (params, grid) => {
    if (params[0] === 3) grid.savedY -= grid.ybase;
  });
}

/** xterm makes new lines and lists all the time, so it is their prototypes that are mended, once. */
function mendRewrapping(lines: Lines, line: Line): void {
  if (mended.has(lines)) return;
  mended.add(lines);
  const { set } = lines;
  // Rows that no longer fit in the scrollback get a negative index, which xterm's ring takes for the screen's last rows.
  lines.set = function (index, row): void {
    if (index >= 0) set.call(this, index, row);
  };
  const { copyCellsFrom } = line;
  // xterm copies the combining marks of the whole rest of the source, over those of other characters.
  line.copyCellsFrom = function (source, from, to, count, backwards): void {
    const own = this._combined;
    const marked = Object.entries(source._combined);
    this._combined = {};
    copyCellsFrom.call(this, source, from, to, count, backwards);
    this._combined = own;
    for (const [column, text] of marked) {
      const at = Number(column) - from;
      if (at >= 0 && at < count) own[to + at] = text;
    }
  };
}
