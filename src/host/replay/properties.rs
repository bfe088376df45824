//! Drives the replay rule through random scripts, edits, schedules, crashes, outages and changes of
//! configuration. The world here names each call in its own way, so that a fault in the keys cannot
//! hide itself.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::data::digest::Digest;
use crate::data::effect::{Hashes, Record, State};
use crate::data::tool::Class;

#[derive(Clone, Debug)]
enum Op {
    Call {
        class: Option<Class>,
        argument: u8,
        uses_last: bool,
        catches: bool,
    },
    Parallel(Vec<(u8, Vec<Op>)>),
}

fn random_op(random: &mut Rng, depth: usize) -> Op {
    if depth < 2 && random.u8(..6) == 0 {
        let items =
            (0..random.usize(1..4)).map(|_| (random.u8(..3), random_ops(random, depth + 1)));
        return Op::Parallel(items.collect());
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
    (0..random.usize(1..7 - 2 * depth))
        .map(|_| random_op(random, depth))
        .collect()
}

fn edit(script: &mut Vec<Op>, random: &mut Rng) {
    let (at, other) = (random.usize(..script.len()), random.usize(..script.len()));
    match random.u8(..5) {
        0 => script.insert(at, random_op(random, 0)),
        1 if script.len() > 1 => drop(script.remove(at)),
        2 => script.swap(at, other),
        3 => {
            let items = (0..).zip(script.drain(..).map(|op| vec![op])).collect();
            script.push(Op::Parallel(items));
        }
        _ => script[at] = random_op(random, 0),
    }
}

/// What no key, record or verdict may depend on.
#[derive(Default)]
struct Config {
    /// The argument, and the item, that a configured value stands for.
    masked: u8,
    server: u8,
    /// Whether the tools that write and may be repeated are hinted as reads.
    corrected_hint: bool,
}

impl Config {
    fn hashes(&self, what: &str, argument: u8) -> Hashes {
        let masked = (argument != self.masked).then_some(argument);
        Hashes {
            content: Digest::of(format!("{what} {argument}").as_bytes()),
            masked: Digest::of(format!("{what} {masked:?}").as_bytes()),
        }
    }
}

#[derive(Default)]
struct World {
    journal: HashMap<Digest, Record>,
    config: Config,
    is_down: bool,
    hints_changed: bool,
    /// The writes that a server has received.
    received: BTreeSet<String>,
    /// The writes that the last halt named.
    named: BTreeMap<Digest, (String, Standing)>,
    /// By request, how many replies of the model are recorded.
    replies: HashMap<String, u32>,
    live_calls: u64,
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

struct Call {
    request: Request,
    /// Its content, and its name in the world.
    text: String,
    name: String,
    claimed: Option<(Digest, Option<Record>)>,
}

#[derive(Default)]
struct Task {
    keys: Keys,
    /// The rest of its script, last first.
    ops: Vec<Op>,
    last: u64,
    parent: Option<usize>,
    children: usize,
    call: Option<Call>,
    name: String,
    counts: HashMap<String, u32>,
    writes: BTreeSet<String>,
}

impl Task {
    fn name_for(&mut self, what: &str) -> String {
        let count = self.counts.entry(what.to_owned()).or_default();
        *count += 1;
        format!("{}/{what}#{count}", self.name)
    }
}

struct Attempt<'a> {
    world: &'a mut World,
    random: &'a mut Rng,
    history: History,
    tasks: Vec<Option<Task>>,
    /// What was received before this attempt, and it has not asked for.
    unasked: BTreeSet<String>,
    /// The replies that were recorded before this attempt, and it has not used.
    unused_replies: HashMap<String, u32>,
    /// What `--repeat-writes` covers.
    confirmed: HashMap<String, Standing>,
    degraded: bool,
    /// It crashes when this runs out.
    fuel: u32,
}

impl Attempt<'_> {
    fn run(&mut self) -> End {
        let (mut waiting, mut stood_still) = (HashSet::new(), false);
        loop {
            let ready = self.tasks.iter().enumerate().filter(|(index, task)| {
                task.as_ref().is_some_and(|task| task.children == 0) && !waiting.contains(index)
            });
            let ready: Vec<_> = ready.map(|(index, _)| index).collect();
            let Some(index) = self.random.choice(ready) else {
                if std::mem::replace(&mut stood_still, true) {
                    return End::Changed;
                }
                self.history.take_any_reply();
                waiting.clear();
                continue;
            };
            match self.advance(index) {
                Ok(true) => waiting.clear(),
                Ok(false) => drop(waiting.insert(index)),
                Err(End::Value(_)) if self.degraded => return End::Degraded,
                Err(end) => return end,
            }
        }
    }

    /// Whether the task moved.
    fn advance(&mut self, index: usize) -> Result<bool, End> {
        let mut task = self.tasks[index].take().unwrap();
        let moved = match task.ops.last().cloned() {
            None => {
                let parent = task.parent.ok_or(End::Value(task.last))?;
                let parent = self.tasks[parent].as_mut().unwrap();
                self.history.close(&task.keys);
                parent.keys.join(&task.keys);
                parent.writes.extend(task.writes);
                parent.last = parent.last.wrapping_add(task.last.wrapping_mul(31));
                parent.children -= 1;
                return Ok(true);
            }
            Some(Op::Parallel(items)) => {
                for (item, ops) in items {
                    let keys = task.keys.fork(self.world.config.hashes("item", item));
                    self.history.open(&keys);
                    task.children += 1;
                    self.tasks.push(Some(Task {
                        keys,
                        ops: ops.into_iter().rev().collect(),
                        last: task.last,
                        parent: Some(index),
                        name: task.name_for(&format!("item {item}")),
                        writes: task.writes.clone(),
                        ..Task::default()
                    }));
                }
                true
            }
            Some(Op::Call {
                class,
                argument,
                uses_last,
                catches,
            }) => {
                let what = format!("{class:?} {:?}", uses_last.then_some(task.last));
                let call = task.call.take();
                let call = call.unwrap_or_else(|| self.ask(&mut task, class, &what, argument));
                self.call(&mut task, call, catches)?
            }
        };
        if moved {
            task.ops.pop();
        }
        self.tasks[index] = Some(task);
        Ok(moved)
    }

    fn ask(&self, task: &mut Task, mut class: Option<Class>, what: &str, argument: u8) -> Call {
        let config = &self.world.config;
        if config.corrected_hint && class == Some(Class::RepeatableWrite) {
            class = Some(Class::Read);
        }
        let server = class.map(|_| config.server.to_string());
        let mut hashes = config.hashes(what, argument);
        hashes.masked = hashes
            .masked
            .and(server.as_deref().unwrap_or("").as_bytes());
        let text = format!("{what} {argument}");
        Call {
            request: task.keys.request(hashes, class, server.as_deref()),
            name: task.name_for(&text),
            text,
            claimed: None,
        }
    }

    fn claim(&mut self, task: &mut Task, call: &Call) -> Option<(Digest, Option<Record>)> {
        let server = self.world.config.server.to_string();
        let claim = Claim {
            request: &call.request,
            is_to_model: call.request.class.is_none(),
            holds_secret: &|| false,
            is_configured: &|name| name == server,
        };
        let claimed = self.history.claim(&claim, &mut task.keys)?;
        if let Some(identity) = claimed.moved {
            let record = self.world.journal.get_mut(&claimed.key).unwrap();
            (record.branch, record.identity) = (call.request.branch.clone(), Some(identity));
        }
        Some((claimed.key, claimed.record))
    }

    fn call(&mut self, task: &mut Task, mut call: Call, catches: bool) -> Result<bool, End> {
        let Some((key, record)) = call.claimed.take().or_else(|| self.claim(task, &call)) else {
            task.call = Some(call);
            return Ok(false);
        };
        let class = call.request.class;
        self.unasked.remove(&call.name);
        let verdict = decide(Situation {
            class,
            record: record.as_ref(),
            guard: self.history.guard(&call.request.branch),
            connection_is_behind: false,
            is_answered: false,
            keeps_its_path: !self.confirmed.is_empty(),
            secret_is_gone: false,
        });
        let record = match verdict {
            Verdict::Replay => {
                let record = record.unwrap();
                if class.is_none() && record.state == State::Done {
                    *self.unused_replies.get_mut(&call.text).unwrap() -= 1;
                }
                record
            }
            Verdict::Live => self.live(task, &call, key, record.is_some())?,
            Verdict::Wait(_) => {
                call.claimed = Some((key, record));
                task.call = Some(call);
                return Ok(false);
            }
            Verdict::InDoubt => return Err(End::InDoubt),
            Verdict::Changed(_) => {
                self.history
                    .writes
                    .hold(key, Standing::New, call.name.into());
                return Err(End::Changed);
            }
            Verdict::StartOver | Verdict::SecretIsGone => unreachable!("it has no cause here"),
        };
        let met_outage = !record.identity.as_ref().unwrap().servers_down.is_empty();
        self.degraded |= met_outage;
        match class {
            Some(Class::Read) if !self.world.hints_changed => {
                assert_eq!(record.result["after"], json!(task.writes), "a stale read")
            }
            Some(Class::Read) | None => {}
            Some(_) if met_outage && record.write.is_none() => task.keys.forget_write(key),
            Some(_) => drop(task.writes.insert(call.name)),
        }
        if record.state != State::Done {
            catches.then_some(()).ok_or(End::Failed)?;
            self.may_crash()?;
            self.history.writes.settle(key);
            self.world.journal.get_mut(&key).unwrap().state = State::Handled;
        }
        task.last = record.result["value"].as_u64().unwrap();
        Ok(true)
    }

    fn live(
        &mut self,
        task: &Task,
        call: &Call,
        key: Digest,
        is_known: bool,
    ) -> Result<Record, End> {
        let (class, name) = (call.request.class, &call.name);
        let is_write = matches!(class, Some(Class::Write | Class::RepeatableWrite));
        self.world.live_calls += 1;
        let was_sent = self
            .world
            .journal
            .get(&key)
            .is_some_and(|r| r.write.is_some());
        let mut record = Record {
            approved: false,
            branch: call.request.branch.clone(),
            state: State::Sent,
            write: (is_write || was_sent).then(|| name.as_str().into()),
            result: json!({ "value": self.world.live_calls, "after": task.writes }),
            identity: Some(call.request.identity.clone()),
            named: false,
        };
        self.may_crash()?;
        if class.is_some() && self.world.is_down && !was_sent {
            (record.state, record.write) = (State::Failed, None);
            record
                .identity
                .as_mut()
                .unwrap()
                .servers_down
                .push("it".into());
            self.world.journal.insert(key, record.clone());
            return Ok(record);
        }
        if is_write {
            self.world.journal.insert(key, record.clone());
            self.may_crash()?;
            let is_new = self.world.received.insert(name.clone());
            let is_confirmed = self.confirmed.contains_key(name);
            assert!(
                is_new || is_confirmed || class != Some(Class::Write),
                "{name} was sent twice"
            );
            let rewords = self.confirmed.values().any(|it| *it == Standing::New);
            let mut passed_over = self.unasked.iter();
            assert!(
                is_known || passed_over.all(|it| rewords && self.confirmed.contains_key(it)),
                "{name} passed over {:?}",
                self.unasked
            );
        }
        let unused = self.unused_replies.get(&call.text).copied().unwrap_or(0);
        assert!(is_known || unused == 0, "{name} was paid for twice");
        self.may_crash()?;
        record.state = match self.random.u8(..12) {
            0 if class == Some(Class::Write) => State::Sent,
            1 => State::Failed,
            _ => State::Done,
        };
        if class == Some(Class::Write) {
            self.history
                .writes
                .note(key, record.state, || name.as_str().into());
        }
        if class.is_none() && record.state == State::Done {
            *self.world.replies.entry(call.text.clone()).or_default() += 1;
        }
        self.world.journal.insert(key, record.clone());
        match record.state {
            State::Sent => Err(End::InDoubt),
            _ => Ok(record),
        }
    }

    fn may_crash(&mut self) -> Result<(), End> {
        self.fuel = self.fuel.checked_sub(1).ok_or(End::Crashed)?;
        Ok(())
    }
}

