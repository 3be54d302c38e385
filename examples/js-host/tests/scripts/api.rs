//! Emitters, ports, storages and printing.

use crate::{assert_prints, run};

#[test]
fn a_promise_an_error_and_the_process_print_as_on_node() {
    assert_prints(
        "const rejected = Promise.reject(3); rejected.catch(() => {});
        log(Promise.resolve({ a: 1 }), rejected, new Promise(() => {}), class A {}, `${process}`);
        log(new RangeError('far').stack.split('\\n')[0]);",
        "Promise { { a: 1 } } Promise { <rejected> 3 } Promise { <pending> } [class A] [object process], \
         RangeError: far",
    );
}

#[test]
fn an_emitter_tells_of_its_listeners_and_of_their_rejections() {
    assert_prints(
        "const emitter = new (require('events'))({ captureRejections: true }).setMaxListeners(1);
        process.on('warning', ({ name, count }) => log(name, count));
        emitter.on('error', (error) => log('error', error));
        emitter.on('removeListener', (name) => log('removed', name));
        emitter.on('a', async () => { throw 'late' }).prependOnceListener('a', () => log('first'));
        emitter.emit('a');
        log(emitter.eventNames().join());",
        "removed a, first, error,removeListener,a, MaxListenersExceededWarning 2, error late",
    );
}

#[test]
fn a_wait_for_an_event_can_be_aborted_and_leaves_no_listener() {
    assert_prints(
        "const { once, on, getEventListeners } = require('events'), target = new EventTarget();
        const signal = AbortSignal.timeout(5);
        once(target, 'a', { signal }).catch((e) => log(e.cause.name, getEventListeners(target, 'a')));
        on(target, 'b').next().then(({ value: [event] }) => log(event.detail));
        setTimeout(() => target.dispatchEvent(new CustomEvent('b', { detail: 'b' })), 50);",
        "TimeoutError [], b",
    );
}

#[test]
fn a_message_is_a_copy_that_waits_for_its_listener_and_comes_before_the_close() {
    assert_prints(
        "const { port1, port2 } = new MessageChannel(), inner = new MessageChannel();
        const sent = { list: [1], port: inner.port1 };
        inner.port2.postMessage('moved');
        port1.postMessage(sent, [inner.port1]);
        sent.list.push(2);
        try { port1.postMessage(log) } catch (error) { log(error.name) }
        port1.close();
        port2.on('close', () => log('close'));
        setTimeout(() => port2.on('message', ({ list, port }) => {
          log(list);
          port.onmessage = ({ data }) => log(data);
        }), 50);",
        "DataCloneError, [ 1 ], close, moved",
    );
}

#[test]
fn ports_are_served_from_the_oldest_so_a_reply_to_an_older_one_waits_a_turn() {
    assert_prints(
        "const { port1, port2 } = new MessageChannel();
        port1.on('message', (text) => (log(text), text === 'a' && port1.postMessage('c')));
        port2.on('message', (text) => (log(text), text === 'c' && port2.postMessage('d')));
        port1.postMessage('b');
        port2.postMessage('a');
        setImmediate(() => (log('immediate'), setImmediate(() => port1.close())));",
        "a, b, c, immediate, d",
    );
}

#[test]
fn a_store_is_entered_bound_and_seen_by_thenables_and_by_the_last_handlers() {
    assert_prints(
        "const { AsyncLocalStorage } = require('async_hooks'), storage = new AsyncLocalStorage();
        const show = () => log(storage.getStore());
        process.on('uncaughtException', show).on('unhandledRejection', show);
        const bound = storage.run('bound', () => AsyncLocalStorage.bind(show));
        storage.run('thenable', () => Promise.resolve({ then: show }));
        storage.run('rejected', () => Promise.reject());
        setTimeout(() => { storage.enterWith('entered'); setImmediate(() => null.x); bound(); }, 5);
        setTimeout(show, 5);",
        "thenable, rejected, bound, undefined, entered",
    );
}

#[test]
fn a_hook_hears_of_each_resource_and_of_who_made_it() {
    assert_prints(
        "const types = new Map([[1, 'main']]), heard = [];
        const init = (id, type, maker) => heard.push(`${types.set(id, type).get(maker)} ${type}`);
        const hook = require('async_hooks').createHook({ init }).enable();
        setTimeout(() => process.nextTick(() => hook.disable() && log(heard.join())));",
        "main Timeout,Timeout TickObject",
    );
}

#[test]
fn missing_methods_classes_and_values_are_named() {
    let uses = [
        ("require('fs').statSync('.').mtime.getTime()", "stats.mtime"),
        ("new (require('net').Socket)().setKeepAlive()", "socket.setKeepAlive"),
        ("Buffer.alloc(4).readInt32LE()", "Buffer.prototype.readInt32LE"),
        ("require('util').types.isPromise(1)", "util.types"),
        ("new (class extends Response {})()", "Response"),
        ("log(process.ppid)", "process.ppid"),
    ];
    let listening = run(&[], "process.on('SIGINT', log)");
    assert!(listening.code == 0 && listening.err.contains("Node's event 'SIGINT'"));
    for (script, name) in uses {
        let outcome = run(&[], script);
        assert!(
            outcome.code == 1 && outcome.err.contains(&format!("Node's {name}:")),
            "{}",
            outcome.err
        );
    }
}
