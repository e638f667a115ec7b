export { type Repaint, Screen, type ScreenHost, type ScreenView, type Span } from "./screen.ts";
