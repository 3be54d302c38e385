/** What `src/bindings.rs` gives the built-in modules. */
declare const host: {
  nextTick(callback: () => void): void;
  setTimeout(callback: () => void, delay: number): TimerHandle;
  setInterval(callback: () => void, period: number): TimerHandle;
  setImmediate(callback: () => void): ImmediateHandle;

  readFile(path: string, callback: (result: FileResult<{ bytes: Uint8Array }>) => void): void;
  stat(path: string, callback: (result: FileResult<Metadata>) => void): void;
  /** Reads bytes as UTF-8. */
  decode(bytes: Uint8Array): string;

  /** The script's path, and then its arguments. */
  argv: string[];
  /** On the virtual clock, the date at which that started. */
  virtualEpoch: number | undefined;
  /** Ends the loop. The script is interrupted soon after. */
  exit(code: number): void;
  /** Reports a rejection as an uncaught exception, once this callback has returned. */
  throwRejection(reason: unknown): void;
  print(line: string, isError: boolean): void;
  /** The milliseconds since the start, on the loop's clock. */
  now(): number;

  builtInSource(name: string): string;
  compile(parameters: string, source: string, file: string): Function;
  /** The real path of `name`, seen from `folder`, if it is a file. */
  findFile(folder: string, name: string): string | undefined;
  parent(path: string): string | undefined;
  readSource(path: string): string;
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

/** An error is the name of Rust's `io::ErrorKind`, and a message. */
type FileResult<T> = T & { error?: [string, string] };

type Listener = ((...args: any[]) => unknown) & { listener?: Listener };

/** QuickJS's own, which shares a queue with the promises. */
declare function queueMicrotask(callback: () => void): void;
