//! How often an owner decides, and how often it writes its progress.

use std::time::Duration;

/// How long progress is gathered before it is written. A removal that takes less costs no write for it.
pub(super) const PROGRESS_DELAY: Duration = Duration::from_secs(1);
/// The same for a live resource under a high load, when its requests only wait in a queue.
pub(super) const BULK_PROGRESS_DELAY: Duration = Duration::from_secs(8);
/// Once a live resource has nothing under way its progress is written at once, but no more often than this.
pub(super) const PROGRESS_SPACING: Duration = Duration::from_millis(250);
/// How long a slot for reporting stays empty after each use under a high load.
pub(super) const BULK_SPACING: Duration = Duration::from_millis(500);
/// A removal that is not waiting for its turn, and has shown nothing for this long, is stuck: it queues no longer.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Resources on this many clusters take turns to be placed and to write their progress. A hundred that all began
/// together on 500 clusters would take twice the memory and overload the host, and none would be ready until the end.
pub(super) const MANY_CLUSTERS: usize = 20;
/// Deciding for more than this takes milliseconds.
pub(super) const MANY_COPIES: usize = 2000;
/// So does looking for drift in manifests that take more memory than this.
pub(super) const MANY_BYTES: usize = 4 << 20;

/// The least time between two decisions that events prompt. Each goes through every copy, so one for each answer would
/// cost a large resource the square of its size.
pub(super) fn decision_spacing(copies: usize) -> Duration {
    const PER_COPY: Duration = Duration::from_micros(100);
    // Any longer, and the reads that a DELETE rests on could grow old between two decisions.
    const LONGEST: Duration = Duration::from_secs(2);
    // These queue behind the members' rate limits anyway, which also makes the work last longer for each of them.
    let queued = copies.saturating_sub(1000);
    let weight = if copies < 20 { 0 } else { copies + 2 * queued };
    (PER_COPY * weight.try_into().unwrap_or(u32::MAX)).min(LONGEST)
}

/// How long the answers of a resource's clusters are awaited together under a high load, when they come far apart.
pub(super) fn answers_delay(clusters: usize) -> Duration {
    Duration::from_millis(if clusters < 40 { 0 } else { clusters.min(1000) as u64 })
}

/// A status lists every manifest and cluster, so writing it at a fixed rate would also cost the square of the size.
pub(super) fn progress_delay(copies: usize, clusters: usize) -> Duration {
    Duration::from_millis(copies.max(20 * clusters).min(20_000) as u64).max(PROGRESS_DELAY)
}

/// How long a new leader attends only to resources that have work. They need the members' first lists, which grow with
/// the number of `resources`.
pub(super) fn head_start(resources: usize) -> Duration {
    Duration::from_micros(200) * resources.min(10_000) as u32
}
