//! No tenant, kind, task or object stops the rest.

mod costly_specs;
mod many_members;
mod queues;
mod tasks;
mod undecodable;

use kascade_integration_tests::*;

/// A second tenant's namespace, on the host and on member `a`.
fn another_tenant(t: &Test) -> Api {
    let name = t.unique("other");
    let on_a = t.a.apply(NAMESPACE.named(&name));
    t.host.apply(NAMESPACE.named(&name));
    t.on_cleanup(move || _ = on_a.try_delete_with(json!({})));
    t.host.in_namespace(&name)
}

fn place_and_delete_one(tenant: &Api) {
    let spec = json!({"manifests": [config_map("one")]});
    let one = Resource::new(tenant.apply(Test::resource(FEDERATED_RESOURCE, "one", spec)));
    one.wait_ready();
    one.delete();
    one.wait_settled();
}

fn config_maps(count: usize) -> Value {
    (0..count).map(|i| config_map(&format!("map-{i}"))).collect()
}
