/**
 * LiteRT, called synchronously, as the SDK needs.
 *
 * LiteRT.js wraps its WebAssembly module in promises for the sake of WebGPU. On the CPU the module itself returns at
 * once, so calling it directly needs neither JSPI nor a second thread. Its version is pinned for that reason.
 */

import type { PyBuffer } from "pyodide/ffi";
// @ts-expect-error: it has no types
import createModule from "../../../node_modules/@litertjs/core/wasm/litert_wasm_compat_internal.js";

interface Vector<Item> {
  size(): number;
  get(index: number): Item;
  delete(): void;
}

function listed<Item>(vector: Vector<Item>): Item[] {
  const items = Array.from({ length: vector.size() }, (_, index) => vector.get(index));
  vector.delete();
  return items;
}

/** Returns the function with which `sonoedge_js.use_litert` compiles a graph. */
export async function startLiteRt(wasmBinary: Uint8Array) {
  const wasm = await createModule({ wasmBinary, printErr: console.debug });
  wasm.setupLogging();
  const environment = wasm.LiteRtEnvironment.create(null);
  const { READ, WRITE } = wasm.LiteRtTensorBufferLockMode;

  function copyIn(bytes: PyBuffer, address: number): void {
    const view = bytes.getBuffer("u8");
    wasm.HEAPU8.set(view.data, address);
    view.release();
  }

  return (graph: PyBuffer & { length: number }) => {
    const address = wasm._malloc(graph.length);
    copyIn(graph, address);
    const model = wasm.loadModel(environment, address, graph.length);
    const options = { accelerator: "wasm", cpuOptions: { numThreads: 1 }, gpuOptions: {}, webNNOptions: {} };
    const compiled = wasm.compileModel(environment, model, options);
    const signature = model.getSignature(0);
    const inputs = listed<string>(signature.inputNames());
    const buffers = inputs.map((_, index) => {
      const type = model.getInputTensorType(0, index);
      return wasm.LiteRtTensorBuffer.createManaged(
        environment,
        wasm.LiteRtTensorBufferType.HOST_MEMORY,
        type,
        type.bytes(),
      );
    });
    return {
      inputs,
      outputs: listed<string>(signature.outputNames()).map((name, index) => ({
        name,
        shape: listed<number>(model.getOutputTensorType(0, index).layout().dimensions()),
      })),
      feed(name: string, bytes: PyBuffer & { length: number }): void {
        const buffer = buffers[inputs.indexOf(name)];
        if (bytes.length !== buffer.packedSize()) throw new Error(`${name} has the wrong size`);
        copyIn(bytes, buffer.lock(WRITE));
        buffer.unlock();
      },
      run: (): Float32Array[] =>
        compiled.run(0, buffers).map((buffer: (typeof buffers)[0]) => {
          const start = buffer.lock(READ);
          const values = new Float32Array(wasm.HEAPU8.slice(start, start + buffer.packedSize()).buffer);
          buffer.unlock();
          buffer.delete();
          return values;
        }),
    };
  };
}
