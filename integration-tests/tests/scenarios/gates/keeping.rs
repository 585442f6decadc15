//! A copy that is kept survives, with all that it needs, whichever tool's mark keeps it.

use kascade_integration_tests::*;

use super::{DELETION_POLICY, bound_claim, drop_every_manifest, owned_by, wait_pruned};

/// Takes all of a resource's manifests away, and waits until that has finished.
type Remove = fn(&Test, &Resource);

const REMOVALS: [(&str, Remove); 2] = [
    ("pruned", |t, resource| {
        drop_every_manifest(t, resource);
        wait_pruned(resource);
    }),
    ("deleted", |_, resource| {
        resource.delete();
        resource.wait_settled();
    }),
];

/// A name for each mark, and the patch that sets it.
fn other_tools_marks() -> [(&'static str, Value); 6] {
    let mark = |field: &str, key: &str, value: &str| json!({"metadata": {field: {key: value}}});
    [
        ("helm", mark("annotations", "helm.sh/resource-policy", "keep")),
        ("argo-delete", mark("annotations", "argocd.argoproj.io/sync-options", "ServerSideApply=true,Delete=false")),
        ("argo-prune", mark("annotations", "argocd.argoproj.io/sync-options", "Prune=false")),
        ("flux-annotation", mark("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("flux-label", mark("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("kapp", mark("annotations", "kapp.k14s.io/delete-strategy", "orphan")),
    ]
}

/// Removes a ConfigMap with each mark, and one with none, which alone may be deleted.
fn assert_other_tools_marks_keep(in_the_manifest: bool) {
    let t = Test::setup().members(&["a"]).start();
    for (how, remove) in REMOVALS {
        let marks = other_tools_marks().map(|(tool, mark)| (format!("{how}-{tool}"), mark));
        let marked = marks.iter().map(|(name, mark)| match in_the_manifest {
            true => config_map(name).with(mark.clone()),
            false => config_map(name),
        });
        let resource = t.place(how, json!({"manifests": Vec::from_iter(marked.chain([config_map(how)]))}));
        let copies = marks.map(|(name, mark)| {
            let copy = t.a.object(CONFIG_MAP, &name);
            if !in_the_manifest {
                copy.patch(mark);
            }
            (copy.uid(), copy)
        });

        remove(&t, &resource);

        for (uid, copy) in copies {
            copy.assert_survives(&uid);
            assert_eq!(copy.marks(), [""; 0], "{copy:?}");
        }
    }
    assert_eq!(t.a.names_in(deletes().that(|request| request.status != Some(409))), ["pruned", "deleted"]);
}

#[test]
fn the_keep_marks_of_other_tools_count_in_a_manifest() {
    assert_other_tools_marks_keep(true);
}

#[test]
fn the_keep_marks_of_other_tools_count_on_a_live_copy() {
    assert_other_tools_marks_keep(false);
}

#[test]
fn a_delete_is_held_while_it_would_take_a_secret_that_another_resource_keeps() {
    let t = Test::setup().members(&["a"]).start();
    let app = t.place("app", json!({"manifests": [config_map("app")]}));
    let keys = t.place("keys", json!({"manifests": [SECRET.named("key").annotated(DELETION_POLICY, "orphan")]}));
    let between = t.a.apply(config_map("between").with(owned_by(&t.a.object(CONFIG_MAP, "app"))));
    let secret = t.a.object(SECRET, "key");
    let uid = secret.uid();
    secret.patch(owned_by(&between));

    app.delete();

    assert_says(&wait_held(&app, "a", "HasData"), &format!("Secret {}/key, which another resource keeps", t.id));
    keys.delete();
    keys.wait_settled();
    t.barrier(&t.a);
    assert_eq!(t.a.received(deletes().named("app")), []);
    secret.patch(json!({"metadata": {"ownerReferences": null}}));
    app.wait_settled();
    secret.assert_survives(&uid);
}

#[test]
fn an_explicit_deletion_policy_overrules_the_keep_mark_of_helm() {
    let t = Test::setup().members(&["a"]).start();
    for (how, remove) in REMOVALS {
        let names = ["manifest", "live"].map(|source| format!("{how}-{source}"));
        let [marked, unmarked] = names.each_ref().map(|name| config_map(name).annotated(DELETION_POLICY, "delete"));
        let resource =
            t.place(how, json!({"manifests": [marked.annotated("helm.sh/resource-policy", "keep"), unmarked]}));
        let copies = names.map(|name| t.a.object(CONFIG_MAP, &name));
        copies[1].annotate("helm.sh/resource-policy", "keep");

        remove(&t, &resource);

        assert_eq!(copies.map(|copy| copy.exists()), [false; 2], "{how}");
    }
}

#[test]
fn a_kept_claim_is_not_collected_with_the_copy_that_owns_it() {
    let t = Test::setup().members(&["a"]).start();
    for (how, remove) in REMOVALS {
        let manifests = [deployment(how, 0), pvc(how).annotated(DELETION_POLICY, "orphan")];
        let resource = t.place(how, json!({"manifests": manifests}));
        let (owner, (claim, uid)) = (t.a.object(DEPLOYMENT, how), bound_claim(&t, how));
        claim.patch(owned_by(&owner));

        remove(&t, &resource);

        claim.assert_survives(&uid);
        let has_no_owner = claim.at("/metadata/ownerReferences/0").is_null();
        assert!(
            has_no_owner || owner.exists() && !owner.is_terminating(),
            "{claim:?} is left to the garbage collector"
        );
    }
}

/// Removes a kept claim together with the manifest of its volume. `link` is given a name for the volume and one for the
/// claim, and says what the two specs have that ties them to each other.
fn assert_a_kept_claim_keeps_its_volume(link: impl Fn(&Test, &str, &str) -> [Value; 2]) {
    let t = Test::setup().members(&["a"]).start();
    for (how, remove) in REMOVALS {
        let name = t.unique(how);
        let copies = [t.a.object(PERSISTENT_VOLUME, &name), t.a.object(PVC, how)];
        let leftover = copies[0].clone();
        t.on_cleanup(move || leftover.force_out());
        // A storage class of their own keeps the claims of other tests away.
        let [volume_spec, claim_spec] =
            link(&t, &name, how).map(|spec| json!({"spec": spec.with(json!({"storageClassName": name}))}));
        let manifests =
            [volume(&name).with(volume_spec), pvc(how).with(claim_spec).annotated(DELETION_POLICY, "orphan")];
        let resource = t.federate_cluster(how, json!({"manifests": manifests, "defaultNamespace": t.id}));
        resource.wait_ready();
        copies[1].wait_bound();
        let uids = copies.each_ref().map(Object::uid);

        remove(&t, &resource);

        copies.iter().zip(&uids).for_each(|(copy, uid)| copy.assert_survives(uid));
    }
    t.a.assert_no_deletes();
}

#[test]
fn a_kept_claim_keeps_the_volume_that_it_names() {
    assert_a_kept_claim_keeps_its_volume(|_, volume, _| [json!({}), json!({"volumeName": volume})]);
}

#[test]
fn a_kept_claim_keeps_the_volume_that_names_it() {
    assert_a_kept_claim_keeps_its_volume(|t, _, claim| {
        [json!({"claimRef": {"namespace": t.id, "name": claim}}), json!({})]
    });
}

#[test]
fn a_kept_claim_keeps_the_volume_that_only_the_binder_tied_to_it() {
    assert_a_kept_claim_keeps_its_volume(|_, _, _| [json!({}), json!({})]);
}
