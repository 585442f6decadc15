//! Rule 3: a copy that one resource gives up while another wants it.

use kascade_api::{Action, Owner, Reason};
use kascade_plan::*;
use serde_json::{Value, json};

use crate::scene::*;

#[test]
fn a_copy_is_left_for_a_peer_that_wants_it_there() {
    for (owner, cluster, expected) in [
        (Owner::new("", "heir"), "a", &NOTHING[..]),
        (Owner::new("", "heir"), "b", &["a: delete Foreground x"]),
        (Owner::new("shop", "heir"), "a", &["a: delete Foreground x"]),
    ] {
        let (mut scene, mut other) = (one_config_map(), one_config_map());
        other.create(owner, "uid-2", with(spec([config_map("x")]), json!({"placement": {"clusters": [cluster]}})));
        scene.host.rivals.extend(other.host.resource);
        scene.delete();
        assert_eq!(scene.finish(), expected);
    }
}

#[test]
fn a_peer_whose_spec_has_become_unreadable_still_wants_what_it_did() {
    let (mut scene, mut heir) = (one_config_map(), Scene::new(json!({})));
    heir.create(Owner::new("", "heir"), "uid-2", spec([config_map("x")]));
    heir.finish();
    heir.edit(json!({"manifests": null, "manifestsGzip": "AAAA"}));
    scene.host.rivals.extend(heir.host.resource);
    scene.delete();
    assert_eq!((scene.finish().len(), scene.shows("a").as_str()), (0, "Deleting/HandingOver"));
}

#[test]
fn a_peer_wants_a_cluster_scoped_object_although_it_gave_it_a_default_namespace() {
    let mut scene = Scene::placed(with(spec([manifest("Gadget", "x")]), json!({"defaultNamespace": null})));
    let mut heir = Scene::new(json!({}));
    heir.create(Owner::new("", "heir"), "uid-2", spec([manifest("Gadget", "x")]));
    scene.host.rivals.extend(heir.host.resource);
    scene.delete();
    assert_eq!((scene.finish().len(), scene.shows("a").as_str()), (0, "Deleting/HandingOver"));
}

#[test]
fn an_heir_takes_a_copy_only_once_its_owner_gives_it_up() {
    let mut giver = one_config_map();
    let mut heir = Scene::new(json!({}));
    heir.create(Owner::new("", "heir"), "uid-2", spec([config_map("x")]));
    heir.objects = giver.objects.clone();
    heir.host.rivals = Vec::from_iter(giver.host.resource.clone());
    assert_eq!((heir.finish().len(), heir.shows("a").as_str()), (0, "Conflict/AlreadyExists"));
    giver.delete();
    heir.host.rivals = Vec::from_iter(giver.host.resource);
    assert_eq!(heir.finish(), ["a: claim x"]);
}

#[test]
fn a_recreated_resource_takes_what_its_predecessor_still_owes() {
    let mut scene =
        Scene::placed(with(spec([config_map("x"), config_map("y")]), json!({"deletion": {"timeout": "0s"}})));
    scene.member("a").link = down();
    scene.delete();
    scene.finish();
    scene.create(Owner::new("", "app"), "uid-2", spec([config_map("x")]));
    scene.member("a").link = Link::Up;
    assert_eq!(scene.finish(), ["a: claim x", "a: delete Foreground y"]);
    assert!(scene.host.debts.is_empty());
}

type Twist = fn(&mut Scene);

/// A spec with another size for `x`.
fn resized_x(replace: &str) -> Value {
    spec([with(annotated(config_map("x"), "replace", replace), json!({"spec": {"size": 2}}))])
}

/// Has the member refuse the claim of `x` as a change of an immutable field, and returns the writes that follow.
fn after_refusal(heir: &mut Scene) -> Vec<String> {
    heir.until_write();
    heir.answer(Reply::Refused(Trouble::new(Reason::ImmutableField, "planted")));
    let mut log = about_x(heir.finish());
    assert_eq!(log.remove(0), "a: claim x");
    log
}

const REPLACED: [&str; 3] = ["a: inherit x", "a: delete Foreground x", "a: create x"];

