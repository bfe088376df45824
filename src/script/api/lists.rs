use std::any::TypeId;
use std::cmp::Ordering;
use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use rhai::{Array, Dynamic, EvalAltResult, FnPtr, ImmutableString, Map, Scope};

use super::numbers::as_float;
use super::{Call, Outcome, Topic, register_one};
use crate::data::error::{Error, Kind, Result};
use crate::script::errors::Failure;
use crate::script::values::date::Date;
use crate::script::{edits, values};

const LONG_TEXT: usize = 1024;

pub const TOPIC: Topic = Topic {
    name: "Lists",
    global: None,
    functions: functions! {
        /// Sorts in place, and keeps equal items in their order. `by` takes an item and gives its key: a
        /// number, a text, a date or an array of those. Or it takes two items, and gives a number below
        /// 0, or `true`, if the first goes first.
        ///
        /// ```rhai
        /// let hits = [#{ id: "a", score: 0.2 }, #{ id: "b", score: 0.9 }];
        /// hits.sort(|hit| -hit.score);
        /// hits[0].id
        /// ```
        "sort(items: array, by?: Fn)" => sort,
        /// The items' sum, or that of a field or of what a closure gives for each.
        ///
        /// ```rhai
        /// [1, 2.5].sum() + [#{ price: 4 }].sum("price")
        /// ```
        "sum(items: array, of?: Fn | string) -> float" => sum,
        /// The first of each set of items that are equal, or whose keys are.
        ///
        /// ```rhai
        /// ["b", "a", "b"].unique()
        /// ```
        "unique(items: array, key?: Fn | string) -> array" => unique,
        /// A map from each key, as text, to the items that have it. `key` is a field or a closure.
        ///
        /// ```rhai
        /// ["ant", "bee", "ape"].group_by(|word| word[0]).a
        /// ```
        "group_by(items: array, key: Fn | string) -> map" => group_by,
    },
};

pub fn register_overrides(rhai: &mut rhai::Engine) {
    // Rhai's own take the first item for an index that lies before it.
    fn at(list: &mut Array, index: i64) -> Option<&mut Dynamic> {
        let index = if index < 0 {
            index + list.len() as i64
        } else {
            index
        };
        list.get_mut(usize::try_from(index).ok()?)
    }
    let get = rhai::FuncRegistration::new("get").with_purity(true);
    get.register_into_engine(rhai, |list: &mut Array, index: i64| {
        at(list, index).cloned().unwrap_or_default()
    });
    let set = rhai::FuncRegistration::new("set").with_purity(false);
    set.register_into_engine(rhai, |list: &mut Array, index: i64, item: Dynamic| {
        if let Some(place) = at(list, index) {
            *place = item;
        }
    });
    let by = [TypeId::of::<Array>(), TypeId::of::<FnPtr>()];
    register_one(rhai, "sort_by", &by, false, sort);
    for name in ["order", "order_by"] {
        register_one(rhai, name, &by, false, |call| Ok(sorted(call)?.into()));
    }
    register_one(
        rhai,
        edits::SLICE,
        &[TypeId::of::<Dynamic>(); 2],
        false,
        slice,
    );
}

fn copy_of_items(call: &Call) -> Result<Array> {
    let items = values::as_array(call.arguments[0], "`items`")?;
    let copy = |item: &Dynamic| call.task.count_item().map(|()| item.clone());
    items.iter().map(copy).collect()
}

/// The items, each with what the second argument makes of it.
fn keyed(call: &Call) -> Result<Vec<(Dynamic, Dynamic)>, Failure> {
    let items = copy_of_items(call)?;
    let (field, function) = (
        call.optional_text(1),
        call.value(1).and_then(|it| it.clone().try_cast::<FnPtr>()),
    );
    let key = |item: &Dynamic| -> Outcome {
        call.task.count_item()?;
        if let Some(function) = &function {
            return Ok(function
                .call_raw(call.context, None, [item.clone()])?
                .flatten());
        }
        let Some(field) = &field else {
            return Ok(item.clone());
        };
        let found = values::as_map(item, "an item")?
            .get(field.as_str())
            .cloned();
        Ok(found
            .ok_or_else(|| Error::new(Kind::Script, format!("an item has no field `{field}`")))?)
    };
    items
        .into_iter()
        .map(|item| Ok((key(&item)?, item)))
        .collect()
}

fn sum(call: &mut Call) -> Outcome {
    let mut total = Dynamic::from_int(0);
    for (number, _) in keyed(call)? {
        total = match (
            total.as_int(),
            number.as_int(),
            as_float(&total).zip(as_float(&number)),
        ) {
            (Ok(a), Ok(b), _) => a
                .checked_add(b)
                .ok_or_else(|| Error::new(Kind::Script, "the sum is too large"))?
                .into(),
            (.., Some((a, b))) => (a + b).into(),
            _ => {
                let error = values::mismatch("what `sum` adds", "a number", &number);
                return Err(error
                    .with_hint("make a text a number with `parse_float(text)`")
                    .into());
            }
        };
    }
    Ok(total)
}

fn unique(call: &mut Call) -> Outcome {
    let (mut seen, mut firsts) = (HashSet::new(), Array::new());
    for (key, item) in keyed(call)? {
        call.task.count_item()?;
        let whole = key
            .as_float()
            .ok()
            .filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
        let key = whole.map_or(key, |whole| Dynamic::from_int(whole as i64));
        firsts.extend(
            seen.insert(values::to_json(&key)?.to_string())
                .then_some(item),
        );
    }
    Ok(firsts.into())
}

