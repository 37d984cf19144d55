// Runs Node blocks for the engine: jobs come on descriptor 3, reports go on 4.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const maxOutputs = 4 << 20;
const maxLive = 10_000;
const host = randomUUID();
const live = new Map();
const functions = new Map();
const running = new Map();
const current = new AsyncLocalStorage();
let serial = 0;

// A number with the digits that it is to be written with, such as 100.00.
class Decimal extends Number {
  #text;
  constructor(text) {
    super(text);
    this.#text = text;
  }
  toString(radix) {
    return radix ? super.toString(radix) : this.#text;
  }
}

const significant = (text) => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

// A block gets plain numbers, since objects would compare by identity. This notes how
// those that it reads were spelt, so that an output of the same value gets its digits
// back: those of the input in the same place, else of the same name, else of any. 0 and
// 1 are too often computed for the last.
class Spellings {
  #texts = new Map();
  #precise = new Map();

  #keysOf(number, path) {
    const scopes = [path, path.slice(path.lastIndexOf("\0") + 1), ...(number === 0 || number === 1 ? [] : ["\0"])];
    return scopes.map((scope) => `${number} ${scope}`);
  }
  #note(text, path) {
    for (const key of this.#keysOf(Number(text), path)) this.#texts.set(key, this.#texts.has(key) && this.#texts.get(key) !== text ? null : text);
    return Number(text);
  }
  unwrap(holder, place = "") {
    for (const [name, value] of Object.entries(holder)) {
      const path = `${place}\0${name}`;
      if (typeof value === "number") this.#note(String(value), path);
      else if (value instanceof Decimal) this.#offer(holder, name, value, path);
      else if (typeof value === "object" && value !== null) this.unwrap(value, path);
    }
    return this;
  }
  #offer(holder, name, decimal, path) {
    const text = decimal.toString();
    if (significant(text) === significant(String(Number(text)))) {
      const set = (value) => Object.defineProperty(holder, name, { value, writable: true });
      Object.defineProperty(holder, name, { get: () => this.#note(text, path), set });
    } else {
      // No double holds it, so it stays an object: one for all that are spelt alike.
      this.#precise.set(text, (holder[name] = this.#precise.get(text) ?? decimal));
    }
  }
  of(number, path) {
    return this.#keysOf(number, path).map((key) => this.#texts.get(key)).find(Boolean);
  }
}

// Ends a step with no retry: with a named exception, or else an incident.
class Failure extends Error {
  constructor(exception, message = "") {
    super(message);
    this.exception = String(exception);
  }
}

// No stored text has a NUL, so one can mark a number that must keep its digits.
function parse(line) {
  let marked = false;
  const text = line.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => {
    if (token[0] === '"' || (String(Number(token)) === token && !/^-?\d{16,}$/.test(token))) return token;
    marked = true;
    return `"\\u0000${token}"`;
  });
  const revive = (_, value) => {
    if (typeof value !== "string" || value[0] !== "\0") return value;
    const digits = value.slice(1);
    if (!/^-?\d{16,}$/.test(digits)) return new Decimal(digits);
    return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
  };
  if (!marked) return JSON.parse(line);
  const job = JSON.parse(text, revive);
  return { ...job, spellings: new Spellings().unwrap(job.inputs ?? {}) };
}

function encode(value, references, spellings, path = "") {
  const within = (member, name) => encode(member, references, spellings, spellings && `${path}\0${name}`);
  const spelt = typeof value === "number" && spellings?.of(value, path);
  if (spelt) return spelt;
  if (references.has(value)) return JSON.stringify(references.get(value));
  if (typeof value === "bigint" || value instanceof Decimal) return value.toString();
  if (typeof value?.toJSON === "function") return encode(value.toJSON(), references, spellings, path);
  if (Array.isArray(value)) return `[${Array.from(value, within)}]`;
  if (value === undefined || value === null) return "null";
  if (typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return JSON.stringify(value);
  if (Object.prototype.toString.call(value) !== "[object Object]") {
    const what = typeof value === "number" ? value : Object.prototype.toString.call(value);
    throw new Failure("", `an output is not JSON (${what}); to hand an object on, return context.live(it)`);
  }
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${within(member, name)}`)}}`;
}

function send(report) {
  const line = Buffer.from((typeof report === "string" ? report : JSON.stringify(report)) + "\n");
  for (let sent = 0; sent < line.length; ) sent += writeSync(4, line, sent);
}

async function load(file, name) {
  const module = await import(pathToFileURL(file));
  const found = name ? (module[name] ?? module.default?.[name]) : [module.default, module.default?.default, module.main].find((f) => typeof f === "function");
  if (typeof found !== "function") throw new Failure("", `${file} exports no ${name ? `function ${name}` : "default function"}`);
  functions.set(`${file}\0${name}`, found);
  return found;
}

function resolve(job, references) {
  const inputs = job.inputs ?? {};
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(inputs))) {
    if (typeof value?.$live !== "string") continue;
    const key = job.owner + value.$live;
    if (live.has(key)) {
      inputs[name] = live.get(key);
      references.set(inputs[name], value);
      live.delete(key);
      live.set(key, inputs[name]);
    } else {
      // Only a step that uses it fails: a chain gives every node all its data.
      const get = () => {
        throw new Failure("", `the live object in "${name}" is not in this executor: it was made by another, or before a restart`);
      };
      Object.defineProperty(inputs, name, { get, enumerable: false });
    }
  }
  return inputs;
}

function fail(job, error) {
  if (!running.delete(job.job)) return console.error(error);
  const failure = error instanceof Failure
    ? { exception: error.exception, message: error.message, permanent: true }
    : { message: String(error?.stack ?? error).slice(0, 15000) };
  send({ job: job.job, failure });
}

async function run(job) {
  const references = new Map();
  const state = { controller: null, cancelled: false };
  running.set(job.job, state);
  const context = {
    processId: job.process_id, activityId: job.activity_id, activity: job.activity, application: job.application,
    attempt: job.attempt, idempotencyKey: job.idempotency_key, Failure,
    decimal: (text) => new Decimal(String(text)),
    log: (...words) => send({ job: job.job, log: words.join(" ").slice(0, 16000) }),
    progress: (percent) => send({ job: job.job, progress: Number(percent) || 0 }),
    get signal() {
      state.controller ??= new AbortController();
      if (state.cancelled) state.controller.abort();
      return state.controller.signal;
    },
    live(value) {
      const reference = { $live: `${host}:${serial++}` };
      live.set(job.owner + reference.$live, value);
      if (live.size > maxLive) live.delete(live.keys().next().value);
      references.set(reference, reference);
      return reference;
    },
  };
  try {
    const block = functions.get(`${job.file}\0${job.function}`) ?? (await load(job.file, job.function));
    const outputs = encode(await block(resolve(job, references), context), references, job.spellings);
    if (outputs.length > 2 * maxOutputs) throw new Failure("", "the outputs are larger than the limit of 4 MiB");
    if (running.delete(job.job)) send(`{"job":${job.job},"live":${references.size > 0},"outputs":${outputs}}`);
  } catch (error) {
    fail(job, error);
  }
}

// An error thrown from a block's callback fails that block, and not its neighbours.
process.on("uncaughtException", (error) => fail(current.getStore() ?? {}, error));

createInterface({ input: new Socket({ fd: 3, writable: false }) })
  .on("line", (line) => {
    const job = parse(line);
    const state = running.get(job.cancel);
    if (job.job) return current.run(job, run, job);
    if (state) state.cancelled = true;
    state?.controller?.abort();
  })
  .on("close", () => process.exit());
