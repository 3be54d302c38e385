//! A child on Windows, which has neither signals nor zombies.
//!
//! A thread waits for each child that somebody waits for. A process group is a job object, which a
//! child's own children join as they start.

mod pipe;

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::ptr;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, INFINITE, WaitForSingleObject,
};

pub use pipe::{Owned, Reader, Writer};

use crate::reactor::Registration;
use crate::signal::Signal;
use crate::sys::spawn_helper;

/// Starts a child, in a process group of its own if `group` is 0.
pub fn spawn(command: &mut Command, group: Option<i32>) -> io::Result<Child> {
    match group {
        None => command.spawn(),
        Some(0) => command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn(),
        Some(_) => {
            let cure = "on Windows a child cannot join another process group: pass 0 for a new one";
            Err(io::Error::new(io::ErrorKind::Unsupported, cure))
        }
    }
}

/// Turns the result of a call that returns a `BOOL` into a `Result`.
fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

#[derive(Debug)]
pub struct Handle {
    child: Child,
    /// If the child leads a group: the job that stands for it.
    job: Option<OwnedHandle>,
}

impl Handle {
    pub fn new(mut child: Child, leads_group: bool) -> io::Result<Self> {
        let job = leads_group.then(|| new_job(&mut child)).transpose();
        // The caller gets no handle, so nobody else could end the child.
        Ok(Handle { job: job.inspect_err(|_| _ = child.kill())?, child })
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// As in Node, every signal ends the child at once, with code 1.
    pub fn signal(&mut self, _: Signal) -> io::Result<()> {
        self.child.kill()
    }

    /// It is `None` if the child leads no group.
    pub fn signal_group(&mut self, _: Signal) -> Option<io::Result<()>> {
        // SAFETY: the handle is open.
        Some(check(unsafe { TerminateJobObject(self.job.as_ref()?.as_raw_handle(), 1) }))
    }

    /// Has `registration` hear of the exit of a child that is running.
    pub fn watch(&mut self, registration: &mut Registration) -> io::Result<()> {
        let (process, readiness) =
            (self.child.as_handle().try_clone_to_owned()?, registration.readiness());
        spawn_helper("nodeloop-child", move || {
            // SAFETY: the handle is open. If the wait fails, `try_wait` says why.
            unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
            readiness.set();
        })?;
        Ok(())
    }
}

fn new_job(child: &mut Child) -> io::Result<OwnedHandle> {
    // SAFETY: both arguments may be null, and a handle that it returns is ours to close.
    let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
    let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: both handles are open.
    let joined =
        check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) });
    // A child that has exited already cannot join, and need not.
    joined.or_else(|error| child.try_wait()?.map(drop).ok_or(error))?;
    Ok(job)
}
