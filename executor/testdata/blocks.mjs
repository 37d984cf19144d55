import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";

let calls = 0;

export default async (inputs, context) => {
  calls++;
  console.log('{"job":1,"outputs":{}}');
  context.log("hello");
  context.progress(50);
  switch (inputs.do) {
    case "echo": return inputs;
    case "add": return { sum: context.decimal((inputs.n + 0.2).toFixed(2)) };
    case "compare": return { settled: inputs.paid === inputs.total, owes: Boolean(inputs.due), errors: 0, count: 2, sum: inputs.total, kept: inputs.cart, near: inputs.one };
    case "who": return { pid: process.pid, calls, secret: process.env.ENGINE_SECRET ?? null };
    case "make": return { thing: context.live(new Map()) };
    case "use": return { ok: inputs.thing instanceof Map };
    case "bare": return { thing: new Map() };
    case "throw": return new Promise(() => setTimeout(() => { throw new Error("broken"); }));
    case "raise": throw new context.Failure("Declined", "no credit");
    case "crash": process.exit(3);
    case "async": return true;
    case "child": return { pid: spawn("sleep", ["600"]).pid };
    case "hang": writeFileSync(inputs.started, String(process.pid)); for (;;);
  }
};
