//! What happens when the policies that protect `orphan` are not there.

use kascade_integration_tests::*;

fn remove_the_guard(t: &Test) {
    t.reinstall_afterwards();
    t.host.object(POLICY_BINDING, "kascade-keep-orphan").delete();
}

#[test]
fn a_delete_made_without_the_guard_is_held_until_it_is_approved() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("settings")]}));
    remove_the_guard(&t);
    shop.delete();
    let hold = shop.wait_state("a", "Held")["hold"].clone();
    assert_eq!(hold["reason"], "Unguarded");

    t.reinstall();
    shop.annotate("kascade.dev/approve", "some-other-id");
    t.controller.restart();
    t.barrier(&t.a);
    assert_eq!(shop.wait_state("a", "Held")["hold"], hold);
    assert_eq!(t.a.received(deletes().named("settings")), []);

    t.kascade("approve shop --yes").succeeds();
    shop.wait_settled();
    assert!(!t.a.object(CONFIG_MAP, "settings").exists());
}

#[test]
fn an_orphan_request_that_the_garbage_collector_erased_deletes_nothing() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("settings")], "deletion": {"timeout": "1s"}}));
    t.controller.kill();
    remove_the_guard(&t);
    shop.orphan();
    shop.wait_until("has lost its orphan finalizer", |shop| shop["metadata"]["finalizers"] == json!([FINALIZER]));
    t.kascade("install --no-controller").succeeds();

    t.controller.start();
    shop.wait_gone();
    let removal = shop.pending_removal("a");
    removal.wait_until("is held", |removal| removal["status"]["hold"]["reason"] == "Unguarded");
    removal.patch(json!({"spec": {"action": "Orphan"}}));
    removal.wait_gone();
    assert!(t.a.object(CONFIG_MAP, "settings").marks().is_empty());
    t.a.assert_no_deletes();
}

#[test]
fn nothing_is_placed_until_the_guard_works() {
    let t = Test::setup().members(&["a"]).without_controller().start();
    let shop = t.federate("shop", json!({"manifests": [config_map("settings")]}));
    remove_the_guard(&t);
    let probe = json!({"metadata": {"annotations": {"kascade.dev/guard-probe": "kascade-keep-orphan"}}});
    let dry_run = format!("{}?dryRun=All", shop.path());
    eventually("the host has noticed", || {
        t.host.send(http::Method::PATCH, &dry_run, "application/merge-patch+json", &probe)
    });

    t.controller.spawn();
    shop.wait_until("waits for the guard", |shop| shop["status"].to_string().contains("GuardNotActive"));
    assert_eq!(t.a.proxy.traffic(writes()), []);
    t.kascade("install --no-controller").succeeds();
    shop.wait_ready();
}
