//! A MemberCluster's Ready condition, its identity, and the fields that steer it.

use jiff::Timestamp;
use kascade_integration_tests::*;

#[test]
fn ready_names_each_cause_precisely_and_returns_when_it_is_mended() {
    let t = Test::setup().members(&["a"]).setting("members.probe_interval", "500ms").start();
    let member = t.member_cluster("a");
    let expect = |reason: &str, words: &str| {
        let ready = member.wait_condition_reason("Ready", reason);
        assert_eq!(ready["status"], "False");
        assert_says(&ready, words);
    };
    let mend = || t.join(&t.a).wait_condition("Ready", "True");

    t.member_secret("a").delete();
    expect("SecretMissing", "kascade-system/a");
    t.join_as("a", "clusters: [");
    expect("BadKubeconfig", "cannot be parsed");
    let mut access = t.a.proxy.access(&t.a.token);
    access.ca = t.b.proxy.access("").ca;
    t.join_as("a", &access.kubeconfig().to_string());
    expect("TLSError", "check the kubeconfig's CA");
    t.join_as("a", &t.a.proxy.access("not-a-token").kubeconfig().to_string());
    expect("Unauthorized", "401");
    t.a.apply(SERVICE_ACCOUNT.named("powerless"));
    t.join_as("a", &t.a.proxy.access(&t.a.server.token(&t.id, "powerless")).kubeconfig().to_string());
    expect("Forbidden", "kube-system");
    mend();

    for silence in [Proxy::refuse, Proxy::freeze] {
        silence(&t.a.proxy);
        expect("NoAnswer", "no ");
        t.a.proxy.thaw();
        mend();
    }
}

#[test]
fn a_member_that_answers_again_gets_work_while_a_write_to_a_member_cluster_hangs() {
    let t = Test::setup().members(&["a"]).setting("members.probe_interval", "500ms").start();
    let hanging = t.host.proxy.inject(patches().of(MEMBER_CLUSTER), Fault::Hang);
    t.a.proxy.refuse();
    hanging.wait_hit();
    t.a.proxy.thaw();

    t.federate("shop", json!({"manifests": [config_map("settings")]}));
    t.a.object(CONFIG_MAP, "settings").wait_exists();
    assert!(!t.controller.log().contains("cannot update the MemberCluster"), "it has waited for the write to fail");
}

#[test]
fn of_two_joins_of_one_cluster_the_later_is_refused_and_gets_no_work() {
    let t = Test::setup().members(&["a"]).start();
    let again = t.join_as("again", &t.a.proxy.access(&t.a.token).kubeconfig().to_string());

    assert_says(&again.wait_condition_reason("Ready", "JoinedTwice"), "already joined as a");

    let shop = t.federate("shop", json!({"manifests": [config_map("settings")]}));
    shop.wait_state("a", "Applied");
    assert_eq!(shop.wait_reason("again", "JoinedTwice")["clusterID"], Value::Null);
    again.delete();
    again.wait_gone();
    shop.wait_ready();
    assert_eq!(t.a.received(writes().named("settings")).len(), 1);
}

/// Leaves `b` owed the removal of `settings`, and puts the cluster `c`, which has nothing, behind its address.
fn owe_b_and_replace_it(t: &Test) -> Resource {
    let shop = t.place("shop", json!({"manifests": [config_map("settings")], "deletion": {"timeout": "0s"}}));
    t.b.proxy.refuse();
    shop.delete();
    shop.wait_gone();
    shop.pending_removal("b");
    t.b.proxy.switch_to(&t.c.server, Some(&t.c.token));
    t.b.proxy.thaw();
    assert_says(&t.member_cluster("b").wait_condition_reason("Ready", "IdentityChanged"), &t.c.id());
    shop
}

#[test]
fn another_cluster_at_a_members_address_gets_no_writes_and_settles_nothing() {
    let t = Test::setup().members(&["b"]).start();
    let shop = owe_b_and_replace_it(&t);

    t.controller.restart();
    t.federate("new", json!({"manifests": [config_map("new")]})).wait_reason("b", "IdentityChanged");
    shop.pending_removal("b")
        .wait_until("says why", |pending_removal| pending_removal["status"]["reason"] == "IdentityChanged");
    assert_eq!(t.c.received(writes()), []);

    t.b.proxy.switch_to(&t.b.server, None);
    shop.wait_settled();
    assert!(!t.b.object(CONFIG_MAP, "settings").exists());
}

#[test]
fn another_cluster_that_takes_the_address_between_two_probes_gets_no_writes() {
    let t = Test::setup().members(&["b"]).setting("members.probe_interval", "1h").start();
    let shop = t.place("shop", json!({"manifests": [config_map("settings")]}));
    // Otherwise a new listing would give it away within a moment.
    t.b.proxy.inject_once(reads().that(|read| read.name() != Some("kube-system")), Fault::Hang);
    let switched = Timestamp::now();
    t.b.proxy.switch_to(&t.c.server, Some(&t.c.token));
    t.b.proxy.wait_for(requests().since(switched));

    shop.delete();

    shop.wait_reason("b", "IdentityChanged");
    assert_eq!(t.c.received(writes()), []);
}

