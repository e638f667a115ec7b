/** What a build or a package manager makes again. */
const REGENERATED =
  /\/(node_modules|dist|build|target|coverage|__pycache__|\.?venv|\.(cache|next|pytest_cache|tox))(\/\*?)?$/;

/** The whole of the working folder or its history, a place that is not known, or anything outside but scratch and build files. */
export function isBroad(path: string): boolean {
  if (/^\$(?!HOME\/)/.test(path)) return true;
  if (REGENERATED.test(path) && !isSystemPath(path)) return false;
  if (/(^|\/)\.\.(\/|$)|^[~$]/.test(path)) return true;
  if (path.startsWith("/")) return !/^\/(var\/)?tmp\/[\w.-]/.test(path);
  return /^(\.\/)*(\.|\.?\*|\.git)?\/?\*?$/.test(path);
}

export const isSystemPath = (path: string): boolean =>
  /^\/(etc|boot|bin|sbin|lib(64)?|usr\/(s?bin|lib)|var\/lib|proc|sys)(\/|$)|^\/dev\/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper|md|mem)|authorized_keys$/.test(
    path,
  );

/** The folder after `cd`, if it is one that stands for a whole machine or user, or lies above the working folder. */
export function wideFolder(before: string | undefined, target = "~"): string | undefined {
  const folder = within(before, target).replace(/(?<=.)\/$/, "");
  const isWide = /^(\/|~|\$HOME|\/(home|Users)(\/[^/]+)?|\/(root|var|usr|opt|srv|mnt)|\.\.(\/\.\.)*)$/.test(folder);
  // How far it goes no longer matters, and a line of many `cd`s must stay cheap.
  return isWide || isSystemPath(folder) ? folder.split("/", 4).join("/") : undefined;
}

/** A path as seen from outside that folder. */
export const within = (folder: string | undefined, path: string): string =>
  folder === undefined || /^[/~$-]/.test(path) ? path : `${folder === "/" ? "" : folder}/${path}`;
