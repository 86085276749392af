export * from "./admin.js";
export * from "./claude.js";
export * from "./command-line.js";
export * from "./connect.js";
export * from "./detached.js";
export * from "./events.js";
export * from "./files.js";
export * from "./run.js";
