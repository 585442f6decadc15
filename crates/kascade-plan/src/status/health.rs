//! A cluster's health, from that of its copies, and what the record remembers of it.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;
use kascade_api::{Awaited, ClusterStatus, Health, Record, UnhealthyCopy, version_of};

use crate::{
    Assessment, Reachability,
    removal::fate::{Fate, Goal, Target},
    requests::{CopyPlan, CopyState},
    text::one_line,
    time::to_the_millisecond,
};

const MOST_COPIES: usize = 5;
const CAUSE_BYTES: usize = 300;

/// For a cluster on which nothing can be learned, or that is being left.
pub(crate) fn show_none(status: &mut ClusterStatus) {
    let is_leaving = status.record.leaving().is_some();
    status.health = if is_leaving { String::new() } else { Health::Unknown.to_string() };
    (status.unhealthy, status.record.awaited) = Default::default();
}

/// Returns when the health changes by itself.
pub(crate) fn show(
    status: &mut ClusterStatus,
    copies: &[CopyPlan],
    target: &Target,
    now: Timestamp,
) -> Option<Timestamp> {
    let (Goal::Place { generation, .. }, false) =
        (target.goal, matches!(target.member.reachability, Reachability::Down(_)))
    else {
        show_none(status);
        return None;
    };
    let wanted: Vec<_> = copies.iter().filter(|copy| copy.is_placing()).map(|copy| (copy, copy.health())).collect();
    let is_unread =
        |(copy, health): &(&CopyPlan, Option<_>)| health.is_none() && copy.step.state == CopyState::Checking;
    // A restart must not rewrite every status just to say that it is reading.
    if wanted.iter().any(is_unread) && status.applied_generation == Some(generation) && !status.health.is_empty() {
        return None;
    }
    let overdue_at = remember(&mut status.record, &wanted, generation, now);

    let mut unhealthy: Vec<_> =
        wanted.into_iter().filter_map(|(copy, health)| Some((copy, not_healthy(copy, health)?))).collect();
    unhealthy.sort_by_key(|(_, it)| Reverse(it.health));
    status.health = unhealthy.first().map_or(Health::Healthy, |(_, it)| it.health).to_string();
    let explained = unhealthy.iter().filter(|(_, it)| !it.cause.is_empty()).take(MOST_COPIES);
    status.unhealthy = Vec::from_iter(explained.map(|(copy, it)| UnhealthyCopy {
        object: copy.key().clone(),
        health: it.health.to_string(),
        cause: one_line(&it.cause, CAUSE_BYTES),
    }));
    overdue_at.filter(|end| *end > now)
}

/// A copy that only has yet to be applied has no cause: the cluster's state tells of that.
fn not_healthy(copy: &CopyPlan, health: Option<Assessment>) -> Option<Assessment> {
    use kascade_api::State::{Failed, Unreachable};
    let (health, cause) = match (health, &copy.step.state) {
        (Some(assessment), _) => return Some(assessment).filter(|it| it.health != Health::Healthy),
        (None, CopyState::Waiting(Unreachable, _)) => (Health::Unknown, "it cannot be read or written"),
        (None, CopyState::Waiting(state, _)) if state.needs_a_person() && *state != Failed => {
            (Health::Failed, "it cannot be applied")
        }
        (None, _) => (Health::Progressing, ""),
    };
    Some(Assessment { health, cause: cause.into() })
}

/// Returns when the wave that is awaited is overdue.
fn remember(
    record: &mut Record,
    wanted: &[(&CopyPlan, Option<Assessment>)],
    generation: i64,
    now: Timestamp,
) -> Option<Timestamp> {
    let versions = || {
        wanted.iter().filter_map(|(copy, health)| match &copy.fate {
            Fate::Apply(manifest) => Some((version_of(&manifest.hash), copy, health)),
            _ => None,
        })
    };
    if !record.healthy.is_empty() {
        let of_jobs = record.jobs.values().map(|hash| version_of(hash));
        let in_use: BTreeSet<_> = versions().map(|(version, ..)| version).chain(of_jobs).collect();
        record.healthy.retain(|version| in_use.contains(&**version));
    }
    let is_judged = |copy: &CopyPlan| copy.current().is_some_and(|object| object.health.is_some());
    let healthy = versions()
        .filter(|(_, copy, health)| is_judged(copy) && health.as_ref().is_some_and(|it| it.health == Health::Healthy));
    record.healthy.extend(healthy.map(|(version, ..)| version.into()));

    if wanted.iter().all(|(copy, _)| copy.has_been_healthy()) {
        record.healthy_generation = Some(generation);
    } else if wanted.iter().any(|(copy, health)| health.is_some() && !copy.has_been_healthy()) {
        // The cluster's labels can select other overrides within a generation.
        record.healthy_generation = None;
    }

    let not_healthy =
        wanted.iter().filter(|(_, health)| health.as_ref().is_some_and(|it| it.health != Health::Healthy));
    let (first, _) = not_healthy.min_by_key(|(copy, _)| copy.facts.entry.wave).or_else(|| {
        record.awaited = None;
        None
    })?;
    let wave = first.facts.entry.wave;
    record.awaited =
        record.awaited.filter(|it| it.wave == wave).or(Some(Awaited { wave, since: to_the_millisecond(now) }));
    record.awaited.map(|it| crate::time::after(it.since, first.facts.target.health_timeout.get()))
}
