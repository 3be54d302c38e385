//! An account that takes deposits over TCP, and writes each to a journal before it acknowledges it.
//!
//! A request, and a record of the journal, is the line `ID AMOUNT`. The reply is `ID ok` or `ID failed`.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::rc::Rc;

use futures::io::BufReader;
use futures::lock::Mutex;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use nodeloop::fs::{self, File};
use nodeloop::net::{TcpListener, TcpStream};

use crate::bug::Bug;

pub struct Account {
    bug: Option<Bug>,
    /// The journal, and the length of its whole records.
    journal: Mutex<(File, u64)>,
    total: Cell<u32>,
    applied: RefCell<HashSet<u32>>,
}

/// The id and the amount in a request or a record.
pub fn parse(line: &str) -> Option<(u32, u32)> {
    let (id, amount) = line.trim_end().split_once(' ')?;
    Some((id.parse().ok()?, amount.parse().ok()?))
}

impl Account {
    pub fn new(journal: &Path, bug: Option<Bug>) -> io::Result<Rc<Account>> {
        let file = std::fs::File::options().append(true).create_new(true).open(journal)?;
        let journal = Mutex::new((File::from(file), 0));
        Ok(Rc::new(Account { bug, journal, total: Cell::new(0), applied: RefCell::default() }))
    }

    pub async fn serve(self: Rc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            // An error concerns only that client, which will retry.
            nodeloop::spawn(Rc::clone(&self).converse(stream));
        }
    }

    async fn converse(self: Rc<Self>, stream: TcpStream) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        while let Some((id, amount)) = self.next_request(&mut stream).await? {
            let outcome = match self.deposit(id, amount).await {
                Ok(()) => "ok",
                Err(_) if self.bug == Some(Bug::LostReply) => continue,
                Err(_) => "failed",
            };
            stream.get_mut().write_all(format!("{id} {outcome}\n").as_bytes()).await?;
        }
        Ok(())
    }

    async fn next_request(
        &self,
        stream: &mut BufReader<TcpStream>,
    ) -> io::Result<Option<(u32, u32)>> {
        if self.bug == Some(Bug::OneRead) {
            let mut bytes = [0; 64];
            let count = stream.read(&mut bytes).await?;
            return Ok(parse(&String::from_utf8_lossy(&bytes[..count])));
        }
        let mut line = String::new();
        stream.read_line(&mut line).await?;
        Ok(parse(&line).filter(|_| line.ends_with('\n')))
    }

    async fn deposit(&self, id: u32, amount: u32) -> io::Result<()> {
        let total_before_the_lock = self.total.get();
        let (file, length) = &mut *self.journal.lock().await;
        if self.applied.borrow().contains(&id) && self.bug != Some(Bug::NoDeduplication) {
            return Ok(());
        }
        let record = format!("{id} {amount}\n");
        match file.write_all(record.as_bytes()).await {
            Ok(()) => *length += record.len() as u64,
            Err(_) if self.bug == Some(Bug::IgnoredError) => {}
            Err(error) if self.bug == Some(Bug::TornRecord) => return Err(error),
            Err(error) => return file.set_len(*length).await.and(Err(error)),
        }
        let total = match self.bug {
            Some(Bug::LostUpdate) => total_before_the_lock,
            _ => self.total.get(),
        };
        self.total.set(total + amount);
        self.applied.borrow_mut().insert(id);
        Ok(())
    }

    /// Replaces the file at `path` with the total, so that no reader sees a part of it.
    pub async fn report(&self, path: &Path) -> io::Result<()> {
        let draft = path.with_extension("new");
        let written = fs::write(&draft, self.total.get().to_string());
        if self.bug == Some(Bug::EarlyRename) {
            let (written, renamed) = futures::join!(written, fs::rename(&draft, path));
            return written.and(renamed);
        }
        written.await?;
        fs::rename(&draft, path).await
    }
}