#[test]
fn an_heir_replaces_a_copy_only_if_the_giver_would_have_deleted_it() {
    const WAITS: &str = "Conflict/AlreadyExists";
    const REFUSED: &str = "Invalid/ImmutableField";
    const DONE: &str = "Applied/Applied";
    let nothing: Twist = |_| ();
    let drop_both: Twist = |it| it.edit(json!({"manifests": [config_map("other")]}));
    let leave_dependents: Twist =
        |it| it.edit(json!({"manifests": [annotated(config_map("x"), "propagation-policy", "orphan")]}));
    // What the giver does and records, what it has not recorded yet, the heir's annotation, and what the heir shows.
    let cases: [(&str, &[Twist], Twist, &str, &str); 13] = [
        ("deleted", &[Scene::delete], nothing, "true", DONE),
        ("dropped", &[drop_both], nothing, "true", DONE),
        ("unplaced", &[|it| it.edit(json!({"placement": {"clusters": []}}))], nothing, "true", DONE),
        ("not asked for", &[Scene::delete], nothing, "false", REFUSED),
        ("not weighed", &[], Scene::delete, "true", WAITS),
        ("dropped, and then deleted", &[drop_both], Scene::delete, "true", WAITS),
        ("dependents left", &[leave_dependents, Scene::delete], nothing, "true", REFUSED),
        ("held", &[|it| it.fleet.rules = Rules { brake: 1, ..rules() }.into(), drop_both], nothing, "true", WAITS),
        ("unguarded", &[|it| it.installation.guarded_since = None, Scene::delete], nothing, "true", WAITS),
        ("orphaned", &[|it| it.edit(json!({"deletion": {"policy": "Orphan"}})), drop_both], nothing, "true", REFUSED),
        ("orphaned after all", &[Scene::delete], Scene::cascade_orphan, "true", REFUSED),
        ("annotated", &[|it| it.touch("x", |copy| copy.keep = true), Scene::delete], nothing, "true", REFUSED),
        ("borrowed", &[|it| it.touch("x", |copy| copy.borrowed = true), Scene::delete], nothing, "true", REFUSED),
    ];
    for (case, recorded, unrecorded, replace, shows) in cases {
        let (mut giver, mut heir) = (Scene::placed(spec([config_map("w"), config_map("x")])), Scene::new(json!({})));
        heir.create(Owner::new("", "heir"), "uid-2", resized_x(replace));
        giver.host.rivals = Vec::from_iter(heir.host.resource.clone());
        recorded.iter().for_each(|twist| twist(&mut giver));
        giver.finish();
        unrecorded(&mut giver);
        (heir.objects, heir.host.rivals) = (giver.objects, Vec::from_iter(giver.host.resource));
        let expected = if shows == DONE { &REPLACED[..] } else { &[] };
        assert_eq!(after_refusal(&mut heir), expected, "{case}");
        assert_eq!(heir.shows("a"), shows, "{case}");
    }
}

/// The heir of a deleted giver, once the giver has done what it can.
fn heir_of(giver: Value, heir: Value) -> Scene {
    let (mut giver, spec) = (Scene::placed(giver), heir);
    let mut heir = Scene::new(json!({}));
    heir.create(Owner::new("", "heir"), "uid-2", spec);
    giver.host.rivals = Vec::from_iter(heir.host.resource.clone());
    giver.delete();
    giver.finish();
    (heir.objects, heir.host.rivals) = (giver.objects, Vec::from_iter(giver.host.resource));
    heir
}

#[test]
fn an_heir_that_leaves_dependents_may_replace_what_would_have_left_them() {
    let alone = |manifest: Value| spec([annotated(manifest, "propagation-policy", "orphan")]);
    let mut heir = heir_of(alone(config_map("x")), alone(resized_x("true")["manifests"][0].take()));
    assert_eq!(after_refusal(&mut heir), ["a: inherit x", "a: delete Orphan x", "a: create x"]);
}

#[test]
fn an_heir_replaces_nothing_ahead_of_a_crd_that_the_giver_deletes() {
    let crd = || manifest("CustomResourceDefinition", "widgets.example.com");
    // In a later wave, so that the first write is the claim of `x`.
    let wanted = || annotated(crd(), "wave", "1");
    let x = || resized_x("true")["manifests"][0].take();
    for (case, of_giver, of_heir, expected) in [
        ("deleted", crd(), vec![x()], &[][..]),
        ("kept", annotated(crd(), "deletion-policy", "orphan"), vec![x()], &REPLACED),
        ("handed over too", crd(), vec![x(), wanted()], &REPLACED),
    ] {
        let mut heir = heir_of(spec([config_map("x"), of_giver]), spec(of_heir));
        assert_eq!(after_refusal(&mut heir), expected, "{case}");
    }
}

#[test]
fn an_heir_has_a_fresh_look_at_the_giver_before_it_takes_a_copy_to_replace_it() {
    let mut heir = heir_of(spec([config_map("x")]), resized_x("true"));
    heir.until_write();
    heir.answer(Reply::Refused(Trouble::new(Reason::ImmutableField, "planted")));
    let log = heir.finish_with_looks();
    let look = format!("look {{Resource, {:?}}}", Witness::Giver(Owner::new("", "app")));
    assert!(log.windows(2).any(|it| it == [look.as_str(), "a: inherit x"]), "{log:?}");
}

#[test]
fn a_recreated_resource_replaces_a_copy_only_if_the_debt_would_have_deleted_it() {
    let cases: [(&str, Twist, &[&str]); 5] = [
        ("owed", |_| (), &REPLACED),
        ("to be orphaned", |it| it.debt().spec.action = Action::Orphan, &[]),
        ("kept", |it| it.debt().spec.objects[0].keep = true, &[]),
        ("held", |it| it.debt().status.as_mut().unwrap().hold = Some(Default::default()), &[]),
        ("a stray", |it| it.host.debts.clear(), &[]),
    ];
    for (case, twist, expected) in cases {
        let mut scene = Scene::placed(with(spec([config_map("x")]), json!({"deletion": {"timeout": "0s"}})));
        scene.member("a").link = down();
        scene.delete();
        scene.finish();
        twist(&mut scene);
        scene.create(Owner::new("", "app"), "uid-2", resized_x("true"));
        scene.member("a").link = Link::Up;
        assert_eq!(after_refusal(&mut scene), expected, "{case}");
    }
}
