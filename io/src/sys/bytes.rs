//! Taking a caller's bytes without copying them, where their type allows it.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};

/// Moves a `Vec<u8>` or a `String`, and copies anything else. A copy would double the memory of a large
/// buffer, and hold up the loop while it is made.
pub fn into_bytes<T: AsRef<[u8]>>(contents: T) -> Vec<u8> {
    let id = type_id::<T>();
    if id == TypeId::of::<Vec<u8>>() {
        // SAFETY: `T` is this type, which has no lifetime that `type_id` could have overlooked.
        unsafe { mem::transmute_copy::<T, Vec<u8>>(&ManuallyDrop::new(contents)) }
    } else if id == TypeId::of::<String>() {
        // SAFETY: as above.
        unsafe { mem::transmute_copy::<T, String>(&ManuallyDrop::new(contents)) }.into_bytes()
    } else {
        contents.as_ref().to_owned()
    }
}

/// The `TypeId` of `T`, with each of its lifetimes taken as `'static`. `TypeId::of` refuses a type that
/// may borrow, but a trait object can be told that it does not.
fn type_id<T>() -> TypeId {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }

    impl<T> Identified for PhantomData<T> {
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }

    let marker: &dyn Identified = &PhantomData::<T>;
    // SAFETY: only a lifetime changes, and the marker holds no value that could outlive it.
    unsafe { mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(marker) }.id()
}

#[cfg(test)]
mod tests {
    use super::into_bytes;

    #[test]
    fn owned_buffers_keep_their_memory_and_borrowed_ones_are_copied() {
        let (bytes, text) = (b"bytes".to_vec(), String::from("text"));
        assert_eq!((into_bytes(&bytes), into_bytes(&text[1..])), (b"bytes".into(), b"ext".into()));
        let addresses = [bytes.as_ptr(), text.as_ptr()];
        let moved = [into_bytes(bytes), into_bytes(text)];
        assert_eq!(moved.each_ref().map(|it| it.as_ptr()), addresses);
    }
}
