use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, thread};

use http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fleet::{Lease, fleet, is_sandbox, or_panic};
use crate::object::brief;
use crate::*;

const KASCADE_KINDS: [Kind; 4] = [FEDERATED_RESOURCE, CLUSTER_FEDERATED_RESOURCE, PENDING_REMOVAL, MEMBER_CLUSTER];

/// One test's clusters and controller. Dropping it cleans up, after a panic too.
pub struct Test {
    /// Names its namespace on every cluster, its users and its federation.
    pub id: String,
    pub host: Cluster,
    pub a: Cluster,
    pub b: Cluster,
    pub c: Cluster,
    pub controller: Controller,
    pub(crate) dir: TempDir,
    pub(crate) extras: Mutex<Extras>,
    pub(crate) lease: Option<Lease>,
}

#[derive(Default)]
pub(crate) struct Extras {
    controllers: Vec<Controller>,
    clusters: Vec<Cluster>,
    cleanups: Vec<Box<dyn FnOnce() + Send>>,
}

impl Test {
    pub fn members(&self) -> [&Cluster; 3] {
        [&self.a, &self.b, &self.c]
    }

    #[track_caller]
    pub fn member(&self, name: &str) -> &Cluster {
        self.members().into_iter().find(|member| member.name == name).expect("the members are a, b and c")
    }

    /// Handles on the object of this name in `a`, `b` and `c`.
    #[track_caller]
    pub fn copies(&self, kind: Kind, name: &str) -> [Object; 3] {
        self.members().map(|member| member.object(kind, name))
    }

