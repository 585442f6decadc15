//! Too many removals within `deletion.brake_window` need a person.

use std::sync::Arc;

use kascade_plan::Reachability;
use serde_json::{Value, json};

use super::*;

#[test]
fn an_edit_is_held_only_if_it_drops_more_than_the_brake_and_over_half() {
    for (before, after, deleted) in [(5, 1, 0), (4, 1, 3), (8, 4, 4), (9, 4, 0)] {
        let mut fixture = Fixture::placed(spec(config_maps(before)));
        fixture.edit(json!({"manifests": config_maps(after)}));
        assert_eq!(deletes(fixture.finish()), deleted, "{before} to {after}");
    }
}

#[test]
fn a_mass_removal_survives_restarts_and_edits_and_ends_by_approval_undoing_orphaning_or_deletion() {
    let endings: [(Change, usize); 4] = [
        (|fixture| fixture.approve("a"), 4),
        (|fixture| fixture.edit(json!({"manifests": config_maps(5)})), 0),
        (|fixture| fixture.edit(json!({"deletion": {"policy": "Orphan"}})), 0),
        (Fixture::delete, 5),
    ];
    for (end, deleted) in endings {
        let mut fixture = Fixture::placed(spec(config_maps(5)));
        fixture.edit(json!({"manifests": config_maps(1)}));
        fixture.finish();
        let hold = fixture.cluster("a").hold.clone();
        fixture.restart();
        fixture.edit(json!({"deletion": {"timeout": "1m"}}));
        assert_eq!(
            (fixture.finish().len(), fixture.shows("a").as_str(), &fixture.cluster("a").hold),
            (0, "Held/MassRemoval", &hold)
        );
        end(&mut fixture);
        assert_eq!(deletes(fixture.finish()), deleted);
        assert!(fixture.has_left() || fixture.shows("a") == "Applied/Applied");
    }
}

#[test]
fn a_cluster_that_is_held_for_dropped_manifests_leaves_unheld_only_if_the_drop_is_undone() {
    for (manifests, deleted) in [(5, 5), (1, 0)] {
        let mut fixture = Fixture::placed(spec(config_maps(5)));
        fixture.edit(json!({"manifests": config_maps(1)}));
        fixture.finish();
        fixture.edit(json!({"manifests": config_maps(manifests), "placement": {"clusters": []}}));
        assert_eq!(deletes(fixture.finish()), deleted, "{manifests} manifests");
    }
}

#[test]
fn manifests_dropped_while_a_cluster_was_on_its_way_out_are_held_when_it_returns() {
    for away in [json!(["typo"]), json!([])] {
        let mut fixture = Fixture::placed(spec(config_maps(5)));
        fixture.member("a").reachability = down();
        fixture.edit(json!({"manifests": config_maps(1), "placement": {"clusters": away}}));
        fixture.finish();
        fixture.edit(json!({"placement": {"clusters": ["a"]}}));
        fixture.member("a").reachability = Reachability::Up;
        assert_eq!((deletes(fixture.finish()), fixture.shows("a").as_str()), (0, "Held/MassRemoval"), "{away}");
        fixture.approve("a");
        assert_eq!(deletes(fixture.finish()), 4);
    }
}

#[test]
fn manifests_dropped_while_a_cluster_was_not_joined_are_held_when_it_is_again() {
    let mut fixture = Fixture::placed(spec(config_maps(5)));
    fixture.fleet.members.remove("a");
    fixture.edit(json!({"manifests": config_maps(1)}));
    fixture.finish();
    fixture.join("a");
    assert_eq!((deletes(fixture.finish()), fixture.shows("a").as_str()), (0, "Held/MassRemoval"));
}

#[test]
fn an_edit_that_drops_most_clusters_is_held_and_approving_one_lifts_no_other() {
    let names = ["a", "b", "c", "d", "e"];
    let mut fixture = Fixture::new(with(spec([config_map("x")]), json!({"placement": {"clusters": names}})));
    names.into_iter().for_each(|name| fixture.join(name));
    fixture.finish();
    fixture.edit(json!({"placement": {"clusters": ["a"]}}));
    assert_eq!(fixture.finish(), NOTHING);
    fixture.approve("c");
    assert_eq!(fixture.finish(), ["c: delete Foreground x"]);
    assert_eq!(fixture.shows("b"), "Held/MassRemoval");
}

