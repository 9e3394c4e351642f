// Build the JavaScript package into sdk/js/dist, and the site into build/web. It follows make_packs.py.

import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { build } from "esbuild";

const [PACKAGE, SITE, APP] = ["sdk/js/dist", "build/web", "mobile_app/web"];
const ASSETS = "mobile_app/sonoedge_app/assets";
const BINARIES = {
  "python.wasm": "node_modules/pyodide/pyodide.asm.wasm",
  "litert.wasm": "node_modules/@litertjs/core/wasm/litert_wasm_compat_internal.wasm",
  "library.bin": ".web/packs/library.bin",
};
const APP_BINARIES = { "app.bin": ".web/packs/app.bin" };

// Pyodide and LiteRT also run under Node, and a host's bundler would look for those modules.
const withoutNode = {
  name: "without-node",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(node:|ws$)/ }, ({ path }) => ({ path, namespace: "none" }));
    onLoad({ filter: /./, namespace: "none" }, () => ({ contents: "" }));
  },
};

// LiteRT's loader is a classic script, which a module worker cannot import.
const asModule = {
  name: "as-module",
  setup({ onLoad }) {
    onLoad({ filter: /litert_wasm.*\.js$/ }, ({ path }) => ({
      contents: `${readFileSync(path, "utf8").split("// Export using a UMD")[0]} export default ModuleFactory;`,
    }));
  },
};

const sizes = Object.entries({ ...BINARIES, ...APP_BINARIES }).map(([name, path]) => [
  name.split(".")[0],
  statSync(path).size,
]);

function bundle(outdir, entryPoints, more = {}) {
  const define = {
    SIZES: JSON.stringify(Object.fromEntries(sizes)),
    THEME: readFileSync(".web/packs/theme.json", "utf8"),
  };
  const options = { bundle: true, minify: true, format: "esm", target: "es2022", logLevel: "error" };
  return build({ ...options, outdir, entryPoints, define, plugins: [withoutNode, asModule], ...more });
}

function copy(folder, files) {
  for (const [name, path] of Object.entries(files)) cpSync(path, `${folder}/${name}`);
}

for (const folder of [PACKAGE, SITE]) rmSync(folder, { recursive: true, force: true });
await bundle(PACKAGE, { sonoedge: "sdk/js/src/sonoedge.ts", "sonoedge-worker": "sdk/js/src/worker.ts" });
copy(PACKAGE, { ...BINARIES, LICENSE: "LICENSE" });
cpSync(PACKAGE, SITE, { recursive: true });

const entries = { app: `${APP}/main.ts`, "app-worker": `${APP}/worker/main.ts`, style: `${APP}/style.css` };
await bundle(SITE, entries, { loader: { ".ttf": "dataurl" } });
copy(SITE, {
  ...APP_BINARIES,
  "index.html": `${APP}/index.html`,
  "manifest.json": `${APP}/manifest.json`,
  "icon.png": "mobile_app/icons/icon.png",
  "how-to-photograph.png": `${ASSETS}/how-to-photograph.png`,
});
const digest = (data) => createHash("sha256").update(data).digest("base64");
const files = JSON.stringify(
  readdirSync(SITE).map((name) => [name, `sha256-${digest(readFileSync(`${SITE}/${name}`))}`]),
);
await bundle(
  SITE,
  { offline: `${APP}/offline.ts` },
  { define: { FILES: files, VERSION: JSON.stringify(digest(files)) } },
);
