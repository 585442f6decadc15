//! No implied removal takes data.

use kascade_api::{ObjectKey, Reason};
use kascade_plan::*;
use serde_json::{Value, json};

use super::*;

fn stateful_set() -> Value {
    making(manifest("StatefulSet", "x"), claim("data"))
}

fn dropped(x: Value, meanwhile: Change) -> Fixture {
    let mut fixture = Fixture::placed(spec([x, config_map("other")]));
    meanwhile(&mut fixture);
    fixture.set_manifests([config_map("other")]);
    fixture
}

#[test]
fn data_is_what_holds_some_and_would_go_with_the_copy() {
    let operated = making(manifest("Widget", "x"), making(manifest("StatefulSet", "db"), claim("data")));
    let namespace = annotated(manifest("Namespace", "x"), "delete-contents", "true");
    let crd = annotated(manifest("CustomResourceDefinition", "x"), "delete-contents", "true");
    let nothing: Change = |_| ();
    let rows: [(&str, Value, Change, &str); 20] = [
        ("a bound claim", claim("x"), nothing, "HasData"),
        ("a claim that was never bound", manifest("PersistentVolumeClaim", "x"), nothing, OPEN),
        ("a volume", manifest("PersistentVolume", "x"), nothing, "HasData"),
        ("a snapshot", manifest("VolumeSnapshot", "x"), nothing, "HasData"),
        ("another group's kind", with(claim("x"), json!({"apiVersion": "example.com/v1"})), nothing, OPEN),
        ("annotated", annotated(manifest("Widget", "x"), "data", "true"), nothing, "HasData"),
        ("a claim that is exempt", annotated(claim("x"), "data", "false"), nothing, OPEN),
        ("a StatefulSet's claim", stateful_set(), nothing, "HasData"),
        ("a StatefulSet that is exempt", annotated(stateful_set(), "data", "false"), nothing, OPEN),
        ("a claim that it retains", stateful_set(), |it| it.set_owners("data", &[]), OPEN),
        ("a claim with a second owner", stateful_set(), |it| it.set_owners("data", &["x", "other"]), OPEN),
        ("dependents are left", annotated(stateful_set(), "propagation-policy", "orphan"), nothing, OPEN),
        ("through a chain", operated, nothing, "HasData"),
        ("owned by a ConfigMap", making(config_map("x"), claim("data")), nothing, "HasData"),
        ("a Pod's ephemeral claim", making(manifest("Pod", "x"), claim("x-scratch")), nothing, OPEN),
        ("in a Namespace", making(namespace.clone(), claim("data")), nothing, "HasData"),
        ("in another Namespace", namespace, |it| it.add(claim("data"), &[]), OPEN),
        ("under a CRD", crd, |it| it.add(making(manifest("Widget", "db"), claim("data")), &[]), "HasData"),
        ("a kind from the settings", config_map("x"), |it| it.rules().data_kinds = vec!["ConfigMap".into()], "HasData"),
        ("no kinds in the settings", claim("x"), |it| it.rules().data_kinds.clear(), OPEN),
    ];
    for (row, x, meanwhile, expected) in rows {
        assert_eq!(verdict(&mut dropped(x, meanwhile)), expected, "{row}");
    }
}

#[test]
fn every_implied_cause_is_held_naming_the_data_and_its_size_until_it_is_undone() {
    fn original() -> Value {
        with(spec([replaceable(claim("x"), 0), config_map("other")]), by_label())
    }
    let rows: [(&str, Change); 6] = [
        ("dropped", |it| it.set_manifests([config_map("other")])),
        ("renamed", |it| it.set_manifests([manifest("PersistentVolumeClaim", "y"), config_map("other")])),
        ("replaced", |it| it.set_manifests([replaceable(claim("x"), 1), config_map("other")])),
        ("unplaced", |it| it.edit(on(&["b"]))),
        ("relabelled", |it| it.set_label("a", false)),
        ("evacuated", |it| it.member("a").evacuate = true),
    ];
    for (row, cause) in rows {
        let mut fixture = Fixture::placed(original());
        let uid = fixture.object("x").uid.clone();
        cause(&mut fixture);
        assert_eq!(verdict(&mut fixture), "HasData", "{row}");
        let data = fixture.cluster("a").data.clone().unwrap();
        assert_eq!((data.count, data.objects[0].to_string().as_str()), (1, "PersistentVolumeClaim shop/x (10Gi)"));
        assert!(message(&fixture).contains("shop/x (10Gi)"), "{}", message(&fixture));
        assert_eq!(deletes(fixture.run_for(3600)), 0, "{row}");

        let mut approved = fixture.clone();
        approved.approve("a");
        assert_eq!(verdict(&mut approved), OPEN, "{row}");

        fixture.edit(original());
        fixture.edit(by_label());
        fixture.join("a");
        fixture.run_for(60);
        assert!(fixture.is_applied() && fixture.object("x").uid == uid, "{row}: {:?}", fixture.resource().status);
    }
}

