//! Drives the seam through random scripts, edits, schedules, crashes, outages and corrected hints. Only
//! the journal and the servers are stand-ins. The world here names each call in its own way, so that
//! a fault in the product's names cannot hide itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use fastrand::Rng;
use futures::future::{BoxFuture, LocalBoxFuture};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::config::Config;
use crate::data::digest::Digest;
use crate::data::effect::{Effect, State};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::record::{Identity, Records};
use crate::data::tool::Class;
use crate::data::ui::{Event, Ui};
use crate::host::operation::{Operation, Service};
use crate::host::perform::{free, perform_call};
use crate::host::{AttemptSetup, Branch, Host, Settings, Steering};
use crate::llm::Model;
use crate::store::{Entry, Recorder, RunId, Store};

#[derive(Clone, Debug)]
enum Op {
    /// With no class, it is a model call.
    Call {
        class: Option<Class>,
        argument: u8,
        uses_last: bool,
        catches: bool,
    },
    Parallel {
        items: Vec<(u8, Vec<Op>)>,
        limit: usize,
    },
}

fn random_op(random: &mut Rng, depth: usize) -> Op {
    if depth < 2 && random.u8(..6) == 0 {
        let items =
            (0..random.usize(1..4)).map(|_| (random.u8(..3), random_ops(random, depth + 1)));
        return Op::Parallel {
            items: items.collect(),
            limit: random.usize(1..4),
        };
    }
    let classes = [
        None,
        Some(Class::Read),
        Some(Class::RepeatableWrite),
        Some(Class::Write),
    ];
    Op::Call {
        class: classes[random.usize(..4)],
        argument: random.u8(..3),
        uses_last: random.bool(),
        catches: random.bool(),
    }
}

fn random_ops(random: &mut Rng, depth: usize) -> Vec<Op> {
    Vec::from_iter((0..random.usize(1..7 - 2 * depth)).map(|_| random_op(random, depth)))
}

fn edit(script: &mut Vec<Op>, random: &mut Rng) {
    let (at, other) = (random.usize(..script.len()), random.usize(..script.len()));
    match random.u8(..5) {
        0 => script.insert(at, random_op(random, 0)),
        1 if script.len() > 1 => drop(script.remove(at)),
        2 => script.swap(at, other),
        3 => {
            let items = (0..).zip(script.drain(..).map(|op| vec![op])).collect();
            script.push(Op::Parallel { items, limit: 2 });
        }
        _ => script[at] = random_op(random, 0),
    }
}

#[derive(Default)]
struct World {
    random: Rng,
    records: Records,
    is_down: bool,
    /// The repeatable writes are hinted as reads. `None` until that has ever been so.
    corrected_hint: Option<bool>,
    live_calls: u64,
    /// By its name here, the key of each write that a server has received.
    received: HashMap<String, Digest>,
    /// The model calls that have a recorded reply.
    replies: HashMap<String, u32>,
    /// The writes that were received before this attempt, and that it has not asked for.
    unasked: BTreeSet<String>,
    unused_replies: HashMap<String, u32>,
    /// The keys that had a record when this attempt began.
    tried: HashSet<Digest>,
    /// What `--repeat-writes` covers in this attempt.
    consented: Vec<Digest>,
}

struct Journal(Arc<Mutex<World>>);

impl Recorder for Journal {
    fn run(&self) -> RunId {
        1
    }

    fn record(&self, entry: Entry) -> BoxFuture<'static, Result<()>> {
        self.0
            .lock()
            .records
            .by_key
            .insert(entry.key, entry.to_record());
        Box::pin(pause(1))
    }

    fn mark_seen(&self, _: Digest, _: u32) {}

    fn mark_handled(&self, key: Digest) {
        self.0.lock().records.by_key.get_mut(&key).unwrap().state = State::Handled;
    }

    fn mark_moved(&self, key: Digest, branch: String, identity: Identity) {
        let mut world = self.0.lock();
        let record = world.records.by_key.get_mut(&key).unwrap();
        (record.branch, record.identity) = (branch, Some(identity));
    }
}

struct Nobody;

