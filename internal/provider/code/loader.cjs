// Runs the file that is its argument as if that were in the working folder: as
// CommonJS if it parses so, or else as an ES module that has require too.
"use strict";
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { compileFunction } = require("node:vm");
/** @type {any} Its functions differ from one version of Node to the next. */
const Module = require("node:module");

const file = process.argv[2];
const filename = join(process.cwd(), "code-run.js");
process.argv.splice(1, 2, filename);

/** @typedef {(name: string, context: object) => unknown} Next */

/**
 * Serves one module from a file that is elsewhere. It is also run from its text, in another thread.
 * @param {string} url
 * @param {string} source
 * @returns {Record<string, (name: string, context: object, next: Next) => unknown>}
 */
function hooks(url, source) {
  return {
    resolve: (name, context, next) => (name === url ? { url, shortCircuit: true } : next(name, context)),
    load: (name, context, next) => (name === url ? { format: "module", source, shortCircuit: true } : next(name, context)),
  };
}

/** @param {string} source */
function isCommonJS(source) {
  try {
    compileFunction(source, ["exports", "require", "module", "__filename", "__dirname"]);
    // An await (x) at the top level parses too, as a call of a function of that name.
    return !/^(\S.*)?\bawait\s*[([]/m.test(source);
  } catch {
    return false;
  }
}

/** @param {string} source */
function runCommonJS(source) {
  // This module becomes the code's, so that require.main === module there.
  Object.assign(module, { filename, path: process.cwd(), paths: Module._nodeModulePaths(process.cwd()) });
  Module.prototype._compile.call(module, source, filename);
}

/** @param {string} source */
async function runModule(source) {
  const url = pathToFileURL(filename).href;
  Object.assign(globalThis, { require: Module.createRequire(filename), __filename: filename, __dirname: process.cwd() });
  if (Module.registerHooks) {
    Module.registerHooks(hooks(url, source));
  } else if (Module.register) {
    const text = `import { readFileSync } from "node:fs";
      export const { resolve, load } = (${hooks})(${JSON.stringify(url)}, readFileSync(${JSON.stringify(file)}, "utf8"));`;
    Module.register(`data:text/javascript,${encodeURIComponent(text)}`);
  } else {
    throw new Error(`The code is not CommonJS, and an ES module needs Node 18.19, 20.6 or later: this is ${process.version}`);
  }
  const unsettled = () => {
    console.error("The code ended at a top-level await that never settled.");
    process.exitCode ??= 13;
  };
  process.once("beforeExit", unsettled);
  await import(url);
  process.off("beforeExit", unsettled);
}

const code = readFileSync(file, "utf8");
(isCommonJS(code) ? runCommonJS : runModule)(code);
