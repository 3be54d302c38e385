//! Asking for memory before a long read fills it.
//!
//! Otherwise the kernel takes a page fault for each 4 KiB in the middle of its copy, and for a pipe
//! it holds the writer up meanwhile.

/// Has the system map up to `most` bytes of the spare capacity.
#[cfg(target_os = "linux")]
pub fn prefault(bytes: &mut Vec<u8>, most: usize) {
    use rustix::mm::{Advice, madvise};

    let spare = bytes.spare_capacity_mut();
    let to_a_page = spare.as_ptr().align_offset(4096);
    if let Some(pages) = spare.get_mut(to_a_page..) {
        let length = pages.len().min(most);
        // SAFETY: the pages are the vector's, and this advice changes no byte of them. It can fail, before
        // Linux 5.14 or with larger pages, and then the read maps them as usual.
        let _ = unsafe { madvise(pages.as_mut_ptr().cast(), length, Advice::LinuxPopulateWrite) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn prefault(_: &mut Vec<u8>, _: usize) {}
