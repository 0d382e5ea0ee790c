//! The guard of an open span.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use serde_json::Value;

use super::entry::{Args, Entry, PlainSpan, Shape};
use super::store::Store;

/// An open span. It ends when dropped, and stays on the thread that opened it.
#[must_use = "a span ends when it is dropped; bind it, as in `let _span = ...`"]
pub struct Span<'r> {
    open: Option<Open<'r>>,
    stays_on_thread: PhantomData<*const ()>,
}

struct Open<'r> {
    store: &'r Arc<Store>,
    name: &'static str,
    start: u64,
    /// Boxed, so that a plain span stays in registers. Only `close` drops it.
    details: ManuallyDrop<Option<Box<Details>>>,
}

struct Details {
    name: Cow<'static, str>,
    args: Args,
}

impl<'r> Span<'r> {
    #[inline(always)]
    pub(super) fn open(store: &'r Arc<Store>, name: impl Into<Cow<'static, str>>) -> Self {
        let open = store.is_recording().then(|| {
            let (name, details) = match name.into() {
                Cow::Borrowed(name) => (name, None),
                name => ("", Some(Box::new(Details { name, args: Args::default() }))),
            };
            Open { store, name, start: store.now(), details: ManuallyDrop::new(details) }
        });
        Self { open, stays_on_thread: PhantomData }
    }

    /// Adds an argument, which is converted only while recording.
    #[inline]
    pub fn arg(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        if let Some(Open { name, details, .. }) = &mut self.open {
            let fresh = || Box::new(Details { name: Cow::Borrowed(*name), args: Args::default() });
            details.get_or_insert_with(fresh).args.set(key, value.into());
        }
        self
    }
}

impl fmt::Debug for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("recorded", &self.open.is_some()).finish_non_exhaustive()
    }
}

impl Drop for Span<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(Open { store, name, start, details }) = self.open.take() {
            close(store, name, start, ManuallyDrop::into_inner(details));
        }
    }
}

/// Out of line, so that what is inlined at each span is only the test whether it is open.
#[inline(never)]
fn close(store: &Arc<Store>, name: &'static str, start: u64, details: Option<Box<Details>>) {
    let end = store.now();
    match details {
        None => store.add_plain(PlainSpan { name, start, end }),
        Some(details) => {
            let Details { name, args } = *details;
            store.add(Entry { name, start, end, shape: Shape::Span, args });
        }
    }
}
