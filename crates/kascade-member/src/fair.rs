//! Limits that namespaces share in turn, so that one with thousands of callers delays another by only one of them.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A queue for each namespace. If only the front of each may wait for something else, they get that in turn.
#[derive(Debug)]
pub(crate) struct Queues {
    by_namespace: Mutex<HashMap<String, Queue>>,
    /// How many of one namespace can be at the front together.
    width: usize,
    budget: Option<&'static Budget>,
}

/// Places at the front that several [`Queues`] divide evenly among their queues. No queue can use up another's part.
#[derive(Debug)]
pub(crate) struct Budget {
    places: usize,
    queues: AtomicUsize,
}

impl Budget {
    pub const fn new(places: usize) -> Self {
        Self { places, queues: AtomicUsize::new(0) }
    }
}

impl Default for Queues {
    fn default() -> Self {
        Self { by_namespace: Mutex::default(), width: 1, budget: None }
    }
}

#[derive(Debug)]
struct Queue {
    front: Arc<Semaphore>,
    length: usize,
}

/// Dropping it lets the next of its namespace to the front.
pub(crate) struct Place<'a> {
    queues: &'a Queues,
    namespace: &'a str,
    front: Option<OwnedSemaphorePermit>,
}

impl Queues {
    /// The front of each queue is as wide as its part of the `budget`, and at most `width`.
    pub fn sharing(budget: &'static Budget, width: usize) -> Self {
        Self { by_namespace: Mutex::default(), width, budget: Some(budget) }
    }

    pub async fn reach_front<'a>(&'a self, namespace: &'a str) -> Place<'a> {
        let front = {
            let mut queues = self.by_namespace.lock();
            let queue = queues.entry(namespace.into()).or_insert_with(|| {
                self.budget.inspect(|budget| _ = budget.queues.fetch_add(1, Relaxed));
                Queue { front: Arc::new(Semaphore::new(self.width)), length: 0 }
            });
            queue.length += 1;
            queue.front.clone()
        };
        let mut place = Place { queues: self, namespace, front: None };
        place.front = front.acquire_many_owned(self.permits_for_each()).await.ok();
        place
    }

    /// A front is narrowed by having each caller take more of it.
    fn permits_for_each(&self) -> u32 {
        let permits =
            self.budget.map_or(1, |budget| (self.width * budget.queues.load(Relaxed)).div_ceil(budget.places));
        permits.min(self.width).try_into().unwrap_or(1)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = self.queues.by_namespace.lock();
        if let Some(queue) = queues.get_mut(self.namespace) {
            queue.length -= 1;
            if queue.length == 0 {
                queues.remove(self.namespace);
                self.queues.budget.inspect(|budget| _ = budget.queues.fetch_sub(1, Relaxed));
            }
        }
    }
}

/// A semaphore that serves the namespaces in turn, and each one's callers in order.
#[derive(Debug)]
pub struct FairLimit {
    queues: Queues,
    permits: Arc<Semaphore>,
    size: usize,
}

/// Given back when it is dropped.
#[derive(Debug)]
pub struct Share {
    _permits: Option<OwnedSemaphorePermit>,
}

impl FairLimit {
    pub fn new(size: usize) -> Self {
        Self { queues: Queues::default(), permits: Arc::new(Semaphore::new(size)), size }
    }

    pub async fn acquire(&self, namespace: &str) -> Share {
        self.acquire_many(namespace, 1).await
    }

    /// To ask for more than there is takes all of it.
    pub async fn acquire_many(&self, namespace: &str, count: usize) -> Share {
        let _front = self.queues.reach_front(namespace).await;
        let count = count.min(self.size).try_into().unwrap_or(u32::MAX);
        Share { _permits: self.permits.clone().acquire_many_owned(count).await.ok() }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    #[test]
    fn a_budget_is_divided_among_the_queues_that_are_in_use() {
        static BUDGET: Budget = Budget::new(8);
        let members = [(); 10].map(|()| Queues::sharing(&BUDGET, 4));
        let width_beside = |others: usize| {
            let _busy = Vec::from_iter(members[1..=others].iter().map(|it| it.reach_front("shop").now_or_never()));
            Vec::from_iter(std::iter::from_fn(|| members[0].reach_front("shop").now_or_never())).len()
        };
        assert_eq!([0, 1, 3, 9, 0].map(width_beside), [4, 4, 2, 1, 4]);
    }

    #[tokio::test]
    async fn namespaces_take_turns_and_leave_nothing_behind() {
        let (limit, served) = (FairLimit::new(1), Mutex::new(String::new()));
        join_all(["a", "a", "a", "a", "a", "b", "b", "c"].map(async |namespace| {
            let _share = limit.acquire(namespace).await;
            served.lock().push_str(namespace);
            tokio::task::yield_now().await;
        }))
        .await;
        assert_eq!(*served.lock(), "aabcabaa");

        let _all = limit.acquire_many("a", 9).await;
        assert!(limit.acquire("gives-up").now_or_never().is_none());
        assert!(limit.queues.by_namespace.lock().is_empty());
    }
}
