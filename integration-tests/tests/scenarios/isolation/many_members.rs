//! Resources that are placed on many members take turns. The members are simulated.

use kascade_integration_tests::*;
use kascade_sandbox::SimulatedMember;

use crate::monitoring::scrape::Scrape;

#[test]
fn resources_on_many_members_take_turns_and_a_delete_waits_for_none() {
    // Four resources then have their turn together.
    let setup = Test::setup().private("a").members(&[]).setting("members.concurrency", "1");
    // Their proxies still answer pings while the API server is frozen, so only these could end a request.
    let setup = setup.setting("members.request_timeout", "10m").setting("members.probe_interval", "10m");
    let Some(t) = setup.in_sandbox() else { return };
    let names = Vec::from_iter((0..20).map(|i| format!("sim-{i}")));
    let members = RUNTIME.block_on(SimulatedMember::start_all(t.a.processes(), &names, &t.id)).unwrap();
    let join = |member: &SimulatedMember| t.join_as(&member.access().name, &member.access().kubeconfig().to_string());
    for joined in Vec::from_iter(members.iter().map(join)) {
        joined.wait_condition("Ready", "True");
    }
    let federate = |name: &str| t.federate(name, json!({"manifests": [config_map(name)]}));
    let wait_at_work = |count| Scrape::wait(&t.controller, &[(r#"kascade_member_queue_depth{member="sim-0"}"#, count)]);

    t.a.processes().freeze().unwrap();
    let first = ["one", "two", "three", "four"].map(federate);
    wait_at_work(4);
    let [deleted, last] = ["deleted", "last"].map(federate);
    for queued in [&deleted, &last] {
        queued.wait_observed();
    }
    wait_at_work(4);
    deleted.delete();
    wait_at_work(5);

    t.a.processes().thaw().unwrap();
    deleted.wait_settled();
    first.iter().chain([&last]).for_each(Resource::wait_ready);
    assert_eq!(t.a.list_everywhere(CONFIG_MAP, "kascade.dev/federation").len(), 5 * members.len());
}
