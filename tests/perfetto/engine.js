// Runs the Perfetto UI's trace processor, a web worker, under Node: RPC requests on stdin, replies
// on stdout. The argument is the folder that holds engine_bundle.js and its WebAssembly.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

class XMLHttpRequest {
  open(method, name) {
    this.name = name;
  }
  send() {
    this.response = read(this.name);
  }
}

const worker = {
  WorkerGlobalScope: class {},
  location: { href: "engine_bundle.js" },
  XMLHttpRequest,
  console: new console.Console(process.stderr),
  Uint8Array,
  TextDecoder,
  performance,
  crypto: require("crypto").webcrypto,
  setTimeout,
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
setImmediate(() => port.onmessage({ data: fs.readFileSync(0) }));
