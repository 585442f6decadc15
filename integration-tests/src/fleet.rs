//! The control planes that the tests of one binary share: three members, and a pool of hosts.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};

use jiff::Timestamp;
use kascade_sandbox::{Binaries, ClusterSpec, Sandbox};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use crate::{
    Api, CLUSTER_ROLE_BINDING, Cli, DEPLOYMENT, NAMESPACE, RUNTIME, SERVICE_ACCOUNT, SYSTEM_NAMESPACE, With, account,
    eventually, lock,
};

/// Kubeconfig files of a host and three members, separated as in `PATH`, to use in place of a sandbox.
const KUBECONFIGS_VARIABLE: &str = "KASCADE_TEST_KUBECONFIGS";
const MAX_HOSTS: usize = 4;
/// Holds the ServiceAccounts that stand for Kascade, one for each test.
const USERS_NAMESPACE: &str = "kascade-tests";

/// A control plane, and an administrator's way in.
#[derive(Clone)]
pub struct Server {
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub(crate) config: kube::Config,
    pub(crate) processes: Option<Arc<kascade_sandbox::Cluster>>,
}

impl Server {
    fn connect(name: &str, kubeconfig: &Path, processes: Option<Arc<kascade_sandbox::Cluster>>) -> Self {
        let config = client_config(Kubeconfig::read_from(kubeconfig).expect("read a kubeconfig"));
        let server = Self { api: Api::new(name, config.clone()), kubeconfig: kubeconfig.to_owned(), config, processes };
        server.api.apply(NAMESPACE.named(USERS_NAMESPACE));
        server.api.apply(CLUSTER_ROLE_BINDING.named(USERS_NAMESPACE).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "Group", "name": format!("system:serviceaccounts:{USERS_NAMESPACE}")}],
        })));
        server
    }

    fn in_sandbox(cluster: Arc<kascade_sandbox::Cluster>) -> Self {
        Self::connect(cluster.name(), &cluster.kubeconfig(), Some(Arc::clone(&cluster)))
    }

    /// Makes a user who may do anything, and returns its name and a token.
    pub fn new_user(&self, name: &str) -> (String, String) {
        self.api.in_namespace(USERS_NAMESPACE).apply(SERVICE_ACCOUNT.named(name));
        (format!("system:serviceaccount:{USERS_NAMESPACE}:{name}"), self.token(USERS_NAMESPACE, name))
    }

    /// A token for a ServiceAccount that exists.
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let answer = self.api.post(&path, &json!({"spec": {"expirationSeconds": 86_400}})).expect("a token");
        answer["status"]["token"].as_str().expect("a token").to_owned()
    }

    /// Installs Kascade's CRDs and guard, and waits until the guard works.
    pub fn install(&self) {
        Cli::kascade("install --no-controller").env("KUBECONFIG", &self.kubeconfig).succeeds();
        let installed_at = Timestamp::now();
        // Only now, so that the garbage collector knows the CRDs from its start.
        if let Some(processes) = &self.processes {
            or_panic(processes.start_controller_manager());
        }
        let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/federatedresources.kascade.dev";
        eventually("the guard refuses a dry run", || {
            let answer = self.api.send(http::Method::DELETE, crd, "application/json", &json!({"dryRun": ["All"]}));
            answer.is_err_and(|refusal| refusal.code == 403)
        });
        // The host's times are whole seconds, so a delete in the second of the guard's creation is held as Unguarded.
        eventually("that second has ended", || Timestamp::now().as_second() > installed_at.as_second());
    }
}

pub(crate) struct Fleet {
    sandbox: Option<Sandbox>,
    pub members: [Server; 3],
    hosts: Mutex<Hosts>,
    host_returned: Condvar,
}

struct Hosts {
    idle: Vec<Server>,
    /// How many more may be started.
    spare: usize,
}

/// Never dropped: a sandbox ends with this process. A failure is kept so that every test reports its remedy.
static FLEET: LazyLock<Result<Fleet, kascade_sandbox::Error>> = LazyLock::new(Fleet::start);

pub(crate) fn fleet() -> &'static Fleet {
    or_panic(FLEET.as_ref())
}

pub(crate) fn is_sandbox() -> bool {
    env::var_os(KUBECONFIGS_VARIABLE).is_none()
}

