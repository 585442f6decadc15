//! A removal that nobody typed `delete` for takes no data without an approval.

use kascade_integration_tests::*;

use super::{
    APPROVE, DELETION_POLICY, REPLACE, assert_nothing_deleted, bound_claim, drop_every_manifest, owned_by, production,
    wait_pruned,
};

const DATA: &str = "kascade.dev/data";

/// Waits for `HasData` on `a`, and checks that the status names this claim, and no other, with its size.
#[track_caller]
fn wait_held_for_claim(resource: &Resource, namespace: &str, claim: &str) -> Value {
    let entry = wait_held(resource, "a", "HasData");
    assert_says(&entry, &format!("PersistentVolumeClaim {namespace}/{claim} (1Gi)"));
    let object = json!({"kind": "PersistentVolumeClaim", "namespace": namespace, "name": claim, "size": "1Gi"});
    assert_eq!(entry["data"], json!({"count": 1, "objects": [object]}));
    entry
}

/// A plain and a protected resource on `a` and `b`, each with a claim of its own name that is bound on `a`.
struct Databases {
    t: Test,
    resources: [Resource; 2],
    claims: [(Object, String); 2],
}

impl Databases {
    fn place() -> Self {
        let t = Test::setup().members(&["a", "b"]).start();
        let placement = production(&t, &["a", "b"]);
        let resources = [("plain", false), ("protected", true)].map(|(name, protected)| {
            let deletion = json!({"protected": protected});
            t.place(name, json!({"manifests": [Self::claim(name)], "placement": placement, "deletion": deletion}))
        });
        let claims = resources.each_ref().map(|resource| bound_claim(&t, &resource.name));
        Self { t, resources, claims }
    }

    fn claim(name: &str) -> Value {
        pvc(name).annotated(REPLACE, "true")
    }

    fn edit(&self, manifest: impl Fn(&str) -> Value) {
        self.resources.iter().for_each(|resource| resource.edit(json!({"manifests": [manifest(&resource.name)]})));
    }

    #[track_caller]
    fn assert_held_until(&self, undo: impl FnOnce()) {
        for resource in &self.resources {
            wait_held_for_claim(resource, &self.t.id, &resource.name);
        }
        self.t.barrier(&self.t.b);
        assert_nothing_deleted(&self.t.a);

        undo();
        self.resources.iter().for_each(|resource| resource.wait_no_removal("a"));
        for (claim, uid) in &self.claims {
            assert_eq!(self.t.a.received(deletes().of(PVC).named(&claim.name)), []);
            claim.assert_survives(uid);
        }
    }
}

#[test]
fn a_bound_claim_whose_manifest_is_dropped_is_held_until_it_is_back() {
    let databases = Databases::place();
    databases.edit(config_map);
    databases.assert_held_until(|| databases.edit(Databases::claim));
}

#[test]
fn a_bound_claim_that_is_renamed_is_held_until_it_has_its_name_back() {
    let databases = Databases::place();
    databases.edit(|name| pvc(&format!("{name}-renamed")));
    databases.assert_held_until(|| databases.edit(Databases::claim));
}

#[test]
fn a_bound_claim_that_would_be_replaced_is_held_until_the_edit_is_undone() {
    let databases = Databases::place();
    databases.edit(|name| Databases::claim(name).with(json!({"spec": {"accessModes": ["ReadWriteMany"]}})));
    databases.assert_held_until(|| databases.edit(Databases::claim));
}

#[test]
fn a_bound_claim_on_a_cluster_whose_label_is_mistyped_is_held_until_that_is_corrected() {
    let databases = Databases::place();
    let member = databases.t.member_cluster("a");
    member.label("env", "prdo");
    databases.assert_held_until(|| member.label("env", "prod"));
}

#[test]
fn a_bound_claim_on_a_cluster_that_is_evacuated_is_held_until_that_is_called_off() {
    let databases = Databases::place();
    let evacuate = |evacuate: bool| _ = databases.t.member_cluster("a").patch(json!({"spec": {"evacuate": evacuate}}));
    evacuate(true);
    databases.assert_held_until(|| evacuate(false));
}

/// Its one Pod gets the claim `data-NAME-0`.
fn stateful_set_with_a_claim(name: &str, when_deleted: &str) -> Value {
    stateful_set(name, 1).with(json!({"spec": {
        "volumeClaimTemplates": [pvc("data")],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
    }}))
}

