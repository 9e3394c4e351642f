/** Each address is written out, so that a bundler sees the file and copies it. */
export const assets = () => ({
  python: new URL("./python.wasm", import.meta.url).href,
  litert: new URL("./litert.wasm", import.meta.url).href,
  library: new URL("./library.bin", import.meta.url).href,
});

export type Assets = ReturnType<typeof assets>;