impl Fleet {
    fn start() -> Result<Self, kascade_sandbox::Error> {
        let Some(paths) = env::var_os(KUBECONFIGS_VARIABLE) else {
            let sandbox =
                Sandbox::start(Binaries::from_env()?, &["a", "b", "c"].map(|name| ClusterSpec::new(name).audited()))?;
            let members = [sandbox.cluster("a")?, sandbox.cluster("b")?, sandbox.cluster("c")?].map(Server::in_sandbox);
            return Ok(Self::new(Some(sandbox), members, Hosts { idle: Vec::new(), spare: MAX_HOSTS }));
        };
        let paths: Vec<_> = env::split_paths(&paths).collect();
        let [host, a, b, c] = paths.as_slice() else {
            panic!("{KUBECONFIGS_VARIABLE} must name four kubeconfig files: the host's, then three members'")
        };
        let host = Server::connect("host", host, None);
        // The tests empty the host, and would fight its controller.
        let deployed = host.api.in_namespace(SYSTEM_NAMESPACE).object(DEPLOYMENT, "kascade").exists();
        assert!(!deployed, "Kascade is deployed on the host in {KUBECONFIGS_VARIABLE}: name clusters to throw away");
        host.install();
        account::grant(&host.api);
        let members = [("a", a), ("b", b), ("c", c)].map(|(name, path)| Server::connect(name, path, None));
        Ok(Self::new(None, members, Hosts { idle: vec![host], spare: 0 }))
    }

    fn new(sandbox: Option<Sandbox>, members: [Server; 3], hosts: Hosts) -> Self {
        Self { sandbox, members, hosts: Mutex::new(hosts), host_returned: Condvar::new() }
    }

    pub fn kubectl(&self) -> &Path {
        self.sandbox.as_ref().map_or(Path::new("kubectl"), |sandbox| &sandbox.binaries().kubectl)
    }

    /// Starts a cluster, without its controller manager, that ends with the last clone of the returned value. It
    /// can be backed up and restored.
    pub fn throwaway(&self, role: &str) -> Server {
        self.start_cluster(role, true, &[])
    }

    pub fn start_cluster(&self, role: &str, restorable: bool, flags: &[&str]) -> Server {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let sandbox = self.sandbox.as_ref().expect("a test that needs a new cluster must start with `in_sandbox`");
        let name = format!("{role}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let mut spec = ClusterSpec::new(&name).audited().without_controller_manager();
        spec.node = role != "host";
        spec.api_server_flags.extend(flags.iter().map(ToString::to_string));
        let cluster = or_panic(sandbox.add_cluster(&if restorable { spec.restorable() } else { spec }));
        or_panic(sandbox.remove_cluster(&name));
        Server::in_sandbox(cluster)
    }

    /// Waits for a host with Kascade installed and none of its objects.
    pub fn lease_host(&'static self) -> Lease {
        let waiting = |hosts: &mut Hosts| hosts.idle.is_empty() && hosts.spare == 0;
        let mut hosts =
            self.host_returned.wait_while(lock(&self.hosts), waiting).unwrap_or_else(PoisonError::into_inner);
        let idle = hosts.idle.pop();
        hosts.spare -= usize::from(idle.is_none());
        drop(hosts);
        let mut lease = Lease { fleet: self, host: idle, clean: false };
        if lease.host.is_none() {
            let host = self.start_cluster("host", false, &[]);
            host.install();
            lease.host = Some(host);
        }
        lease
    }
}

/// A place in the pool of hosts.
pub(crate) struct Lease {
    fleet: &'static Fleet,
    host: Option<Server>,
    /// Whether the host is fit for the next test. In a sandbox, one that is not is replaced.
    pub clean: bool,
}

impl Lease {
    pub fn host(&self) -> &Server {
        self.host.as_ref().expect("a lease that was handed out has a host")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut hosts = lock(&self.fleet.hosts);
        match self.host.take().filter(|_| self.clean || self.fleet.sandbox.is_none()) {
            Some(host) => hosts.idle.push(host),
            None => hosts.spare += 1,
        }
        self.fleet.host_returned.notify_one();
    }
}

/// The sandbox's errors name their remedy, which `expect` would not print.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, impl std::fmt::Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

pub(crate) fn client_config(file: Kubeconfig) -> kube::Config {
    let config = RUNTIME.block_on(kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()));
    // A proxy in the developer's environment cannot reach loopback.
    let mut config = config.expect("a kubeconfig with a current context");
    config.proxy_url = None;
    config
}