#[track_caller]
fn wait_owned(claim: &Object) {
    claim.wait_at("/metadata/ownerReferences/0/kind", "StatefulSet");
}

#[test]
fn a_stateful_set_that_would_take_its_claims_is_held_until_its_manifest_is_back() {
    let t = Test::setup().members(&["a"]).start();
    let spec = json!({"manifests": [stateful_set_with_a_claim("db", "Delete")]});
    let shop = t.place("shop", spec.clone());
    let (claim, uid) = bound_claim(&t, "data-db-0");
    wait_owned(&claim);

    drop_every_manifest(&t, &shop);

    wait_held_for_claim(&shop, &t.id, "data-db-0");
    t.barrier(&t.a);
    assert_nothing_deleted(&t.a);
    shop.edit(spec);
    shop.wait_no_removal("a");
    assert_eq!(t.a.received(deletes().named("db")), []);
    claim.assert_survives(&uid);
}

#[test]
fn a_custom_resource_that_owns_a_claim_even_through_another_object_is_held_until_its_manifest_is_back() {
    let t = Test::setup().members(&["a"]).start();
    t.a.apply(crd(&t.group(), "Database"));
    let api_version = format!("{}/v1", t.group());
    let kind = Kind(&api_version, "Database");
    for name in ["direct", "indirect"] {
        let spec = json!({"manifests": [kind.named(name)]});
        let resource = t.place(name, spec.clone());
        let mut owner = t.a.object(kind, name);
        if name == "indirect" {
            owner = t.a.apply(stateful_set(name, 0).with(owned_by(&owner)));
        }
        t.a.apply(pvc(name).with(owned_by(&owner)));
        let (claim, uid) = bound_claim(&t, name);

        drop_every_manifest(&t, &resource);

        wait_held_for_claim(&resource, &t.id, name);
        t.barrier(&t.a);
        resource.edit(spec);
        resource.wait_no_removal("a");
        assert_eq!(t.a.received(deletes().named(name)), []);
        claim.assert_survives(&uid);
    }
}

#[test]
fn a_typed_delete_spares_the_claim_that_another_resource_keeps_and_one_of_its_copies_owns() {
    let t = Test::setup().members(&["a"]).start();
    let cases =
        [("keeping", CONFIG_MAP, config_map("keeping")), ("orphaned", STATEFUL_SET, stateful_set("orphaned", 0))];
    for (name, kind, owner) in cases {
        let app = t.place(name, json!({"manifests": [owner]}));
        let kept = pvc(name).annotated(DELETION_POLICY, "orphan");
        let storage = t.place(&format!("{name}-storage"), json!({"manifests": [kept]}));
        let (claim, uid) = bound_claim(&t, name);
        claim.patch(owned_by(&t.a.object(kind, name)));
        if name == "orphaned" {
            storage.delete();
            storage.wait_settled();
        }

        app.delete();

        assert_says(&wait_held_for_claim(&app, &t.id, name), "which another resource keeps");
        assert_eq!(t.a.received(deletes().named(name)), []);
        claim.patch(json!({"metadata": {"ownerReferences": null}}));
        app.wait_settled();
        claim.assert_survives(&uid);
    }
}

#[test]
fn a_dropped_namespace_with_someone_elses_bound_claim_is_held_for_both_reasons() {
    let t = Test::setup().members(&["a"]).start();
    let name = t.unique("shop");
    let shop = t.federate_cluster("shop", json!({"manifests": [NAMESPACE.named(&name)]}));
    shop.wait_ready();
    t.bind(&t.a, &t.a.in_namespace(&name).apply(pvc("theirs")));

    drop_every_manifest(&t, &shop);

    shop.wait_on("a", "is held for both", |entry| entry["hold"]["reasons"] == json!(["HasData", "HasContents"]));
    let entry = wait_held_for_claim(&shop, &name, "theirs");
    assert_eq!([&entry["reason"], &entry["hold"]["reason"]], ["HasData"; 2]);
    t.barrier(&t.a);
    assert_nothing_deleted(&t.a);
}

#[test]
fn a_manifest_that_says_it_is_data_is_held_until_that_is_approved() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("bucket").annotated(DATA, "true")]}));

    drop_every_manifest(&t, &shop);

    let bucket = json!({"kind": "ConfigMap", "namespace": t.id, "name": "bucket"});
    assert_eq!(wait_held(&shop, "a", "HasData")["data"], json!({"count": 1, "objects": [bucket]}));
    t.barrier(&t.a);
    assert_nothing_deleted(&t.a);
    assert_contains(&t.kascade("approve shop --yes").succeeds(), &format!("ConfigMap {}/bucket", t.id));
    t.a.object(CONFIG_MAP, "bucket").wait_gone();
}

