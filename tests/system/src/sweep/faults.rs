//! How each system call can really fail. The sweep refuses a call that is in neither list.

use rustix::io::Errno;

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub call: &'static str,
    pub error: Errno,
    /// Only calls on the program's regular files fail. On an eventfd, say, such an error cannot happen.
    pub is_of_files: bool,
}

/// Each error, and the calls that can give it.
const OF_ANYTHING: [(Errno, &str); 9] = [
    (Errno::AGAIN, "clone clone3"),
    (
        Errno::MFILE,
        "accept4 epoll_create1 eventfd2 openat pidfd_open pipe2 socket socketpair timerfd_create",
    ),
    (Errno::NOMEM, "epoll_ctl fstat mmap newfstatat poll ppoll recvfrom setsockopt statx"),
    (Errno::NOBUFS, "getpeername getsockname sendmsg sendto"),
    (Errno::ADDRINUSE, "bind listen"),
    (Errno::ADDRNOTAVAIL, "connect"),
    (Errno::NOSPC, "copy_file_range linkat mkdir mkdirat rename renameat"),
    (Errno::IO, "fchmod fdatasync fsync ftruncate getdents64 readlink rmdir unlink unlinkat"),
    (Errno::INTR, "epoll_pwait epoll_wait poll ppoll waitid"),
];
const OF_FILES: [(Errno, &str); 4] =
    [(Errno::IO, "read"), (Errno::INTR, "read"), (Errno::NOSPC, "write"), (Errno::INTR, "write")];

/// With valid arguments these do not fail, or not in a way that strace can imitate: it skips the
/// call, where a failing `close` or `shutdown` still takes effect. `brk`, `mprotect` and `mremap`
/// are malloc's, and our `wait4` never waits.
const NEVER_FAILED: &str = "access brk clock_gettime clock_nanosleep close dup2 dup3 execve exit \
    exit_group faccessat fcntl futex getpid getppid getrandom getsockopt gettid ioctl kill lseek madvise \
    membarrier mprotect mremap munmap nanosleep prctl prlimit64 restart_syscall rseq rt_sigaction \
    rt_sigprocmask rt_sigreturn sched_getaffinity sched_yield set_robust_list shutdown sigaltstack \
    sysinfo timerfd_settime wait4";

/// The ways in which `call` can fail, or `None` if nobody has decided.
pub fn of(call: &str) -> Option<Vec<Fault>> {
    let rows =
        OF_ANYTHING.map(|row| (row, false)).into_iter().chain(OF_FILES.map(|row| (row, true)));
    let fault = |((error, calls), is_of_files): ((Errno, &'static str), bool)| {
        Some(Fault { call: calls.split(' ').find(|name| *name == call)?, error, is_of_files })
    };
    let faults: Vec<Fault> = rows.filter_map(fault).collect();
    (!faults.is_empty() || NEVER_FAILED.split(' ').any(|name| name == call)).then_some(faults)
}