#[test]
fn accepting_a_rebuilt_cluster_writes_off_the_old_ones_pending_removals_and_places_anew() {
    let t = Test::setup().members(&["b"]).start();
    let live = t.place("live", json!({"manifests": [config_map("live")]}));
    let shop = owe_b_and_replace_it(&t);

    t.member_cluster("b").patch(json!({"spec": {"clusterID": t.c.id()}}));

    shop.wait_settled();
    let new_id = t.c.id();
    live.wait_on("b", "is applied anew", |entry| entry["clusterID"] == *new_id && entry["state"] == "Applied");
    assert!(t.c.object(CONFIG_MAP, "live").exists());
    assert_eq!(t.member_cluster("b").get()["status"]["clusterID"], *new_id);
    assert_eq!(live.get()["status"]["clusters"].as_array().map(Vec::len), Some(1));
    assert!(t.b.object(CONFIG_MAP, "settings").exists());
    assert_eq!(t.c.received(deletes()), []);
}

#[test]
fn a_member_that_answers_429_is_left_alone_for_as_long_as_it_asks() {
    let t = Test::setup().members(&["a"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("settings")]}));
    t.a.proxy.inject_once(deletes(), Fault::status(429, "TooManyRequests").header("retry-after", "4"));

    shop.delete();

    shop.wait_settled();
    let sent = t.a.proxy.traffic(deletes());
    let [refused, accepted] = sent.as_slice() else { panic!("{sent:#?}") };
    assert_eq!(refused.status, Some(429));
    assert!(accepted.time >= refused.time + seconds(4), "{sent:#?}");
}

#[test]
fn drift_is_still_put_back_after_a_members_watch_is_cut_expires_or_goes_silent() {
    let t = Test::setup().members(&["a"]).start();
    t.place("shop", json!({"manifests": [config_map("settings")]}));
    let copy = t.a.object(CONFIG_MAP, "settings");
    let endings: [fn(&Proxy, Filter); 3] =
        [Proxy::cut_watches, Proxy::expire_watches, |proxy, open| _ = proxy.inject(open, Fault::Stall)];

    let mut last_ended = Timestamp::UNIX_EPOCH;
    for end in endings {
        t.a.proxy.wait_for(watches().since(last_ended).that(|watch| watch.status == Some(200)));
        let now = Timestamp::now();
        last_ended = now;
        end(&t.a.proxy, watches().that(move |watch| watch.time < now));
        copy.delete();
        copy.wait_exists();
    }
}

#[test]
fn a_paused_member_gets_no_writes_while_its_deadlines_run() {
    let t = Test::setup().members(&["a", "b"]).start();
    let shop = t.place("shop", json!({"manifests": [config_map("settings")], "deletion": {"timeout": "1s"}}));
    let member = t.member_cluster("b");
    let generation = member.patch(json!({"spec": {"paused": true}}))["metadata"]["generation"].clone();
    member.wait_until("has been observed", |it| it["status"]["conditions"][0]["observedGeneration"] == generation);
    let paused = Timestamp::now();

    shop.edit(json!({"manifests": [config_map("settings").with(json!({"data": {"colour": "red"}}))]}));
    shop.wait_state("a", "Applied");
    shop.wait_reason("b", "Paused");
    shop.delete();
    shop.wait_gone();
    shop.pending_removal("b").wait_until("says why", |pending_removal| pending_removal["status"]["reason"] == "Paused");
    assert_eq!(t.b.proxy.traffic(writes().since(paused)), []);

    member.patch(json!({"spec": {"paused": false}}));
    shop.wait_settled();
    assert!(!t.b.object(CONFIG_MAP, "settings").exists());
}

#[test]
fn an_evacuated_member_leaves_every_placement_until_it_is_let_back() {
    let t = Test::setup().members(&["a", "b"]).start();
    let resources = [("selected", json!({"clusterSelector": {}})), ("named", json!({"clusters": ["a", "b"]}))]
        .map(|(name, placement)| t.place(name, json!({"manifests": [config_map(name)], "placement": placement})));

    t.member_cluster("b").patch(json!({"spec": {"evacuate": true}}));
    for resource in &resources {
        resource.wait_on("b", "has left", Value::is_null);
        resource.wait_ready();
        assert!(!t.b.object(CONFIG_MAP, &resource.name).exists());
    }

    t.member_cluster("b").patch(json!({"spec": {"evacuate": false}}));
    for resource in &resources {
        resource.wait_state("b", "Applied");
        assert!(t.b.object(CONFIG_MAP, &resource.name).exists());
    }
    t.a.assert_no_deletes();
}
