// The page is already readable. This only brings it to life.

/** @type {{ default: () => Promise<unknown> }} */
const bindings = await import(new URL("app.js", import.meta.url).href);
await bindings.default();

export {};
