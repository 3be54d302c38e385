//! TCP on loopback.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures_lite::{AsyncRead, AsyncWrite};
use nodeloop::net::{TcpListener, TcpStream};
use rquickjs::function::Func;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};

use super::{Bytes, Callback, Link, outcome};

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let l = link.clone();
    let listen = move |ctx: Ctx<'js>, port: u16, f| {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, port).into()).and_then(|listener| {
            let port = listener.local_addr()?.port();
            let link = l.clone();
            let task = l.schedule("server.listen", f, |f| {
                f.spawn(async |f| accept(listener, f, link).await)
            });
            Ok(Server { port, task })
        });
        outcome(&ctx, server)
    };
    host.set("listen", Func::from(listen))?;

    let l = link.clone();
    let connect = move |port: u16, is_named, f| {
        let (link, name) = (l.clone(), if is_named { "localhost" } else { "127.0.0.1" });
        let socket = async move { Ok(Socket::new(TcpStream::connect((name, port)).await?, link)) };
        l.schedule("net.connect", f, |f| f.after(socket));
    };
    host.set("connect", Func::from(connect))
}

async fn accept(listener: TcpListener, callback: Callback, link: Link) {
    loop {
        let socket = listener.accept().await.map(|(stream, _)| Socket::new(stream, link.clone()));
        callback.call_with(|ctx| outcome(ctx, socket));
    }
}

struct Server {
    port: u16,
    task: nodeloop::JoinHandle<()>,
}

impl<'js> IntoJs<'js> for Server {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let (object, Server { port, task }) = (Object::new(ctx.clone())?, self);
        let handle = task.abort_handle();
        object.set("port", port)?;
        object.set("close", Func::from(move || handle.abort()))?;
        object.set("unref", Func::from(move || task.set_ref(false)))?;
        Ok(object.into_value())
    }
}

/// The stream is borrowed only for each poll, so that a callback can destroy it.
#[derive(Clone)]
struct Socket(Rc<RefCell<Option<TcpStream>>>, Link);

impl Socket {
    fn new(stream: TcpStream, link: Link) -> Self {
        Socket(Rc::new(RefCell::new(Some(stream))), link)
    }

    async fn with<T>(
        &self,
        mut poll: impl FnMut(Pin<&mut TcpStream>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> io::Result<T> {
        poll_fn(|cx| match &mut *self.0.borrow_mut() {
            Some(stream) => poll(Pin::new(stream), cx),
            None => Poll::Ready(Err(io::ErrorKind::NotConnected.into())),
        })
        .await
    }

    /// Calls back with each chunk, and last with an empty one or an error.
    async fn read(self, callback: Callback) {
        let (mut buffer, goes_on) = (vec![0; 64 << 10], Cell::new(true));
        while goes_on.get() && self.0.borrow().is_some() {
            let count = self.with(|stream, cx| stream.poll_read(cx, &mut buffer)).await;
            goes_on.set(matches!(count, Ok(1..)));
            callback
                .call_with(|ctx| outcome(ctx, count.map(|count| Bytes(buffer[..count].to_vec()))));
        }
    }

    /// Node calls back in a tick if the kernel took the bytes at once.
    async fn write(self, bytes: Vec<u8>) -> io::Result<()> {
        let (mut rest, mut result) = (&bytes[..], Ok(()));
        while result.is_ok() && !rest.is_empty() {
            result = self
                .with(|stream, cx| stream.poll_write(cx, rest))
                .await
                .map(|count| rest = &rest[count..]);
        }
        nodeloop::next_tick().await;
        result
    }
}

impl<'js> IntoJs<'js> for Socket {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let object = Object::new(ctx.clone())?;
        let s = self.clone();
        let read = move |f| {
            let socket = s.clone();
            s.1.schedule("data", f, |f| drop(f.spawn(async |f| socket.read(f).await)))
        };
        object.set("read", Func::from(read))?;
        let s = self.clone();
        let write = move |bytes, f| {
            s.1.schedule("write", f, |f| f.after(s.clone().write(Bytes::of(&bytes))))
        };
        object.set("write", Func::from(write))?;
        let s = self.clone();
        let end =
            move |f| s.1.schedule("end", f, |f| s.0.borrow().as_ref().map(|it| f.after(it.end())));
        object.set("end", Func::from(end))?;
        let destroy = move |f| {
            let closed = |stream: TcpStream| async {
                stream.destroy().await;
                Ok(())
            };
            self.1.schedule("close", f, |f| self.0.take().map(|stream| f.after(closed(stream))))
        };
        object.set("destroy", Func::from(destroy))?;
        Ok(object.into_value())
    }
}