fn attempt(
    world: &mut World,
    random: &mut Rng,
    script: &[Op],
    repeat_writes: bool,
    fuel: u32,
) -> End {
    let body = Task {
        ops: script.iter().rev().cloned().collect(),
        ..Task::default()
    };
    let (mut records, named) = (world.journal.clone(), std::mem::take(&mut world.named));
    for key in named.keys() {
        records.entry(*key).or_insert_with(Record::unsent).named = true;
    }
    let mut attempt = Attempt {
        history: History::new(records, repeat_writes),
        tasks: vec![Some(body)],
        unasked: world.received.clone(),
        unused_replies: world.replies.clone(),
        confirmed: named.into_values().filter(|_| repeat_writes).collect(),
        degraded: false,
        world,
        random,
        fuel,
    };
    let end = attempt.run();
    if matches!(end, End::InDoubt | End::Changed) {
        let name = |write: Unsettled| (write.request.as_str().unwrap().to_owned(), write.standing);
        let named = attempt.history.writes.to_confirm().into_iter();
        world.named = named.map(|(key, write)| (key, name(write))).collect();
    }
    end
}

fn reconfigure(world: &mut World, random: &mut Rng) {
    match random.u8(..6) {
        0 | 1 => world.config.masked = random.u8(..4),
        2 => world.config.server += 1,
        3 => {
            world.config.corrected_hint ^= true;
            world.hints_changed = true;
        }
        _ => {}
    }
}

