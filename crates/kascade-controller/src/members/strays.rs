//! Looks for marked copies that no resource claims. They are reported, and never deleted.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use kascade_api::Stray;
use kascade_member::{Marked, MemberQueue};
use kascade_plan::{
    Problem,
    membership::{self, Contact, StrayScan},
};
use tokio::{
    sync::{Semaphore, watch},
    time::sleep,
};

use crate::Shared;

/// Lets the work that a start or a return brings go first, and spaces the scans that are asked for.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// While there are strays, or after a scan that failed.
const RESCAN_INTERVAL: Duration = Duration::from_secs(30);

/// A scan is about a hundred requests, and every member's is due at the same time.
static TURNS: Semaphore = Semaphore::const_new(8);

/// `rewound` signals that this member may have been restored, which is no reason to scan any other.
pub(super) async fn keep_scanning(
    shared: Arc<Shared>,
    queue: Arc<MemberQueue>,
    mut rewound: watch::Receiver<()>,
    found: watch::Sender<Option<StrayScan>>,
) {
    if shared.settings.members.stray_scan_interval.get().is_zero() {
        return;
    }
    // Until the host has been read, every copy would seem to be a stray.
    shared.owners.opened().await;
    let (mut contact, mut suspected) = (queue.contact(), shared.strays_suspected.subscribe());
    loop {
        _ = contact.wait_for(|contact| matches!(contact, Contact::Answered { .. })).await;
        sleep(SETTLING_TIME).await;
        let turn = TURNS.acquire().await;
        let Contact::Answered { cluster_id, .. } = contact.borrow_and_update().clone() else { continue };
        suspected.mark_unchanged();
        rewound.mark_unchanged();
        let mut interval = shared.settings.members.stray_scan_interval.get();
        let failed = |problem| StrayScan { strays: Vec::new(), gap: Some(problem) };
        let scan = scan_twice(&shared, &queue, &cluster_id).await.unwrap_or_else(failed);
        if scan != StrayScan::default() {
            interval = interval.min(RESCAN_INTERVAL);
        }
        drop(turn);
        if found.send_replace(Some(scan.clone())) != Some(scan) {
            shared.members_changed.notify_one();
        }
        tokio::select! {
            () = sleep(interval) => {}
            Ok(()) = suspected.changed() => {}
            Ok(()) = rewound.changed() => {}
        }
    }
}

/// A copy that was listed just before its removal ended looks like a stray once, but not twice. Likewise, a kind that is
/// deleted during a scan fails only that one.
async fn scan_twice(shared: &Shared, queue: &MemberQueue, cluster_id: &str) -> Result<StrayScan, Problem> {
    let scan = async || {
        let claimants = |owner: &_| (shared.cache.resource(owner), shared.cache.pending_removals_of(owner));
        let Marked { mut objects, gap } = queue.marked(cluster_id).await?;
        objects.retain(|(_, object)| !object.owner.as_ref().is_some_and(|owner| shared.cache.has_newer_record(owner)));
        let strays = objects.iter().filter_map(|(key, object)| membership::stray(key, object, cluster_id, claimants));
        Ok::<_, Problem>((strays.collect::<BTreeSet<Stray>>(), gap))
    };
    let (first, first_gap) = scan().await?;
    if first.is_empty() && first_gap.is_none() {
        return Ok(StrayScan::default());
    }
    let (second, second_gap) = scan().await?;
    // What only the second scan saw may be what the first one could not list.
    let gap = second_gap.or(first_gap.filter(|_| !second.is_subset(&first)));
    Ok(StrayScan { strays: first.intersection(&second).cloned().collect(), gap })
}
