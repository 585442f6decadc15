//! Named concurrency limits, for which an owner can queue while it goes on with other things.
//!
//! An owner asks for a slot in several queues at once. It is admitted by whichever has a free slot first, and then takes
//! a slot in all of them, even past their limits. So the fastest member sets the pace, and none waits for another.
//! The price: while a slow member is over its limit like that, an owner that needs only it waits for the burst to end.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    ops::Bound,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// An owner with many queues takes several slots in each, so that all such owners together hold about this many queues.
const IN_ALL: usize = 2048;

pub(crate) struct ConcurrencyLimit {
    slots: usize,
    queues: Mutex<HashMap<String, Queue>>,
}

#[derive(Default)]
struct Queue {
    taken: usize,
    /// By namespace. Those take turns.
    waiting: BTreeMap<String, VecDeque<Weak<Ticket>>>,
    last_served: String,
}

impl Queue {
    fn pop(&mut self) -> Option<Weak<Ticket>> {
        let mut later = self.waiting.range::<str, _>((Bound::Excluded(&*self.last_served), Bound::Unbounded));
        self.last_served = later.next().or(self.waiting.first_key_value())?.0.clone();
        let tickets = self.waiting.get_mut(&self.last_served)?;
        let next = tickets.pop_front();
        if tickets.is_empty() {
            self.waiting.remove(&self.last_served);
        }
        next
    }
}

/// Dropping it gives up the place in the queues, or the slots.
pub(crate) struct Ticket {
    pub queues: BTreeSet<String>,
    /// In the order of `queues`.
    slots: OnceLock<Vec<Arc<Slot>>>,
    wake: Arc<Notify>,
}

pub(crate) struct Slot {
    queue: String,
    weight: usize,
    concurrency_limit: Arc<ConcurrencyLimit>,
}

impl ConcurrencyLimit {
    pub fn new(slots: usize) -> Arc<Self> {
        Arc::new(Self { slots, queues: Mutex::default() })
    }

    /// `wake` is notified if it is admitted later.
    pub fn join(self: &Arc<Self>, names: BTreeSet<String>, namespace: &str, wake: &Arc<Notify>) -> Arc<Ticket> {
        let ticket = Arc::new(Ticket { queues: names, slots: OnceLock::new(), wake: wake.clone() });
        let mut queues = self.queues.lock();
        if ticket.queues.iter().any(|name| queues.get(name).is_none_or(|queue| queue.taken < self.slots)) {
            self.admit(&ticket, &mut queues);
        } else {
            let its = queues.iter_mut().filter(|(name, _)| ticket.queues.contains(*name));
            its.for_each(|(_, queue)| {
                queue.waiting.entry(namespace.into()).or_default().push_back(Arc::downgrade(&ticket))
            });
        }
        ticket
    }

    fn admit(self: &Arc<Self>, ticket: &Ticket, queues: &mut HashMap<String, Queue>) {
        let weight = (self.slots * ticket.queues.len()).div_ceil(IN_ALL).min(self.slots);
        let take = |name: &String| {
            queues.entry(name.clone()).or_default().taken += weight;
            Arc::new(Slot { queue: name.clone(), weight, concurrency_limit: self.clone() })
        };
        ticket.slots.get_or_init(|| ticket.queues.iter().map(take).collect());
    }
}

impl Ticket {
    pub fn is_admitted(&self) -> bool {
        self.slots.get().is_some()
    }

    /// It stays taken until the ticket and every such clone are dropped.
    pub fn slot(&self, queue: &str) -> Option<Arc<Slot>> {
        let slots = self.slots.get()?;
        slots.get(slots.binary_search_by(|slot| slot.queue.as_str().cmp(queue)).ok()?).cloned()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Declared first and so dropped last: dropping a ticket frees its slots, which takes the lock.
        let mut admitted = Vec::new();
        let mut queues = self.concurrency_limit.queues.lock();
        queues.entry(self.queue.clone()).and_modify(|queue| queue.taken -= self.weight);
        while let Some(queue) = queues.get_mut(&self.queue).filter(|queue| queue.taken < self.concurrency_limit.slots)
            && let Some(next) = queue.pop()
        {
            if let Some(ticket) = next.upgrade() {
                self.concurrency_limit.admit(&ticket, &mut queues);
                ticket.wake.notify_one();
                admitted.push(ticket);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_full_queue_holds_up_only_those_who_have_no_other_and_lets_them_in_in_order() {
        let (concurrency_limit, wake) = (ConcurrencyLimit::new(1), Arc::new(Notify::new()));
        let join =
            |names: &[&str]| concurrency_limit.join(names.iter().map(|it| it.to_string()).collect(), "shop", &wake);
        let (first, both) = (join(&["slow"]), join(&["slow", "fast"]));
        let [gives_up, second, third] = [(); 3].map(|()| join(&["slow"]));
        assert_eq!([&first, &both, &second].map(|it| it.is_admitted()), [true, true, false]);

        let still_sending = both.slot("slow");
        drop((first, both, gives_up));
        assert!(!second.is_admitted() && join(&["fast"]).is_admitted());

        drop(still_sending);
        assert_eq!([second.is_admitted(), third.is_admitted()], [true, false]);
        assert!(wake.notified().now_or_never().is_some());
    }

    #[test]
    fn fewer_are_admitted_the_more_queues_each_has() {
        let (concurrency_limit, wake) = (ConcurrencyLimit::new(64), Arc::new(Notify::new()));
        let admitted = |queues: usize| {
            let join = |_| concurrency_limit.join((0..queues).map(|it| it.to_string()).collect(), "shop", &wake);
            Vec::from_iter((0..70).map(join)).iter().filter(|ticket| ticket.is_admitted()).count()
        };
        assert_eq!([3, 32, 512, 3000, 3].map(admitted), [64, 64, 4, 1, 64]);
    }

    #[test]
    fn namespaces_take_turns() {
        let (concurrency_limit, wake) = (ConcurrencyLimit::new(1), Arc::new(Notify::new()));
        let join = |namespace| (namespace, concurrency_limit.join(["member".into()].into(), namespace, &wake));
        let (mut tickets, mut served) = (Vec::from(["a", "a", "a", "a", "b", "b", "c"].map(join)), String::new());
        while let Some(admitted) = tickets.iter().position(|(_, ticket)| ticket.is_admitted()) {
            served += tickets.remove(admitted).0;
        }
        assert_eq!(served, "aabcaba");
    }
}