#[test]
fn a_claim_and_a_stateful_set_that_say_they_are_not_data_are_pruned_unasked() {
    let t = Test::setup().members(&["a"]).start();
    let manifests = [pvc("scratch"), stateful_set_with_a_claim("cache", "Delete")];
    let shop = t.place("shop", json!({"manifests": manifests.map(|manifest| manifest.annotated(DATA, "false"))}));
    let [scratch, cache] = ["scratch", "data-cache-0"].map(|name| bound_claim(&t, name).0);
    wait_owned(&cache);

    drop_every_manifest(&t, &shop);

    wait_pruned(&shop);
    scratch.wait_gone();
    cache.wait_gone();
}

#[test]
fn a_claim_that_was_never_bound_and_a_stateful_set_that_leaves_its_claims_are_pruned_unasked() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [pvc("empty"), stateful_set_with_a_claim("db", "Retain")]}));
    let (retained, uid) = bound_claim(&t, "data-db-0");

    drop_every_manifest(&t, &shop);

    wait_pruned(&shop);
    assert!(!t.a.object(PVC, "empty").exists() && !t.a.object(STATEFUL_SET, "db").exists());
    retained.assert_survives(&uid);
}

#[test]
fn an_approval_deletes_the_claim_that_it_was_given_for_and_no_other() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("web"), pvc("first"), pvc("second"), pvc("third")]}));
    let [(first, _), (second, _), (third, uid)] = ["first", "second", "third"].map(|name| bound_claim(&t, name));

    shop.edit(json!({"manifests": [config_map("web"), pvc("second"), pvc("third")]}));
    shop.annotate(APPROVE, wait_held_for_claim(&shop, &t.id, "first")["hold"]["id"].take());
    first.wait_gone();
    shop.wait_no_removal("a");

    // The approval is still in the annotation.
    shop.edit(json!({"manifests": [config_map("web"), pvc("third")]}));
    let id = wait_held_for_claim(&shop, &t.id, "second")["hold"]["id"].take();
    t.barrier(&t.a);
    assert_eq!(t.a.names_in(deletes()), ["first"]);

    // The removal has grown by the time that its approval is read.
    t.controller.kill();
    shop.annotate(APPROVE, id);
    shop.edit(json!({"manifests": [config_map("web")]}));
    t.controller.start();
    shop.wait_on("a", "is held for the third claim", |entry| {
        is_held(entry, "HasData") && entry["data"].to_string().contains("third")
    });
    t.barrier(&t.a);
    third.assert_survives(&uid);

    t.kascade("approve shop --yes").succeeds();
    second.wait_gone();
    third.wait_gone();
}

#[test]
fn a_mistyped_label_that_would_scale_a_stateful_set_down_at_the_cost_of_a_claim_is_held() {
    let Some(t) = Test::setup().members(&["a"]).in_sandbox() else { return };
    let policy = json!({"whenScaled": "Delete"});
    let db = stateful_set_with_a_claim("db", "Retain")
        .with(json!({"spec": {"podManagementPolicy": "Parallel", "persistentVolumeClaimRetentionPolicy": policy}}));
    let patch = json!([{"op": "replace", "path": "/spec/replicas", "value": 2}]);
    let overrides = [production(&t, &["a"]).with(json!({"target": {"kind": "StatefulSet"}, "patch": patch}))];
    let shop = t.place("shop", json!({"manifests": [db], "overrides": overrides}));
    let [_, (claim, uid)] = ["data-db-0", "data-db-1"].map(|name| bound_claim(&t, name));
    let relabel = |value: &str| t.member_cluster("a").label("env", value);
    let stateful_set = t.a.object(STATEFUL_SET, "db");

    relabel("prdo");
    wait_held_for_claim(&shop, &t.id, "data-db-1");
    t.barrier(&t.a);
    assert_eq!(stateful_set.at("/spec/replicas"), 2);
    relabel("prod");
    shop.wait_no_removal("a");
    claim.assert_survives(&uid);

    relabel("prdo");
    wait_held_for_claim(&shop, &t.id, "data-db-1");
    assert_contains(&t.kascade("approve shop --yes").succeeds(), "data-db-1 (1Gi)");
    stateful_set.wait_at("/spec/replicas", 1);
}