#[test]
fn a_typed_delete_takes_data_and_ends_the_hold_of_an_edit() {
    let mut fixture = dropped(claim("x"), |_| ());
    fixture.finish();
    fixture.delete();
    assert_eq!(verdict(&mut fixture), OPEN);
    assert!(fixture.objects.is_empty());
}

#[test]
fn a_typed_delete_is_held_for_data_that_another_resource_keeps() {
    let kept: Change = |it| it.touch("data", |claim| (claim.owner_uid, claim.keep) = (Some("another".into()), true));
    let unmarked: Change = |it| it.touch("data", |claim| claim.owner_uid = Some("another".into()));
    let no_copy: Change = |it| it.touch("data", |claim| claim.keep = true);
    let rows: [(&str, &str, &[&str], Change, &str); 6] = [
        ("under a StatefulSet", "StatefulSet", &["x"], kept, "HasData"),
        ("under a kind that seldom owns data", "ConfigMap", &["x"], kept, "HasData"),
        ("it has no owner", "StatefulSet", &[], kept, OPEN),
        ("it has a second owner", "StatefulSet", &["x", "bystander"], kept, OPEN),
        ("it has no keep mark", "StatefulSet", &["x"], unmarked, OPEN),
        ("it is no copy", "StatefulSet", &["x"], no_copy, OPEN),
    ];
    for (row, kind, owners, mark, expected) in rows {
        let mut fixture = Fixture::placed(spec([manifest(kind, "x")]));
        fixture.add(config_map("bystander"), &[]);
        fixture.add(claim("data"), owners);
        mark(&mut fixture);
        fixture.host.kinds_kept_by_others.insert(ObjectKey::new("", "PersistentVolumeClaim", "shop", ""));
        fixture.delete();
        assert_eq!(verdict(&mut fixture), expected, "{row}");
        if expected == OPEN {
            continue;
        }
        assert!(message(&fixture).contains("shop/data (10Gi), which another resource keeps"), "{}", message(&fixture));
        assert_eq!(deletes(fixture.run_for(60)), 0, "{row}");

        let mut approved = fixture.clone();
        approved.approve("a");
        assert_eq!(verdict(&mut approved), OPEN, "{row}");

        fixture.set_owners("data", &[]);
        assert_eq!((deletes(fixture.run_for(60)), fixture.has("data")), (1, true), "{row}");
    }
}

#[test]
fn a_copy_of_any_kind_that_another_resource_keeps_counts_as_data() {
    let causes: [Change; 2] = [|it| it.delete(), |it| it.set_manifests([config_map("other")])];
    for (cause, is_kept) in causes.into_iter().flat_map(|cause| [(cause, true), (cause, false)]) {
        let owner = making(manifest("Deployment", "x"), config_map("between"));
        let mut fixture = Fixture::placed(spec([owner, config_map("other")]));
        fixture.add(manifest("Secret", "key"), &["between"]);
        fixture.touch("key", |secret| (secret.owner_uid, secret.keep) = (Some("another".into()), is_kept));
        fixture.host.kinds_kept_by_others.insert(ObjectKey::new("", "Secret", "shop", ""));
        cause(&mut fixture);
        assert_eq!(verdict(&mut fixture), if is_kept { "HasData" } else { OPEN });
        assert_eq!(fixture.has("key"), is_kept);

        if is_kept {
            fixture.host.kinds_kept_by_others.clear();
            assert_eq!(deletes(fixture.run_for(60)), 0, "the other resource has left the host");
            fixture.set_owners("key", &[]);
            fixture.run_for(60);
            assert!(fixture.has("key") && !fixture.has("x"));
        }
    }
}

#[test]
fn status_counts_all_the_data_and_lists_the_first_ten() {
    let mut fixture = Fixture::placed(spec((0..12).map(|i| claim(&format!("x{i}")))));
    fixture.edit(on(&[]));
    assert_eq!(verdict(&mut fixture), "HasData");
    let data = fixture.cluster("a").data.as_ref().unwrap();
    assert_eq!((data.count, data.objects.len()), (12, 10));
}

#[test]
fn a_forbidden_listing_holds_only_kinds_that_usually_own_data() {
    for (kind, expected) in [
        ("PersistentVolumeClaim", "HasData"),
        ("StatefulSet", "HasData"),
        ("Widget", "HasData"),
        ("ConfigMap", OPEN),
        ("Deployment", OPEN),
    ] {
        let mut fixture = dropped(manifest(kind, "x"), |it| it.forbidden_listings.push(Subject::Data));
        assert_eq!(verdict(&mut fixture), expected, "{kind}");
    }
}

