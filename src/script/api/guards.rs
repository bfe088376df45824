//! Rhai's functions that allocate any amount in one step. These ask first, and then do the same.

use std::any::TypeId;
use std::fmt::{self, Write};

use rhai::{Array, Blob, Dynamic, EvalAltResult, ImmutableString, Map, NativeCallContext};

use super::{Call, Outcome, register_one};
use crate::script::allowance::Allowance;
use crate::script::task::with_task;
use crate::script::{errors, fiber};

type Guarded<T> = Result<T, Box<EvalAltResult>>;

pub fn register(rhai: &mut rhai::Engine) {
    rhai.register_fn("pad", pad_array)
        .register_fn("pad", pad_string::<char>)
        .register_fn("pad", pad_string::<ImmutableString>)
        .register_fn("pad", pad_blob)
        .register_fn("blob", blob)
        .register_fn("blob", |c: NativeCallContext, length| blob(c, length, 0))
        .register_fn("split", |c: NativeCallContext, text: &str| {
            collect(&c, text.split_whitespace())
        })
        .register_fn("to_array", blob_to_array)
        .register_fn("to_chars", to_chars);
    register_concatenation::<Dynamic>(rhai);
    register_concatenation::<u8>(rhai);
    rhai.register_fn(
        "+",
        |c: NativeCallContext, mut a: ImmutableString, b: &str| {
            append_text(c, &mut a, b).map(|()| a)
        },
    )
    .register_fn("+=", append_text);
    rhai::FuncRegistration::new("append")
        .with_purity(false)
        .register_into_engine(rhai, append_text);
    register_splits::<char>(rhai);
    register_splits::<ImmutableString>(rhai);
    for name in ["print", "debug", "to_debug"] {
        for container in [TypeId::of::<Array>(), TypeId::of::<Map>()] {
            register_one(rhai, name, &[container], false, show);
        }
    }
}

/// Many items may share one long string. Rhai answers an error here by formatting the value itself.
pub fn show(call: &mut Call) -> Outcome {
    let value = &*call.arguments[0];
    let mut text = Metered(String::new());
    if write!(text, "{value:?}").is_err() {
        call.task.abort(fiber::with_allowance(Allowance::exceeded));
    }
    Ok(text.0.into())
}

struct Metered(String);

impl Write for Metered {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        fiber::reserve(more.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(more)
    }
}

/// Other runs may get a turn here.
fn reserve(context: &NativeCallContext, count: usize, each: usize) -> Guarded<()> {
    with_task(|task| {
        let reserved = task.reserve(count.saturating_mul(each));
        reserved.and_then(|()| task.count_item()).map_err(|error| {
            task.abort(error.clone());
            errors::throw(task, error.into(), context.call_position())
        })
    })
}

/// While it grows, the old room and the new are both held, and a shared string is copied first.
fn append_text(context: NativeCallContext, text: &mut ImmutableString, more: &str) -> Guarded<()> {
    reserve(&context, text.len() + more.len(), 2)?;
    *text += more;
    Ok(())
}

/// For arrays and blobs.
fn register_concatenation<T: Clone + Send + Sync + 'static>(rhai: &mut rhai::Engine) {
    fn append<T>(context: NativeCallContext, items: &mut Vec<T>, more: Vec<T>) -> Guarded<()> {
        let needed = items.len() + more.len();
        if needed > items.capacity() {
            reserve(&context, needed.max(2 * items.capacity()), size_of::<T>())?;
        }
        items.extend(more);
        Ok(())
    }
    rhai.register_fn("+", |c: NativeCallContext, mut a: Vec<T>, b: Vec<T>| {
        append(c, &mut a, b).map(|()| a)
    })
    .register_fn("+=", append::<T>);
    rhai::FuncRegistration::new("append")
        .with_purity(false)
        .register_into_engine(rhai, append::<T>);
}

fn missing(length: i64, present: usize) -> usize {
    (usize::try_from(length).unwrap_or(0)).saturating_sub(present)
}

fn pad_array(
    context: NativeCallContext,
    array: &mut Array,
    length: i64,
    item: Dynamic,
) -> Guarded<()> {
    let count = missing(length, array.len());
    reserve(&context, count, size_of::<Dynamic>())?;
    array.reserve(count);
    for _ in 0..count {
        // The item may be large itself.
        reserve(&context, 0, 0)?;
        array.push(item.clone());
    }
    Ok(())
}

fn pad_string<T: ToString>(
    context: NativeCallContext,
    text: &mut ImmutableString,
    length: i64,
    padding: T,
) -> Guarded<()> {
    let (count, padding) = (missing(length, text.chars().count()), padding.to_string());
    let width = padding.chars().map(char::len_utf8).max().unwrap_or(0);
    reserve(&context, count, width)?;
    *text += padding.chars().cycle().take(count).collect::<String>();
    Ok(())
}

fn pad_blob(context: NativeCallContext, blob: &mut Blob, length: i64, byte: i64) -> Guarded<()> {
    let count = missing(length, blob.len());
    reserve(&context, count, 1)?;
    blob.resize(blob.len() + count, byte as u8);
    Ok(())
}

fn blob(context: NativeCallContext, length: i64, byte: i64) -> Guarded<Blob> {
    let mut blob = Blob::new();
    pad_blob(context, &mut blob, length, byte)?;
    Ok(blob)
}

fn register_splits<T: ToString + Clone + Send + Sync + 'static>(rhai: &mut rhai::Engine) {
    let most = |count: i64| usize::try_from(count).unwrap_or(0).max(1);
    rhai.register_fn("split", |c: NativeCallContext, text: &str, at: T| {
        collect(&c, text.split(&at.to_string()))
    })
    .register_fn(
        "split",
        move |c: NativeCallContext, text: &str, at: T, count| {
            collect(&c, text.splitn(most(count), &at.to_string()))
        },
    )
    .register_fn("split_rev", |c: NativeCallContext, text: &str, at: T| {
        collect(&c, text.rsplit(&at.to_string()))
    })
    .register_fn(
        "split_rev",
        move |c: NativeCallContext, text: &str, at: T, count| {
            collect(&c, text.rsplitn(most(count), &at.to_string()))
        },
    );
}

/// An array of strings, which stops growing at the limit on memory.
pub fn collect<'a>(
    context: &NativeCallContext,
    pieces: impl Iterator<Item = &'a str>,
) -> Guarded<Array> {
    let mut array = Array::new();
    for piece in pieces {
        reserve(context, array.len(), size_of::<Dynamic>())?;
        array.push(piece.into());
    }
    Ok(array)
}

fn blob_to_array(context: NativeCallContext, blob: &mut Blob) -> Guarded<Array> {
    reserve(&context, blob.len(), size_of::<Dynamic>())?;
    Ok(blob
        .iter()
        .map(|byte| Dynamic::from_int((*byte).into()))
        .collect())
}

fn to_chars(context: NativeCallContext, text: &str) -> Guarded<Array> {
    reserve(&context, text.chars().count(), size_of::<Dynamic>())?;
    Ok(text.chars().map(Dynamic::from_char).collect())
}
