'use strict';
// The names in Node 26's API that js-host lacks. `missing.js` has each say so.

/** By the module, or the kind of object, that has them. @type {Record<string, string>} */
const MEMBERS = {
  globalThis: `Blob BroadcastChannel ByteLengthQueuingStrategy CloseEvent CompressionStream
    CountQueuingStrategy Crypto CryptoKey DecompressionStream ErrorEvent File FormData Headers
    Intl Navigator Performance PerformanceEntry PerformanceMark PerformanceMeasure
    PerformanceObserver PerformanceObserverEntryList PerformanceResourceTiming
    QuotaExceededError ReadableByteStreamController ReadableStream ReadableStreamBYOBReader
    ReadableStreamBYOBRequest ReadableStreamDefaultController ReadableStreamDefaultReader
    Request Response Storage SubtleCrypto TextDecoder TextDecoderStream TextEncoder
    TextEncoderStream TransformStream TransformStreamDefaultController URL URLPattern
    URLSearchParams WebAssembly WebSocket WritableStream WritableStreamDefaultController
    WritableStreamDefaultWriter crypto fetch`,
  console: `Console assert clear context count countReset createTask dir dirxml group
    groupCollapsed groupEnd profile profileEnd table timeStamp trace`,
  performance: `addEventListener clearMarks clearMeasures clearResourceTimings dispatchEvent
    eventLoopUtilization getEntries getEntriesByName getEntriesByType mark markResourceTiming
    measure removeEventListener setResourceTimingBufferSize timerify toJSON`,
  process: `_getActiveHandles _getActiveRequests _rawDebug _tickCallback
    abort addUncaughtExceptionCaptureCallback allowedNodeEnvironmentFlags argv0
    availableMemory binding chdir constrainedMemory cpuUsage debugPort dlopen execPath execve
    finalization getActiveResourcesInfo getegid geteuid getgid getgroups getuid
    initgroups kill loadEnvFile memoryUsage openStdin ppid reallyExit ref report resourceUsage
    setSourceMapsEnabled setegid seteuid setgid setgroups setuid stdin threadCpuUsage umask
    unref`,
  'process.stdout': `cork destroy end pipe setDefaultEncoding uncork`,
  Buffer: `compare copyBytesFrom poolSize`,
  'Buffer.prototype': `compare readBigInt64BE readBigInt64LE readBigUInt64BE readBigUInt64LE
    readBigUint64BE readBigUint64LE readDoubleBE readDoubleLE readFloatBE readFloatLE
    readInt16BE readInt16LE readInt32BE readInt32LE readInt8 readIntBE readIntLE readUInt16BE
    readUInt16LE readUInt32BE readUInt32LE readUInt8 readUIntBE readUIntLE readUint16BE
    readUint16LE readUint32BE readUint32LE readUint8 readUintBE readUintLE swap16 swap32 swap64
    write writeBigInt64BE writeBigInt64LE writeBigUInt64BE writeBigUInt64LE writeBigUint64BE
    writeBigUint64LE writeDoubleBE writeDoubleLE writeFloatBE writeFloatLE writeInt16BE
    writeInt16LE writeInt32BE writeInt32LE writeInt8 writeIntBE writeIntLE writeUInt16BE
    writeUInt16LE writeUInt32BE writeUInt32LE writeUInt8 writeUIntBE writeUIntLE writeUint16BE
    writeUint16LE writeUint32BE writeUint32LE writeUint8 writeUintBE writeUintLE`,
  socket: `address compose cork destroySoon drop every filter find flatMap forEach
    getTypeOfService isPaused iterator map pause push read reduce ref resetAndDestroy
    setDefaultEncoding setKeepAlive setTimeout setTypeOfService some take toArray uncork unpipe
    unref unshift wrap`,
  server: `getConnections ref`,
  readStream: `compose drop every filter find flatMap forEach isPaused iterator map push read
    reduce some take toArray unpipe unshift wrap`,
  stats: `atime atimeMs birthtime birthtimeMs blksize blocks ctime ctimeMs dev gid ino
    isBlockDevice isCharacterDevice isFIFO isSocket isSymbolicLink mode mtime nlink rdev uid`,
  event: `composedPath initEvent`,
  port: `eventNames getMaxListeners removeAllListeners setMaxListeners`,
  asyncResource: `asyncId triggerAsyncId`,
  asyncLocalStorage: `withScope`,
  assert: `Assert deepEqual doesNotMatch doesNotReject doesNotThrow notDeepEqual
    partialDeepStrictEqual`,
  async_hooks: `asyncWrapProviders executionAsyncId executionAsyncResource
    triggerAsyncId`,
  buffer: `Blob File INSPECT_MAX_BYTES atob btoa constants isAscii isUtf8 kMaxLength
    kStringMaxLength resolveObjectURL transcode`,
  crypto: `Certificate Cipheriv Decipheriv DiffieHellman DiffieHellmanGroup ECDH Hash Hmac
    KeyObject Sign Verify X509Certificate argon2 argon2Sync checkPrime checkPrimeSync constants
    createCipheriv createDecipheriv createDiffieHellman createDiffieHellmanGroup createECDH
    createHash createHmac createMac createPrivateKey createPublicKey createSecretKey createSign
    createVerify decapsulate diffieHellman encapsulate fips generateKey generateKeyPair
    generateKeyPairSync generateKeySync generatePrime generatePrimeSync getCipherInfo getCiphers
    getCurves getDiffieHellman getFips getHashes getMacs getRandomValues hash hkdf hkdfSync
    parsePKCS12 privateDecrypt privateEncrypt prng pseudoRandomBytes publicDecrypt publicEncrypt
    randomBytes randomFill randomFillSync randomInt randomUUID randomUUIDv7 rng scrypt
    scryptSync secureHeapUsed setEngine setFips sign subtle timingSafeEqual verify webcrypto`,
  events: `EventEmitterAsyncResource init kMaxEventTargetListeners
    kMaxEventTargetListenersWarned`,
  fs: `Dir Dirent FileReadStream FileWriteStream ReadStream Stats Utf8Stream WriteStream chmod
    chmodSync chown chownSync closeSync copyFile copyFileSync cp cpSync createWriteStream exists
    fchmod fchmodSync fchown fchownSync fdatasync fdatasyncSync fstat fstatSync fsync fsyncSync
    ftruncate ftruncateSync futimes futimesSync glob globSync lchown lchownSync link linkSync
    lstat lstatSync lutimes lutimesSync mkdtemp mkdtempDisposableSync mkdtempSync openAsBlob
    openAsBlobSync openSync opendir opendirSync read readSync readlink readlinkSync readv
    readvSync realpath realpathSync rename renameSync rm rmSync rmdir rmdirSync statfs
    statfsSync symlink symlinkSync truncate truncateSync unwatchFile utimes utimesSync watch
    watchFile write writev writevSync`,
  'fs/promises': `chmod chown constants copyFile cp glob lchmod lchown link lstat lutimes
    mkdtemp mkdtempDisposable open opendir readlink realpath rename rm rmdir statfs symlink
    truncate utimes watch`,
  module: `Module SourceMap builtinModules constants enableCompileCache findPackageJSON
    findSourceMap flushCompileCache getCompileCacheDir getSourceMapsSupport globalPaths
    isBuiltin register registerHooks runMain setSourceMapsSupport stripTypeScriptTypes
    syncBuiltinESMExports wrap wrapper`,
  net: `BlockList BoundSocket SocketAddress Stream getDefaultAutoSelectFamily
    getDefaultAutoSelectFamilyAttemptTimeout isIP isIPv4 isIPv6 setDefaultAutoSelectFamily
    setDefaultAutoSelectFamilyAttemptTimeout`,
  os: `arch constants devNull endianness freemem getPriority homedir hostname loadavg machine
    networkInterfaces release setPriority totalmem type uptime userInfo version`,
  path: `delimiter format matchesGlob parse posix relative toNamespacedPath win32`,
  perf_hooks: `Performance PerformanceEntry PerformanceMark PerformanceMeasure
    PerformanceObserver PerformanceObserverEntryList PerformanceResourceTiming constants
    createHistogram createSlidingWindowHistogram eventLoopUtilization importHistogram
    monitorEventLoopDelay timerify`,
  url: `URL URLPattern URLSearchParams Url domainToASCII domainToUnicode fileURLToPathBuffer
    format parse pathToFileURL resolve resolveObject urlToHttpOptions`,
  util: `MIMEParams MIMEType TextDecoder TextEncoder aborted convertProcessSignalToExitCode
    debounce debug diff formatWithOptions getCallSites getSystemErrorMap getSystemErrorMessage
    getSystemErrorName isArray isDeepStrictEqual markPromiseAsHandled parseArgs parseEnv
    setTraceSigInt stripVTControlCharacters styleText throttle toUSVString
    transferableAbortController transferableAbortSignal types`,
  worker_threads: `BroadcastChannel SHARE_ENV Worker getEnvironmentData locks
    postMessageToThread resourceLimits setEnvironmentData threadName`,
};

const MODULES = `child_process cluster constants dgram diagnostics_channel dns dns/promises
    domain http http2 https inspector inspector/promises path/posix path/win32 punycode
    querystring readline readline/promises repl stream/consumers stream/web sys tls trace_events
    tty util/types v8 vm wasi zlib`;

module.exports = { MEMBERS, MODULES };