    /// A name for a cluster-scoped object that no other test uses.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.id)
    }

    /// An API group that no other test uses.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.id)
    }

    /// Writes a file in the test's own folder.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).expect("write a file");
        self.path(name)
    }

    /// A path in the test's own folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `kascade`, as the host's administrator in the test's namespace and federation.
    pub fn kascade(&self, arguments: &str) -> Cli {
        let federation = &self.controller.launch().variables["KASCADE_FEDERATION_ID"];
        Cli::kascade(arguments).env("KUBECONFIG", &self.host.kubeconfig).env("KASCADE_FEDERATION_ID", federation)
    }

    /// Writes a member's Secret and MemberCluster by hand, both under its name, with the label `name` set to it.
    #[track_caller]
    pub fn join(&self, member: &Cluster) -> Object {
        self.join_as(&member.name, &member.kascade_kubeconfig().to_string())
    }

    /// [`Test::join`], with any name and any text for a kubeconfig.
    #[track_caller]
    pub fn join_as(&self, name: &str, kubeconfig: &str) -> Object {
        let secret = SECRET.named(name).with(json!({"stringData": {"kubeconfig": kubeconfig}}));
        self.host.apply(secret.in_namespace(SYSTEM_NAMESPACE));
        self.host.apply(MEMBER_CLUSTER.named(name).with(json!({
            "metadata": {"labels": {"name": name}},
            "spec": {"kubeconfigSecretRef": {"namespace": SYSTEM_NAMESPACE, "name": name}},
        })))
    }

    pub fn member_cluster(&self, name: &str) -> Object {
        self.host.object(MEMBER_CLUSTER, name)
    }

    pub fn member_secret(&self, name: &str) -> Object {
        self.host.in_namespace(SYSTEM_NAMESPACE).object(SECRET, name)
    }

    /// Creates a FederatedResource with this spec, without waiting. Without a `placement` it selects every member.
    #[track_caller]
    pub fn federate(&self, name: &str, spec: Value) -> Resource {
        Resource::new(self.host.apply(Self::resource(FEDERATED_RESOURCE, name, spec)))
    }

    /// [`Test::federate`] for a ClusterFederatedResource.
    #[track_caller]
    pub fn federate_cluster(&self, name: &str, spec: Value) -> Resource {
        Resource::new(self.host.apply(Self::resource(CLUSTER_FEDERATED_RESOURCE, name, spec)))
    }

    /// [`Test::federate`], then waits until it is ready.
    #[track_caller]
    pub fn place(&self, name: &str, spec: Value) -> Resource {
        let resource = self.federate(name, spec);
        resource.wait_ready();
        resource
    }

    /// The manifest that [`Test::federate`] applies.
    pub fn resource(kind: Kind, name: &str, mut spec: Value) -> Value {
        if spec["placement"].is_null() {
            spec["placement"] = json!({"clusterSelector": {}});
        }
        kind.named(name).with(json!({"spec": spec}))
    }

    /// Takes a ConfigMap named `barrier` through its whole life on `member`. Do this before asserting that something
    /// was not sent there: the controller has then seen every earlier change to a FederatedResource, and been at work.
    #[track_caller]
    pub fn barrier(&self, member: &Cluster) {
        let spec = json!({"manifests": [config_map("barrier")], "placement": {"clusters": [member.name]}});
        let barrier = self.place("barrier", spec);
        barrier.delete();
        barrier.wait_settled();
    }

    /// One more controller, not started, with the first one's settings and its own proxy to the host.
    pub fn another_controller(&self) -> Controller {
        let controller = Controller::new(Proxy::start(&self.host.server), &self.host, self.controller.launch());
        lock(&self.extras).controllers.push(controller.clone());
        controller
    }

    /// One more private cluster, with nothing installed and not joined. Needs [`Setup::in_sandbox`].
    pub fn another_cluster(&self, name: &str) -> Cluster {
        self.adopt(name, &fleet().throwaway(name))
    }

    /// [`Test::another_cluster`], with more flags for its API server.
    pub fn another_cluster_with(&self, name: &str, flags: &[&str]) -> Cluster {
        self.adopt(name, &fleet().start_cluster(name, false, flags))
    }

    fn adopt(&self, name: &str, server: &Server) -> Cluster {
        let cluster = Cluster::enter(server, name, &self.id, self.dir.path(), true);
        or_panic(cluster.processes().start_controller_manager());
        lock(&self.extras).clusters.push(cluster.clone());
        cluster
    }

    /// Runs when the test ends, however it ends, after the controllers have stopped. For undoing what the test did to a
    /// shared cluster outside its namespace; Kascade's own objects, Secrets and Leases on the host need none.
    pub fn on_cleanup(&self, cleanup: impl FnOnce() + Send + 'static) {
        lock(&self.extras).cleanups.push(Box::new(cleanup));
    }

    /// Returns when a delete counts as guarded again.
    pub fn reinstall(&self) {
        self.host.server.install();
    }

    /// For a test that removes part of the guard from a pooled host.
    pub fn reinstall_afterwards(&self) {
        let host = self.host.server.clone();
        self.on_cleanup(move || host.install());
    }

    fn report(&self, controllers: &[Controller]) {
        for controller in controllers {
            let log = controller.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("---- the end of a controller's log\n{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
        for cluster in [&self.host, &self.a, &self.b, &self.c] {
            let writes = cluster.proxy.traffic(writes());
            eprintln!("---- the last of {} writes to {}", writes.len(), cluster.name);
            writes[writes.len().saturating_sub(12)..].iter().for_each(|write| eprintln!("{write:?}"));
        }
        eprintln!("---- on the host");
        for Kind(api_version, kind) in KASCADE_KINDS {
            let list = self.host.get(&format!("/apis/{api_version}/{}", Kind(api_version, kind).plural()));
            let items = list.unwrap_or_default()["items"].as_array().cloned().unwrap_or_default();
            items.into_iter().take(5).for_each(|item| eprintln!("{}", brief(Some(item))));
        }
    }

    fn clean(&self, cleanups: Vec<Box<dyn FnOnce() + Send>>) {
        cleanups.into_iter().rev().for_each(|cleanup| cleanup());
        if !self.host.is_private() {
            for kind in KASCADE_KINDS {
                for object in self.host.list_everywhere(kind, "") {
                    // The guard refuses to delete a protected resource; other kinds refuse the field.
                    let _ = object.try_patch(json!({"spec": {"deletion": {"protected": null}}}));
                    object.force_out();
                }
            }
            let receipts = self.host.list_everywhere(RECEIPT, "");
            let collections: BTreeSet<_> =
                receipts.iter().filter_map(|it| Some(it.path().rsplit_once('/')?.0)).collect();
            for collection in collections {
                self.host.send(Method::DELETE, collection, "application/json", &json!({})).expect("delete receipts");
            }
            let system = self.host.in_namespace(SYSTEM_NAMESPACE);
            [SECRET, LEASE].into_iter().flat_map(|kind| system.list(kind)).for_each(|object| object.force_out());
        }
        for cluster in [&self.host, &self.a, &self.b, &self.c].into_iter().filter(|cluster| !cluster.is_private()) {
            // Every CRD left behind would slow discovery and garbage collection for the tests that follow.
            let crds = cluster.list(CRD).into_iter().filter(|crd| crd.name.ends_with(&format!(".{}", self.group())));
            crds.for_each(|crd| crd.force_out());
            // Deleting a namespace is more work than most tests, and a sandbox is about to go anyway.
            if !is_sandbox() {
                let _ = cluster.object(NAMESPACE, &self.id).try_delete_with(json!({}));
            }
        }
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        let Extras { mut controllers, mut clusters, cleanups } = std::mem::take(&mut *lock(&self.extras));
        controllers.insert(0, self.controller.clone());
        clusters.extend([&self.a, &self.b, &self.c].map(Cluster::clone));

        let mut faults: Vec<_> = controllers.iter().filter_map(Controller::finish).collect();
        let proxies = controllers.iter().map(|controller| &controller.proxy);
        faults.extend(proxies.chain(clusters.iter().map(|cluster| &cluster.proxy)).flat_map(Proxy::stop));
        if thread::panicking() || !faults.is_empty() {
            self.report(&controllers);
        }

        let clean = panic::catch_unwind(AssertUnwindSafe(|| self.clean(cleanups))).is_ok();
        faults.extend((!clean).then(|| "the clusters could not be cleaned".to_owned()));
        if let Some(lease) = &mut self.lease {
            lease.clean = clean;
        }
        if thread::panicking() {
            faults.iter().for_each(|fault| eprintln!("also: {fault}"));
        } else {
            assert!(faults.is_empty(), "{faults:#?}");
        }
    }
}