#[test]
fn edits_are_counted_against_what_the_resource_had_when_the_window_began() {
    // Ten manifests are cut by two at a time, so the third cut makes it more than half.
    for (pause, brake, expected) in [(10, 3, "MassRemoval"), (601, 3, OPEN), (10, 0, OPEN)] {
        let mut fixture = Fixture::placed(spec(config_maps(10)));
        fixture.rules().brake = brake;
        for count in [8, 6] {
            fixture.set_manifests(config_maps(count));
            assert_eq!(verdict(&mut fixture), OPEN);
            fixture.pass(pause);
            fixture.restart();
        }
        fixture.set_manifests(config_maps(4));
        assert_eq!(verdict(&mut fixture), expected, "{pause}s apart, brake {brake}");
    }
}

#[test]
fn edits_that_drop_one_cluster_at_a_time_are_counted_together() {
    let names = ["e", "a", "b", "c", "d"];
    for (pause, expected) in [(10, "MassRemoval"), (601, OPEN)] {
        let mut fixture = Fixture::placed_among(&names, with(spec([config_map("x")]), on(&names)));
        for count in [4, 3, 2] {
            fixture.edit(on(&names[..count]));
            assert_eq!(deletes(fixture.finish()), 1);
            fixture.pass(pause);
        }
        fixture.edit(on(&["e"]));
        assert_eq!(verdict(&mut fixture), expected, "{pause}s apart");
    }
}

#[test]
fn releases_that_keep_renaming_one_manifest_are_not_a_mass_removal() {
    let mut fixture = Fixture::placed(spec([manifest("Deployment", "web"), config_map("settings-0")]));
    for release in 1..10 {
        fixture.set_manifests([manifest("Deployment", "web"), config_map(&format!("settings-{release}"))]);
        assert_eq!(verdict(&mut fixture), OPEN, "release {release}");
        fixture.pass(10);
    }
}

#[test]
fn replacements_count_as_removals() {
    let manifests = |changed| (0..5).map(move |i| replaceable(config_map(&format!("x{i}")), (i < changed).into()));
    for (changed, replaced, expected) in [(3, 3, OPEN), (4, 0, "MassRemoval")] {
        let mut fixture = Fixture::placed(spec(manifests(0))).with_settle(10);
        fixture.set_manifests(manifests(changed));
        assert_eq!((deletes(fixture.run_for(60)), fixture.gates("a").as_str()), (replaced, expected));
    }
}

#[test]
fn waiting_does_not_lift_the_brake() {
    let mut fixture = Fixture::placed(spec(config_maps(5)));
    fixture.set_manifests(config_maps(1));
    assert_eq!(fixture.run_for(3600), NOTHING);
    fixture.restart();
    assert_eq!(verdict(&mut fixture), "MassRemoval");
}

/// One of `resources` that are alike, on `a`, `b` and `c` by label.
fn one_of(resources: usize, patch: Value) -> Fixture {
    let mut fixture = Fixture::placed_among(&["c"], with(spec([replaceable(config_map("x"), 0)]), by_label()));
    fixture.edit(patch);
    fixture.finish();
    for i in 1..resources {
        let mut other = fixture.resource().clone();
        other.meta.uid = format!("other-{i}");
        fixture.others.push(Arc::new(other));
    }
    fixture
}

#[test]
fn labels_are_held_when_they_take_more_pairs_of_resource_and_cluster_than_the_brake() {
    for (resources, clusters, brake, expected) in [
        (4, &["a"][..], 3, "MassRemoval"),
        (3, &["a"], 3, OPEN),
        (2, &["a", "b"], 3, "MassRemoval"),
        (1, &["a", "b"], 3, OPEN),
        (4, &["a"], 0, OPEN),
    ] {
        let mut fixture = one_of(resources, json!({}));
        fixture.rules().brake = brake;
        clusters.iter().for_each(|name| fixture.set_label(name, false));
        assert_eq!(verdict(&mut fixture), expected, "{resources} resources on {clusters:?}, brake {brake}");
    }
}