impl Ui for Nobody {
    fn show(&self, _: Event<'_>) {}
}

/// Lets other branches run, and a crash happen.
async fn pause(times: u8) -> Result<()> {
    for _ in 0..times {
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// A branch, as the world sees it.
#[derive(Clone, Default)]
struct Line {
    name: String,
    counts: HashMap<String, u32>,
    last: u64,
    writes: BTreeSet<String>,
}

impl Line {
    fn name_for(&mut self, what: &str) -> String {
        let count = self.counts.entry(what.to_owned()).or_default();
        *count += 1;
        format!("{}/{what}#{count}", self.name)
    }
}

#[derive(Clone, Copy)]
struct Runner<'a> {
    world: &'a Mutex<World>,
    model: &'a Model,
}

impl<'a> Runner<'a> {
    fn run(
        self,
        branch: Branch,
        ops: &'a [Op],
        mut line: Line,
    ) -> LocalBoxFuture<'a, Result<Line>> {
        Box::pin(async move {
            for op in ops {
                match op {
                    Op::Parallel { items, limit } => {
                        self.parallel(&branch, items, *limit, &mut line).await?
                    }
                    &Op::Call {
                        class,
                        argument,
                        uses_last,
                        catches,
                    } => {
                        let text =
                            format!("{class:?} {argument} {:?}", uses_last.then_some(line.last));
                        line.last = match self.call(&branch, class, text, &mut line).await {
                            Err(error) if catches && !error.stops_run() => 0,
                            value => value?,
                        };
                    }
                }
            }
            Ok(line)
        })
    }

    async fn parallel(
        self,
        branch: &Branch,
        items: &'a [(u8, Vec<Op>)],
        limit: usize,
        line: &mut Line,
    ) -> Result<()> {
        let branches = branch.fork(&Vec::from_iter(items.iter().map(|(item, _)| json!(item))));
        let before = Line {
            counts: HashMap::new(),
            ..line.clone()
        };
        let names = Vec::from_iter(
            items
                .iter()
                .map(|(item, _)| line.name_for(&format!("item {item}"))),
        );
        let start = |index: usize, branch: Branch| {
            let line = Line {
                name: names[index].clone(),
                ..before.clone()
            };
            async move {
                let ended = self.run(branch.clone(), &items[index].1, line).await;
                branch.finish(ended.is_ok());
                ended
            }
        };
        let mut ended = branch
            .side_by_side(branches, |running| running < limit, Result::is_err, start)
            .await;
        ended.sort_by_key(|ended| !ended.as_ref().is_err_and(Error::stops_run));
        for child in ended {
            let child = child?;
            line.writes.extend(child.writes);
            line.last = line.last.wrapping_add(child.last.wrapping_mul(31));
        }
        Ok(())
    }

    async fn call(
        self,
        branch: &Branch,
        mut class: Option<Class>,
        text: String,
        line: &mut Line,
    ) -> Result<u64> {
        let name = line.name_for(&text);
        let hints_changed = {
            let mut world = self.world.lock();
            world.unasked.remove(&name);
            if world.corrected_hint == Some(true) && class == Some(Class::RepeatableWrite) {
                class = Some(Class::Read);
            }
            world.corrected_hint.is_some()
        };
        let arguments = &JsonMap::new();
        let operation = match class {
            None => Operation::paid(Effect::Ask { question: &text }, self.model),
            Some(_) => Operation {
                class,
                service: Some(Service::Server("it")),
                ..Operation::new(Effect::CallTool {
                    server: Some("it"),
                    tool: &text,
                    arguments,
                })
            },
        };
        let (text, name, writes) = (&text, &name, &line.writes);
        let send = |sending: crate::host::send::Try| async move {
            let result = self.serve(class, text, name, sending.key)?;
            let wait = self.world.lock().random.u8(..3);
            pause(wait).await?;
            if class.is_none() {
                *self.world.lock().replies.entry(text.clone()).or_default() += 1;
            }
            Ok(json!({ "value": result, "after": writes }))
        };
        let performed = perform_call(branch, &operation, send, free::<Value>).await;
        let mut world = self.world.lock();
        match (class, &performed.result) {
            (None, Ok(_)) if performed.replayed => {
                *world.unused_replies.get_mut(text).unwrap() -= 1
            }
            (Some(Class::Read), Ok(result)) if !hints_changed => {
                assert_eq!(result["after"], json!(writes), "a stale read")
            }
            (None | Some(Class::Read), _) => {}
            _ => line
                .writes
                .extend(world.received.contains_key(name).then(|| name.clone())),
        }
        Ok(performed.result?["value"].as_u64().unwrap())
    }

    fn serve(self, class: Option<Class>, text: &str, name: &str, key: Digest) -> Result<u64> {
        let mut world = self.world.lock();
        world.live_calls += 1;
        if class.is_some() && world.is_down {
            return Err(Error::new(Kind::Connection, "down"));
        }
        let is_known = world.tried.contains(&key);
        let unused = world.unused_replies.get(text).copied().unwrap_or(0);
        assert!(is_known || unused == 0, "{name} was paid for twice");
        if matches!(class, Some(Class::Write | Class::RepeatableWrite)) {
            let is_new = world.received.insert(name.to_owned(), key).is_none();
            let has_consent = |key: &Digest| world.consented.contains(key);
            assert!(
                is_new || has_consent(&key) || class != Some(Class::Write),
                "{name} was sent twice"
            );
            let mut passed_over = world.unasked.iter().map(|name| world.received[name]);
            assert!(
                !is_new || world.tried.contains(&key) || passed_over.all(|key| has_consent(&key)),
                "{name} passed over {:?}",
                world.unasked
            );
        }
        match world.random.u8(..12) {
            0 if class == Some(Class::Write) => {
                Err(Error::new(Kind::Timeout, "lost").mark_unanswered())
            }
            1 => Err(Error::new(Kind::Tool, "failed")),
            _ => Ok(world.live_calls),
        }
    }
}

#[derive(Debug, PartialEq)]
enum End {
    Value(u64),
    /// A server was down for a part of it.
    Degraded,
    Crashed,
    Failed,
    InDoubt,
    Changed,
}

/// The attempt crashes once it has been polled `fuel` times.
async fn attempt(
    world: &Arc<Mutex<World>>,
    host: &Arc<Host>,
    script: &[Op],
    repeat_writes: bool,
    mut fuel: u32,
) -> End {
    let history = {
        let world = &mut *world.lock();
        let history = world.records.clone();
        let listed = std::mem::take(&mut world.records.listed_writes);
        world.consented = if repeat_writes { listed } else { Vec::new() };
        world.unasked = world.received.keys().cloned().collect();
        world.unused_replies = world.replies.clone();
        world.tried = history.by_key.keys().copied().collect();
        history
    };
    let setup = AttemptSetup {
        journal: Some(Arc::new(Journal(Arc::clone(world)))),
        history,
        steering: Steering {
            repeat_writes,
            ..Steering::default()
        },
        ..AttemptSetup::default()
    };
    let (branch, model) = (Branch::begin(host, setup), &*host.default_model().unwrap());
    let mut running = pin!(Runner { world, model }.run(branch.clone(), script, Line::default()));
    let ended = poll_fn(|context| match fuel.checked_sub(1) {
        Some(left) => {
            fuel = left;
            running.as_mut().poll(context).map(Some)
        }
        None => Poll::Ready(None),
    });
    let Some(result) = ended.await else {
        return End::Crashed;
    };
    host.breaker.note_answer("it");
    match branch.end("script", result) {
        (Ok(line), tally) if tally.caveats.servers_down.is_empty() => End::Value(line.last),
        (Ok(_), _) => End::Degraded,
        (Err(error), _) => {
            world
                .lock()
                .records
                .listed_writes
                .clone_from(&error.listed_writes);
            match error.kind {
                Kind::Halted if error.message.contains("is new") => End::Changed,
                Kind::Halted => End::InDoubt,
                _ => End::Failed,
            }
        }
    }
}

#[tokio::test]
async fn no_write_goes_twice_unless_it_was_listed_and_an_unchanged_run_gives_the_same_value() {
    let options = crate::config::Options {
        model: Some("model".into()),
        base_url: Some("http://model.invalid".into()),
        ..Default::default()
    };
    let config = Config::load(&options).unwrap();
    let host = Host::new(
        config,
        Store::new(None),
        Arc::new(Nobody),
        Settings::default(),
    )
    .unwrap();
    let mut ends = HashSet::new();
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let world = Arc::new(Mutex::new(World {
            random: random.fork(),
            ..World::default()
        }));
        let mut script = random_ops(&mut random, 0);
        // By an edit, or by a server that has come back.
        let mut path_changed = false;
        for _ in 0..8 {
            let (repeat_writes, fuel, is_down) =
                (random.u8(..3) == 0, random.u32(..40), random.u8(..10) == 0);
            world.lock().is_down = is_down;
            let end = attempt(&world, &host, &script, repeat_writes, fuel).await;
            assert!(
                path_changed || end != End::Changed,
                "seed {seed}: a false alarm"
            );
            assert!(
                is_down || repeat_writes || end != End::Degraded,
                "seed {seed}: an outage was replayed"
            );
            path_changed |= is_down;
            ends.insert(std::mem::discriminant(&end));
            if let End::Value(_) = end {
                let live_calls = world.lock().live_calls;
                let again = attempt(&world, &host, &script, false, u32::MAX).await;
                assert_eq!(
                    (again, world.lock().live_calls),
                    (end, live_calls),
                    "seed {seed}: {script:?}"
                );
            }
            if random.u8(..6) == 0 {
                let hint = &mut world.lock().corrected_hint;
                *hint = Some(*hint != Some(true));
            }
            if random.u8(..3) == 0 {
                edit(&mut script, &mut random);
                path_changed = true;
            }
        }
    }
    assert_eq!(ends.len(), 6, "some way to end was never reached");
}