#[test]
fn no_write_goes_twice_unless_it_was_named_and_an_unchanged_run_gives_the_same_value() {
    let mut ends = HashSet::new();
    for seed in 0..1500 {
        let (mut world, mut random) = (World::default(), Rng::with_seed(seed));
        let mut script = random_ops(&mut random, 0);
        // By an edit, or by a server that has come back.
        let mut path_changed = false;
        for _ in 0..8 {
            let (repeat_writes, fuel) = (random.u8(..3) == 0, random.u32(..40));
            world.is_down = random.u8(..10) == 0;
            let may_keep_outage = world.is_down || repeat_writes;
            let end = attempt(&mut world, &mut random, &script, repeat_writes, fuel);
            assert!(
                path_changed || end != End::Changed,
                "seed {seed}: a false alarm"
            );
            assert!(
                may_keep_outage || end != End::Degraded,
                "seed {seed}: an outage was replayed"
            );
            path_changed |= world.is_down;
            ends.insert(std::mem::discriminant(&end));
            reconfigure(&mut world, &mut random);
            if let End::Value(_) = end {
                let live_calls = world.live_calls;
                let again = attempt(&mut world, &mut random, &script, false, u32::MAX);
                assert_eq!(
                    (again, world.live_calls),
                    (end, live_calls),
                    "seed {seed}: {script:?}"
                );
            }
            if random.u8(..3) == 0 {
                edit(&mut script, &mut random);
                path_changed = true;
            }
        }
    }
    assert_eq!(ends.len(), 6, "some way to end was never reached");
}
