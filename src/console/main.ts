import "./base.css";
import "./parts.css";
import { createElement } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";

// iOS lays its keyboard over the page without resizing it, which would hide the prompt box and the last lines.
visualViewport?.addEventListener("resize", function () {
  document.documentElement.style.setProperty("--visible-height", `${this.height * this.scale}px`);
});

createRoot(document.getElementById("root") as HTMLElement).render(createElement(App));