fn group_by(call: &mut Call) -> Outcome {
    let mut groups = std::collections::BTreeMap::<String, Array>::new();
    for (key, item) in keyed(call)? {
        call.task.count_item()?;
        groups.entry(values::to_text(&key)?).or_default().push(item);
    }
    Ok(Map::from_iter(
        groups
            .into_iter()
            .map(|(key, items)| (key.into(), items.into())),
    )
    .into())
}

fn sort(call: &mut Call) -> Outcome {
    if call.arguments[0].is_read_only() {
        return Err(Error::new(Kind::Script, "a constant cannot be changed").into());
    }
    let sorted = sorted(call)?.into();
    call.task
        .discard(std::mem::replace(call.arguments[0], sorted));
    Ok(Dynamic::UNIT)
}

fn sorted(call: &Call) -> Result<Array, Failure> {
    if values::as_array(call.arguments[0], "`items`")?.len() < 2 {
        return Ok(copy_of_items(call)?);
    }
    let by = call.value(1).map(|by| by.clone_cast::<FnPtr>());
    if let Some(compare) = by.filter(|by| !takes_one(call, by)) {
        return merge_sort(copy_of_items(call)?, &|a, b| {
            let answer = compare.call_raw(call.context, None, [a.clone(), b.clone()])?;
            let before = answer.as_bool().ok().or(as_float(&answer)
                .filter(|it| !it.is_nan())
                .map(|it| it < 0.0));
            let wrong = || {
                values::mismatch(
                    "what the comparison gives",
                    "a number, true or false",
                    &answer,
                )
            };
            Ok(before.ok_or_else(wrong)?)
        });
    }
    let keyed = merge_sort(keyed(call)?, &|(a, _), (b, _)| {
        // Comparing long texts takes time, which counts as any other does.
        if a.as_immutable_string_ref()
            .is_ok_and(|text| text.len() > LONG_TEXT)
            && !call.task.may_go_on()
        {
            return Err(Error::interrupted().into());
        }
        call.task.count_item()?;
        Ok(order(a, b)?.is_lt())
    })?;
    let item = |(_key, item)| call.task.count_item().map(|()| item);
    Ok(keyed.into_iter().map(item).collect::<Result<_>>()?)
}

fn takes_one(call: &Call, function: &FnPtr) -> bool {
    let units = call.task.program.units();
    let functions = || units.iter().flat_map(|unit| &unit.functions);
    let takes =
        |count| functions().any(|it| it.is(function.fn_name(), function.curry().len() + count));
    takes(1) && !takes(2)
}

/// The library's sort cannot stop at an error, and may panic if a script's order is not consistent.
fn merge_sort<T>(
    mut items: Vec<T>,
    is_before: &impl Fn(&T, &T) -> Result<bool, Failure>,
) -> Result<Vec<T>, Failure> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let later = items.split_off(items.len() / 2);
    let mut earlier = merge_sort(items, is_before)?.into_iter().peekable();
    let mut later = merge_sort(later, is_before)?.into_iter().peekable();
    while let (Some(a), Some(b)) = (earlier.peek(), later.peek()) {
        merged.extend(if is_before(b, a)? {
            later.next()
        } else {
            earlier.next()
        });
    }
    merged.extend(earlier.chain(later));
    Ok(merged)
}

fn order(a: &Dynamic, b: &Dynamic) -> Result<Ordering> {
    fn both<T: Clone + Send + Sync + Ord + 'static>(a: &Dynamic, b: &Dynamic) -> Option<Ordering> {
        Some(a.read_lock::<T>()?.cmp(&*b.read_lock::<T>()?))
    }
    if let (Ok(a), Ok(b)) = (a.as_array_ref(), b.as_array_ref()) {
        let mut orders = a.iter().zip(b.iter()).map(|(a, b)| order(a, b));
        return orders
            .find(|order| order != &Ok(Ordering::Equal))
            .unwrap_or(Ok(a.len().cmp(&b.len())));
    }
    let found = (both::<i64>(a, b))
        .or_else(|| Some(as_float(a)?.total_cmp(&as_float(b)?)))
        .or_else(|| both::<ImmutableString>(a, b))
        .or_else(|| both::<Date>(a, b))
        .or_else(|| both::<char>(a, b))
        .or_else(|| both::<bool>(a, b))
        .or_else(|| both::<()>(a, b));
    found.ok_or_else(|| {
        let message = format!(
            "cannot sort {} and {}",
            values::describe(a),
            values::describe(b)
        );
        Error::new(Kind::Script, message)
            .with_hint("give each item a key, as in `items.sort(|item| item.score ?? 0)`")
    })
}

/// `items[range]`. A negative end counts from the end of an array.
fn slice(call: &mut Call) -> Outcome {
    let (value, index) = (&*call.arguments[0], &*call.arguments[1]);
    let range = index
        .read_lock::<Range<i64>>()
        .map(|it| (it.start, it.end, 0));
    let range = range.or_else(|| {
        index
            .read_lock::<RangeInclusive<i64>>()
            .map(|it| (*it.start(), *it.end(), 1))
    });
    if let (Ok(items), Some((start, end, more))) = (value.as_array_ref(), range) {
        let count = items.len() as i64;
        let place = |at: i64, more| {
            (if at < 0 { at + count } else { at })
                .saturating_add(more)
                .clamp(0, count) as usize
        };
        return Ok(items
            .get(place(start, 0)..place(end, more))
            .unwrap_or_default()
            .to_vec()
            .into());
    }
    // Rhai has its own rules for a range in a string, a blob and a number.
    let mut scope = Scope::new();
    scope
        .push_dynamic("value", value.clone())
        .push_dynamic("index", index.clone());
    let sliced = call
        .context
        .engine()
        .eval_expression_with_scope(&mut scope, "value[index]");
    let here = |mut error: Box<EvalAltResult>| {
        error.set_position(call.context.call_position());
        error
    };
    Ok(sliced.map_err(here)?)
}