#[test]
fn labels_that_are_changed_one_cluster_at_a_time_are_counted_together() {
    for (pause, expected) in [(10, "MassRemoval"), (601, OPEN)] {
        let mut fixture = one_of(1, json!({}));
        fixture.rules().brake = 1;
        fixture.set_label("b", false);
        assert_eq!(deletes(fixture.finish()), 1);
        fixture.pass(pause);
        fixture.restart();
        fixture.set_label("a", false);
        assert_eq!(verdict(&mut fixture), expected, "{pause}s apart");
    }
}

#[test]
fn removals_by_label_that_were_approved_still_count() {
    let mut fixture = Fixture::placed_among(&["c", "d"], with(spec([config_map("x")]), by_label()));
    fixture.rules().brake = 1;
    ["b", "c"].into_iter().for_each(|name| fixture.set_label(name, false));
    fixture.finish();
    ["b", "c"].into_iter().for_each(|name| fixture.approve(name));
    assert_eq!(deletes(fixture.finish()), 2);
    fixture.set_label("a", false);
    assert_eq!(verdict(&mut fixture), "MassRemoval");
}

#[test]
fn a_hold_for_labels_outlasts_the_other_resources_and_ends_when_the_label_is_put_back() {
    let mut fixture = one_of(4, json!({}));
    fixture.set_label("a", false);
    fixture.finish();
    fixture.others.clear();
    fixture.pass(3600);
    fixture.restart();
    assert_eq!(verdict(&mut fixture), "MassRemoval");
    fixture.set_label("a", true);
    assert_called_off(&mut fixture);
}

#[test]
fn a_resource_that_was_suspended_during_a_change_of_labels_is_held_when_it_is_resumed() {
    let mut fixture = one_of(4, json!({"suspend": true}));
    fixture.set_label("a", false);
    assert_eq!(fixture.run_for(3600), NOTHING);
    fixture.others.clear();
    fixture.edit(json!({"suspend": false}));
    assert_eq!(verdict(&mut fixture), "MassRemoval");
}

#[test]
fn a_hold_for_replacements_that_no_edit_caused_names_a_restore_as_well_as_labels() {
    let selector = json!({"matchExpressions": [{"key": "name", "operator": "Exists"}]});
    let patch = json!([{"op": "replace", "path": "/spec/immutable", "value": 1}]);
    let overrides = json!({"overrides": [{"clusterSelector": selector, "target": {}, "patch": patch}]});
    let mut fixture = one_of(4, with(on(&["a"]), overrides)).with_settle(10);
    fixture.set_label("a", false);
    fixture.run_for(1);
    let alike = Arc::new(fixture.resource().clone());
    fixture.others.fill(alike);
    assert_eq!(verdict(&mut fixture), "MassRemoval Settling");
    let hold = &fixture.cluster("a").verdicts.iter().find(|it| it.holds).unwrap().message;
    assert!(hold.contains("or a restore of the host"), "{hold}");
}

#[test]
fn evacuating_is_not_braked() {
    let mut fixture = one_of(10, json!({}));
    fixture.member("a").evacuate = true;
    assert_eq!(verdict(&mut fixture), OPEN);
}

#[test]
fn among_many_deletes_those_that_take_data_are_held() {
    for (x, before, pause, within_settle_time, is_held) in [
        (claim("x"), 3, 0, 0, true),
        (claim("x"), 0, 0, 3, true),
        (claim("x"), 2, 0, 0, false),
        (claim("x"), 3, 601, 0, false),
        (claim("x"), 10, 601, 0, false),
        (config_map("x"), 10, 0, 0, false),
    ] {
        let row = format!("{} {before} {pause} {within_settle_time}", x["kind"]);
        let mut fixture = Fixture::placed(spec([x])).with_settle(10);
        fixture.delete_others(before);
        fixture.pass(pause);
        fixture.delete();
        fixture.run_for(5);
        fixture.delete_others(within_settle_time);
        fixture.restart();
        fixture.run_for(60);
        assert_eq!((fixture.has("x"), fixture.gates("a") == "MassRemoval"), (is_held, is_held), "{row}");
    }
}
