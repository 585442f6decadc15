//! No gate stops a deleted resource's deadline, and its PendingRemovals are judged by the same gates.

use kascade_api::Action;
use kascade_plan::*;
use serde_json::{Value, json};

use super::*;

/// Each gate that can hold a typed delete, with a manifest `x` and what makes the gate hold it.
fn rows() -> [(&'static str, Value, Change); 4] {
    [
        ("Unguarded", config_map("x"), |it| it.installation.guarded_since = None),
        ("HostRestored", config_map("x"), |it| it.touch("x", |copy| copy.revision = 100)),
        ("MassRemoval", claim("x"), |it| it.delete_others(3)),
        ("HasContents", making(manifest("Namespace", "x"), config_map("theirs")), |_| ()),
    ]
}

/// As the next controller finds the host, long after the resource has left it.
fn much_later(fixture: &mut Fixture) {
    assert!(fixture.has_left());
    fixture.host.resource = None;
    (fixture.installation, fixture.recent_deletes) = (Fixture::new(json!({})).installation, RecentDeletes::default());
    fixture.pass(3600);
    fixture.restart();
}

fn status(fixture: &mut Fixture) -> kascade_api::ClusterStatus {
    fixture.pending_removal().status.clone().unwrap()
}

#[test]
fn a_hold_passes_to_the_pending_removal_with_its_id() {
    for (reason, x, cause) in rows() {
        let mut fixture = Fixture::placed(spec([x]));
        cause(&mut fixture);
        fixture.delete();
        assert_eq!(verdict(&mut fixture), reason);
        let hold = fixture.cluster("a").hold.clone();
        assert_eq!(fixture.run_for(300), NOTHING, "{reason}");
        much_later(&mut fixture);
        assert_eq!(fixture.finish(), NOTHING, "{reason}");
        assert_eq!(status(&mut fixture).hold, hold, "{reason}");
        assert_eq!(fixture.pending_removal().spec.hold.as_ref(), hold.as_deref(), "{reason}");

        let mut orphaned = fixture.clone();
        orphaned.pending_removal().spec.action = Action::Orphan;
        assert_eq!(orphaned.finish(), ["a: orphan x"], "{reason}");

        fixture.pending_removal().meta.approvals.extend(hold.map(|hold| hold.id));
        assert_eq!(fixture.finish(), ["a: delete Foreground x"], "{reason}");
        assert!(fixture.host.pending_removals.is_empty(), "{reason}");
    }
}

#[test]
fn a_cluster_that_was_down_throughout_is_judged_when_it_returns() {
    for (reason, x, cause) in rows() {
        let mut fixture = Fixture::placed(spec([x]));
        cause(&mut fixture);
        fixture.member("a").reachability = down();
        fixture.delete();
        fixture.run_for(300);
        much_later(&mut fixture);
        fixture.member("a").reachability = Reachability::Up;
        assert_eq!(fixture.run_for(60), NOTHING, "{reason}");
        assert_eq!(gates_of(&status(&mut fixture)), reason);
    }
}

#[test]
fn a_delete_that_does_not_wait_still_gives_its_data_the_settle_time() {
    let mut fixture = Fixture::placed(with(spec([claim("x")]), json!({"deletion": {"timeout": "0s"}}))).with_settle(10);
    fixture.delete();
    assert_eq!((fixture.run_for(9).len(), fixture.has_left()), (0, true));
    assert_eq!(gates_of(&status(&mut fixture)), "Settling");

    let mut in_a_burst = fixture.clone();
    in_a_burst.delete_others(3);
    assert_eq!(in_a_burst.run_for(60), NOTHING);
    assert_eq!(gates_of(&status(&mut in_a_burst)), "MassRemoval");

    assert_eq!(fixture.run_for(1), ["a: delete Foreground x"]);
}

#[test]
fn an_approval_that_was_recorded_passes_to_the_pending_removal() {
    for (reason, x, cause) in rows() {
        let mut fixture = Fixture::placed(spec([x]));
        cause(&mut fixture);
        fixture.delete();
        fixture.finish();
        fixture.approve("a");
        fixture.until_write();
        fixture.member("a").reachability = down();
        fixture.run_for(300);
        much_later(&mut fixture);
        fixture.member("a").reachability = Reachability::Up;
        assert_eq!(fixture.finish(), ["a: delete Foreground x"], "{reason}");
    }
}
