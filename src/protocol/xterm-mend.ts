type Internals = {
  _core?: {
    _inputHandler?: {
      registerCsiHandler(id: { prefix: string; final: string }, handle: (csi: { params: Int32Array }) => boolean): void;
    };
    buffers: { active: { x: number; y: number; lines: { length: number } } };
  };
};

/**
 * xterm 6.0 throws on erasing up to its very last cell, and then draws nothing more. This turns that into erasing
 * everything. The sidecar's emulator and every viewer's need it alike.
 */
export function mendEraseAbove(terminal: { readonly cols: number }): void {
  const core = (terminal as Internals)._core;
  for (const prefix of ["", "?"]) {
    core?._inputHandler?.registerCsiHandler({ prefix, final: "J" }, ({ params }) => {
      const { x, y, lines } = core.buffers.active;
      if (params[0] === 1 && x + 1 >= terminal.cols && y + 1 >= lines.length) params[0] = 2;
      return false;
    });
  }
}
