// Runs Perfetto's trace processor, in its WebAssembly build, on a trace and an SQL query.
// usage: node perfetto_query.js FOLDER_WITH_THE_ENGINE REQUEST_FILE > REPLY_FILE
const fs = require("fs");
const vm = require("vm");

const [folder, requests] = process.argv.slice(2);
const replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };

// The engine is written for a web worker.
globalThis.self = globalThis;
globalThis.WorkerGlobalScope = function () {};
globalThis.location = { href: "engine_bundle.js" };
globalThis.XMLHttpRequest = class {
  open(_method, name) {
    this.name = name;
  }
  send() {
    this.response = fs.readFileSync(`${folder}/${this.name}`);
  }
};
const nodeProcess = process;
delete globalThis.process;
console.log = console.error;
vm.runInThisContext(fs.readFileSync(`${folder}/engine_bundle.js`, "utf8"));

setTimeout(() => {
  self.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(requests)) });
  nodeProcess.stdout.write(Buffer.concat(replies));
});