#[test]
fn a_listing_that_fails_proves_nothing_and_is_made_again() {
    let mut fixture = dropped(stateful_set(), |_| ());
    fixture.until(|request| *request == Request::List(Subject::Data));
    fixture.answer(Reply::Lost(Problem::new(Reason::NoAnswer, "planted")));
    assert_eq!((deletes(fixture.run_for(5)), fixture.gates("a").as_str()), (0, "HasData"));
}

#[test]
fn data_that_appears_while_a_removal_waits_is_found_before_the_delete() {
    let mut fixture = dropped(manifest("StatefulSet", "x"), |_| ()).with_settle(16);
    assert_eq!(verdict(&mut fixture), "Settling");
    fixture.add(claim("data"), &["x"]);
    assert_eq!((deletes(fixture.run_for(60)), fixture.gates("a").as_str()), (0, "HasData"));
}

#[test]
fn a_listing_from_before_a_copy_was_created_says_nothing_about_it() {
    for x in [claim("x"), stateful_set()] {
        let mut fixture = Fixture::placed(spec([config_map("old"), config_map("other")])).with_settle(10);
        fixture.set_manifests([config_map("other")]);
        fixture.run_for(1);
        fixture.set_manifests([x, config_map("other")]);
        fixture.run_for(1);
        fixture.set_manifests([config_map("other")]);
        assert_eq!((deletes(fixture.run_for(60)), fixture.gates("a").as_str()), (0, "HasData"));
    }
}

#[test]
fn a_create_that_lands_after_the_listing_is_listed_again_before_it_is_pruned() {
    for (x, is_answered_late) in [claim("x"), stateful_set()].into_iter().flat_map(|x| [(x.clone(), false), (x, true)])
    {
        let mut fixture = Fixture::placed(spec(config_maps(2))).with_settle(10);
        fixture.set_manifests(config_maps(2).into_iter().chain([x]));
        fixture.until_write();
        let slow_create = fixture.pending.remove(0);
        fixture.pass(1);
        fixture.set_manifests(config_maps(1));
        fixture.until(|request| *request == Request::List(Subject::Data));
        let listing = fixture.serve(&fixture.pending[0].clone());
        if !is_answered_late {
            fixture.answer(listing.clone());
        }
        fixture.pass(1);
        fixture.pending.insert(0, slow_create);
        fixture.oblige();
        if is_answered_late {
            fixture.answer(listing);
        }
        assert_eq!((deletes(fixture.run_for(60)), fixture.gates("a").as_str()), (0, "HasData"));
    }
}

#[test]
fn a_release_that_renames_a_config_map_costs_one_listing_of_data_and_one_of_pods_and_no_approval() {
    let mut fixture = Fixture::placed(spec([claim("data"), config_map("old")])).with_settle(10);
    fixture.set_manifests([claim("data"), config_map("new")]);
    assert_eq!(fixture.run_for(10), ["a: create new", "a: delete Foreground old"]);
    assert_eq!(fixture.listings, 2);
}

#[test]
fn the_hold_ends_by_itself_when_the_data_no_longer_goes_with_the_copy() {
    let mut fixture = dropped(stateful_set(), |_| ());
    assert_eq!(verdict(&mut fixture), "HasData");
    fixture.set_owners("data", &[]);
    assert_eq!(fixture.run_for(60), ["a: delete Foreground x"]);
    assert!(fixture.has("data"));
}

#[test]
fn a_plain_typed_delete_makes_no_listing_and_writes_no_status() {
    let kinds = ["Deployment", "Service", "ConfigMap", "Secret", "Job"];
    let mut fixture = Fixture::placed(with(spec(kinds.map(|kind| manifest(kind, kind))), by_label())).with_settle(10);
    (fixture.listings, fixture.status_writes, fixture.puts_off_reports) = (0, 0, true);
    fixture.delete();
    assert_eq!((deletes(fixture.finish()), fixture.has_left()), (10, true));
    assert_eq!((fixture.listings, fixture.status_writes), (0, 0));
}

#[test]
fn a_data_mark_lasts_until_a_manifest_says_false() {
    fn bucket(data: &str) -> [Value; 2] {
        let bucket = config_map("x");
        [if data.is_empty() { bucket } else { annotated(bucket, "data", data) }, config_map("other")]
    }
    let rows: [(&str, &str, Change, &str); 3] = [
        ("an older file lacks it", "true", |it| it.set_manifests(bucket("")), "HasData"),
        ("it is revoked", "true", |it| it.set_manifests(bucket("false")), OPEN),
        (
            "it is added while suspended",
            "",
            |it| it.edit(json!({"suspend": true, "manifests": bucket("true")})),
            "HasData",
        ),
    ];
    for (row, at_first, edit, expected) in rows {
        let mut fixture = Fixture::placed(spec(bucket(at_first)));
        edit(&mut fixture);
        fixture.finish();
        fixture.edit(json!({"suspend": false, "manifests": [config_map("other")]}));
        assert_eq!(verdict(&mut fixture), expected, "{row}");
    }
}
