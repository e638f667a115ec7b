import type { ReactElement } from "react";
import type { Presence } from "../../client/index.ts";
import { Menu } from "../ui.tsx";
import { counted } from "../words.ts";

export function Viewers({ presence: { viewers, viewerCount } }: { presence: Presence }): ReactElement {
  const label = (
    <>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d="M1 8c2-3.3 4.3-5 7-5s5 1.7 7 5c-2 3.3-4.3 5-7 5s-5-1.7-7-5z" />
        <circle cx="8" cy="8" r="2" />
      </svg>
      {viewerCount}
    </>
  );
  return (
    <Menu label={label} name={counted(viewerCount, "viewer")}>
      <ul>
        {viewers.map(({ subject, role }, place) => (
          <li key={place}>
            <bdi>{subject ?? "An API client"}</bdi> <small>{role === "writer" ? "can type" : "watching"}</small>
          </li>
        ))}
        {viewerCount > viewers.length && <li className="quiet">and {viewerCount - viewers.length} more</li>}
      </ul>
    </Menu>
  );
}
