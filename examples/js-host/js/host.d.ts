/** What `src/bindings` gives the built-in modules. */
declare const host: {
  nextTick(callback: () => void): void;
  setTimeout(callback: () => void, delay: number): TimerHandle;
  setInterval(callback: () => void, period: number): TimerHandle;
  setImmediate(callback: () => void): ImmediateHandle;
  /** The number of a new port. */
  openPort(): number;
  /** Calls back in the poll phase, in the turn of the port with this number. */
  post(port: number, callback: () => void): void;
  /** Calls back in the next close phase. */
  closeSoon(callback: () => void): void;

  isTraced: boolean;
  /** The stores of the running code. They are its own until it returns to the loop. */
  frame(): Frame;
  setFrame(frame: Frame): void;
  /** From now on, notes where each job was queued. */
  followJobs(): void;
  /** Called by a job, this says that the next one has this kind, frame and line. */
  announce(kind: string, frame: Frame, place: Place | undefined): void;
  /** The kind of the running job, if it has been given one. */
  jobKind(): string | undefined;
  /** In a trace, the line that scheduled the running code. */
  jobPlace(): Place | undefined;
  nameJob(kind: string): void;
  /** Returns a function, after whose call a trace puts output down to the callback that runs now. */
  culprit(): () => void;
  /** `undefined` while it is pending. */
  promiseResult(promise: Promise<unknown>): { value: unknown; isRejected: boolean } | undefined;

  file(request: FileRequest, callback: (result: HostResult<any>) => void): void;
  fileSync(request: FileRequest): HostResult<any>;
  /** With no callback, it returns the key. */
  pbkdf2(request: KeyRequest, callback?: (result: HostResult<Uint8Array>) => void): unknown;
  /** Between bytes and UTF-8. */
  decode(bytes: Uint8Array): string;
  encode(text: string): Uint8Array;

  listen(
    port: number,
    accept: (result: HostResult<SocketHandle>) => void,
  ): HostResult<ServerHandle>;
  /** To `localhost` if it `isNamed`, and otherwise to its address. */
  connect(
    port: number,
    isNamed: boolean,
    callback: (result: HostResult<SocketHandle>) => void,
  ): void;

  env: Record<string, string>;
  pid: number;
  platform: string;
  cores: number;
  cwd: string;
  tmpdir: string;
  arch: string;
  /** The script's path, or `[eval]` or `[stdin]`, and then its arguments. */
  argv: string[];
  /** The script's text, if it has no file. */
  source: string | undefined;
  /** On the virtual clock, the date at which that started. */
  virtualEpoch: number | undefined;
  /** Ends the loop. The script is interrupted soon after. */
  exit(code: number): void;
  /** Reports an uncaught exception, once this callback has returned. */
  throw(reason: unknown, isRejection: boolean): void;
  print(text: string, isError: boolean): void;
  /** The milliseconds since the start, on the loop's clock. */
  now(): number;
  /** Takes as long as Node takes to count that far. */
  countTo(limit: number): void;

  builtInSource(name: string): string;
  /** What the engine is to run for a file's `source`, between `head` and `tail`. */
  instrument(file: string, head: string, source: string, tail: string): string;
  /** The column in the file itself, for one in what `instrument` made of it. */
  column(file: string, line: number, column: number): number | undefined;
  runModule(name: string, description: ModuleDescription): Promise<unknown>;
  evaluate(source: string, file: string): any;
  /** The real path of `name`, seen from `folder`, if it is a file. */
  findFile(folder: string, name: string): string | undefined;
  parent(path: string): string | undefined;
};

interface TimerHandle {
  clear(): void;
  setRef(on: boolean): void;
  refresh(): void;
}

interface ImmediateHandle {
  clear(): void;
  setRef(on: boolean): void;
  hasRef(): boolean;
}

interface Metadata {
  size: number;
  mtimeMs: number;
  isFile: boolean;
  isDirectory: boolean;
}

/** The name of Rust's `io::ErrorKind`, and a message. */
type HostError = [string, string];
type HostResult<T> = { value: T; error?: HostError };

/** `src/bindings/files.rs` has the actions. `start` and `length` are those of a chunk. */
interface FileRequest {
  action: string;
  path: string;
  bytes?: Uint8Array;
  start?: number;
  length?: number;
}

interface KeyRequest {
  password: Uint8Array;
  salt: Uint8Array;
  iterations: number;
  length: number;
  digest: string;
}

interface ServerHandle {
  port: number;
  close(): void;
  unref(): void;
}

interface SocketHandle {
  /** Calls back with each chunk, and last with an empty one or an error. */
  read(callback: (result: HostResult<Uint8Array>) => void): void;
  write(bytes: Uint8Array, callback: (result: HostResult<void>) => void): void;
  end(callback: (result: HostResult<void>) => void): void;
  destroy(callback: () => void): void;
}

interface ModuleDescription {
  source: string;
  /** Its `import.meta`. */
  meta: Record<string, unknown>;
}

/** The store of each `AsyncLocalStorage`. */
type Frame = Map<object, unknown> | undefined;
type Place = [file: string, line: number];

type Listener = ((...args: any[]) => unknown) & { listener?: Listener };

/** QuickJS's own, which shares a queue with the promises. */
declare function queueMicrotask(callback: () => void): void;

declare class DOMException extends Error {
  constructor(message: string, name: string);
}

/** One call on the stack. */
interface CallSite {
  getFileName(): string | null;
  getFunction(): Function | null;
  getFunctionName(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

interface ErrorConstructor {
  prepareStackTrace?: (error: Error, calls: CallSite[]) => unknown;
  stackTraceLimit: number;
}
