//! Walks over values, closures included. Only a closure's variables can be shared, or form a cycle.

use std::collections::{HashMap, HashSet};

use rhai::{Array, Dynamic, FnPtr, Map};

use crate::data::error::{Error, Kind, Result};
use crate::script::limits;

pub fn too_deep(limit: usize) -> Error {
    let message = format!("a value is nested more than {limit} deep");
    Error::new(Kind::Limit, message)
}

fn identity(shared: &Dynamic) -> usize {
    std::ptr::from_ref(shared).addr()
}

/// How many values there are in `roots`. Fails if one is nested too deeply. Only the last `width`
/// items of each array or map are looked at.
pub fn measure<'a>(roots: impl Iterator<Item = &'a Dynamic>, width: usize) -> Result<u64> {
    measure_level(roots, 0, width, &mut HashSet::new())
}

fn measure_level<'a>(
    values: impl Iterator<Item = &'a Dynamic>,
    depth: usize,
    width: usize,
    seen: &mut HashSet<usize>,
) -> Result<u64> {
    if depth > limits::NESTING {
        return Err(too_deep(limits::NESTING));
    }
    let mut count = 0;
    for value in values {
        count += 1;
        if value.is_shared() {
            let inner = value.read_lock::<Dynamic>();
            if let Some(inner) = inner.filter(|inner| seen.insert(identity(inner))) {
                count += measure_level(std::iter::once(&*inner), depth, width, seen)?;
            }
        } else if value.is_array()
            && let Ok(items) = value.as_array_ref()
        {
            count += measure_level(items.iter().rev().take(width), depth + 1, width, seen)?;
        } else if value.is_map()
            && let Ok(fields) = value.as_map_ref()
        {
            count += measure_level(fields.values().rev().take(width), depth + 1, width, seen)?;
        } else if value.is_fnptr()
            && let Some(closure) = value.read_lock::<FnPtr>()
        {
            count += measure_level(closure.iter_curry(), depth + 1, width, seen)?;
        }
    }
    Ok(count)
}

/// Gives the closures in `values` copies of the variables that they captured.
pub fn unshare<'a>(values: impl Iterator<Item = &'a mut Dynamic>) -> Result<()> {
    unshare_level(values, 0, &mut HashMap::new())
}

fn unshare_level<'a>(
    values: impl Iterator<Item = &'a mut Dynamic>,
    depth: usize,
    copies: &mut HashMap<usize, Dynamic>,
) -> Result<()> {
    if depth > limits::NESTING {
        return Err(too_deep(limits::NESTING));
    }
    for value in values {
        if value.is_shared() {
            *value = copy_shared(value, depth, copies)?;
        } else if let Some(mut items) = value.write_lock::<Array>() {
            unshare_level(items.iter_mut(), depth + 1, copies)?;
        } else if let Some(mut fields) = value.write_lock::<Map>() {
            unshare_level(fields.values_mut(), depth + 1, copies)?;
        } else if let Some(mut closure) = value.write_lock::<FnPtr>() {
            unshare_level(closure.iter_curry_mut(), depth + 1, copies)?;
        }
    }
    Ok(())
}

fn copy_shared(
    shared: &Dynamic,
    depth: usize,
    copies: &mut HashMap<usize, Dynamic>,
) -> Result<Dynamic> {
    let Some(original) = shared.read_lock::<Dynamic>() else {
        let message = "the closure uses a variable that a method is still working on";
        return Err(Error::new(Kind::Script, message).with_hint("give the closure a copy of it"));
    };
    if let Some(copy) = copies.get(&identity(&original)) {
        return Ok(copy.clone());
    }
    let mut copy = Dynamic::UNIT.into_shared();
    copies.insert(identity(&original), copy.clone());
    let mut contents = (*original).clone();
    unshare_level(
        std::slice::from_mut(&mut contents).iter_mut(),
        depth,
        copies,
    )?;
    *copy.write_lock().expect("nothing else has it yet") = contents;
    Ok(copy)
}
