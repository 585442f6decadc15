//! What hundreds of members cost. They are simulated, on the API servers of the three real ones.

use std::time::Duration;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{FutureExt, future::try_join_all};
use http::Method;
use kascade_integration_tests::{SECRET, With, config_map};
use kascade_sandbox::SimulatedMember;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    Size,
    growth::{Cost, measure, ten_times},
    report::{median, row, spread},
    rig::{COPIES, Placed, RESOURCES, Rig, names, resource_on},
    server::{Server, until},
};

const PAUSE: Duration = Duration::from_millis(250);
/// Fewer than the requests of a scan for strays.
const SCAN: f64 = 60.0;
const MEMBERS: &str = "/apis/kascade.dev/v1beta1/memberclusters";
const ALL_CONFIG_MAPS: &str = "/api/v1/configmaps";

struct Fleet<'a> {
    rig: &'a mut Rig,
    size: &'a Size,
    members: Vec<SimulatedMember>,
}

/// It leaves the members joined and the last resources placed, so it is the last part.
pub async fn many(rig: &mut Rig, size: &Size) -> Result<()> {
    rig.restart().await?;
    // They would report every copy of the simulated members as a stray.
    let real = Vec::from_iter(rig.members.iter().map(|member| member.cluster.name().to_owned()));
    rig.host.send_each(Method::DELETE, &real, |name| (format!("{MEMBERS}/{name}"), Value::Null)).await?;
    rig.host.wait_empty(MEMBERS, 0).await?;
    let (mut fleet, all) = (Fleet { rig, size, members: Vec::new() }, size.many_members);
    fleet.grow_to(3).await?;
    let placed = fleet.place(size.resources_on_many, 3).await?;
    let among_few = fleet.cost_of_an_event(&placed).await?;
    fleet.rig.delete(&placed).await?;

    fleet.grow_to(all / 10).await?;
    let (mut few, mut few_floors) = (Vec::new(), Vec::new());
    for _ in 0..size.runs {
        few.push(fleet.place_and_delete().await?);
        few_floors.push(fleet.floor().await?);
    }
    let before = fleet.rig.controller.megabytes()?;
    fleet.grow_to(all).await?;
    let after = fleet.rig.controller.megabytes()?;
    row(
        "Memory for each idle member",
        ((after - before) / (all - all / 10) as f64, "MB"),
        None,
        format!("{after:.0} MB with {all}"),
    );
    ten_times(&format!("on {all} members, against {}", all / 10), &few, fleet.place_and_delete().await?);
    let (floor, few_floor) = (fleet.floor().await?, median(few_floors));
    let detail = format!("{floor:.2} s against {few_floor:.2} s");
    row("The same for applies that are sent straight to them", (floor / few_floor, "×"), None, detail);
    fleet.freeze_a_tenth().await?;

    let placed = fleet.place(size.resources_on_many, all).await?;
    fleet.report_at_rest(&placed).await?;
    let among_all = fleet.cost_of_an_event(&placed).await?;
    let detail = format!("{among_all:.2} ms against {among_few:.2} ms");
    row(
        format!("CPU to put one copy's drift back among {all} members, against 3"),
        (among_all / among_few, "×"),
        None,
        detail,
    );
    fleet.report_limits(&placed).await
}

impl Fleet<'_> {
    /// Returns when all are ready, and have been scanned for strays.
    async fn grow_to(&mut self, count: usize) -> Result<()> {
        let (first, host) = (self.members.len(), &self.rig.host);
        for (i, real) in self.rig.members[..3].iter().enumerate() {
            let names =
                Vec::from_iter((first..count).filter(|number| number % 3 == i).map(|number| format!("sim-{number}")));
            self.members.extend(SimulatedMember::start_all(&real.cluster, &names, "bench").await?);
        }
        // In the order of their numbers, so that any part of them is spread evenly over the real clusters.
        self.members.sort_by_key(|member| (member.access().name.len(), member.access().name.clone()));
        let new = || self.members[first..].iter().map(SimulatedMember::access);
        let secrets = new().map(|access| {
            let kubeconfig = BASE64_STANDARD.encode(access.kubeconfig().to_string());
            SECRET.named(&access.name).with(json!({"data": {"kubeconfig": kubeconfig}}))
        });
        host.apply_all("/api/v1/namespaces/kascade-system/secrets", secrets).await?;
        let clusters = new().map(|access| {
            let spec = json!({"kubeconfigSecretRef": {"namespace": "kascade-system", "name": access.name}});
            json!({"apiVersion": kascade_api::API_VERSION, "kind": "MemberCluster", "metadata": {"name": access.name}, "spec": spec})
        });
        host.apply_all(MEMBERS, clusters).await?;
        self.wait_ready().await
    }

    async fn wait_ready(&self) -> Result<()> {
        let ready = || anyhow::Ok(self.rig.controller.metrics()?.sum("kascade_member_ready", &["sim-"]));
        until("the members", PAUSE * 4, async || Ok(ready()? == self.members.len() as f64)).await?;
        let scanned = || anyhow::Ok(self.rig.controller.metrics()?.count_over(SCAN, "kascade_member_requests_total"));
        until("the scans", PAUSE * 4, async || Ok(scanned()? >= self.members.len())).await?;
        self.rig.wait_quiet().await
    }

    async fn place(&self, resources: usize, members: usize) -> Result<Placed> {
        let clusters = || self.members[..members].iter().map(|member| member.access().name.as_str());
        // A Foreground delete would mostly time three garbage collectors that do the work of hundreds.
        let background = json!({"spec": {"deletion": {"propagationPolicy": "Background"}}});
        let resource =
            |name: String| resource_on(&name, json!([config_map(&name)]), clusters()).with(background.clone());
        let resources = names(resources).into_iter().map(resource);
        self.rig.place_these(resources.collect()).await
    }

    async fn place_and_delete(&self) -> Result<Cost> {
        let (placed, placing) =
            measure(self.rig, self.place(self.size.resources_on_many / 10, self.members.len())).await?;
        let (seconds, deleting) = measure(self.rig, self.rig.delete(&placed)).await?;
        Ok([(placed.seconds, placing), (seconds, deleting)])
    }

    async fn connect(&self, count: usize) -> Result<Vec<Server>> {
        let connect = async |(member, real): (&SimulatedMember, &Server)| {
            let server =
                Server::with(serde_json::from_value(member.access().kubeconfig())?, real.cluster.clone()).await?;
            server.get("/version").await.map(|_| server)
        };
        try_join_all(self.members[..count].iter().zip(self.rig.members[..3].iter().cycle()).map(connect)).await
    }

    /// The seconds that the applies of [`Fleet::place_and_delete`] take by themselves.
    async fn floor(&self) -> Result<f64> {
        let (members, names) = (self.connect(self.members.len()).await?, &names(self.size.resources_on_many / 10));
        let (mut uids, began) = (Vec::new(), Instant::now());
        for name in names {
            uids.push(try_join_all(members.iter().map(|it| it.apply_all(COPIES, [config_map(name)]))).await?);
        }
        let seconds = began.elapsed().as_secs_f64();
        for (name, uids) in names.chunks(1).zip(&uids) {
            try_join_all(members.iter().zip(uids).map(|(it, uid)| it.delete_all(COPIES, name, uid, "Background")))
                .await?;
        }
        Ok(seconds)
    }

    async fn stored_config_maps(&self) -> Result<usize> {
        Ok(try_join_all(self.rig.members[..3].iter().map(|it| it.count(ALL_CONFIG_MAPS))).await?.into_iter().sum())
    }

    /// Against the other nine tenths alone, which have as much of the machine.
    async fn freeze_a_tenth(&self) -> Result<()> {
        let (resources, all) = (self.size.resources_on_many / 10, self.members.len());
        let (others, mut alone, mut beside) = (all - all / 10, Vec::new(), Vec::new());
        for _ in 0..self.size.runs {
            for (members, times) in [(others, &mut alone), (all, &mut beside)] {
                let (placed, frozen) = (self.place(resources, members).await?, &self.members[others..members]);
                let left = self.stored_config_maps().await? - resources * others;
                frozen.iter().for_each(SimulatedMember::freeze);
                let began = Instant::now();
                self.rig.send_deletes(&placed).await?;
                until("the copies to go", PAUSE, async || Ok(self.stored_config_maps().await? <= left)).await?;
                times.push(began.elapsed().as_secs_f64());
                frozen.iter().for_each(SimulatedMember::thaw);
                self.rig.host.wait_empty(RESOURCES, 0).await?;
                self.rig.check_clean().await?;
            }
        }
        let slowing = (median(beside.iter().copied()) / median(alone.iter().copied()) - 1.0) * 100.0;
        let detail = format!("{} against {}", spread(&beside, "s"), spread(&alone, "s"));
        row(
            format!("Slowing of {others} members' deletes by {} frozen ones", all - others),
            (slowing, "%"),
            Some(20.0),
            detail,
        );
        Ok(())
    }

    /// The share of a core that the controller uses with nothing to do.
    async fn idle_load(&self, seconds: u64) -> Result<f64> {
        let began = Instant::now();
        let ((), used) = measure(self.rig, sleep(Duration::from_secs(seconds)).map(Ok)).await?;
        Ok(used.cpu_seconds / began.elapsed().as_secs_f64())
    }

    async fn report_at_rest(&self, placed: &Placed) -> Result<()> {
        let (controller, work) = (
            &self.rig.controller,
            format!("{} resources on each of {} members", placed.names.len(), self.members.len()),
        );
        let detail = format!("{:.0} MB afterwards; placed in {:.0} s", controller.megabytes()?, placed.seconds);
        row(format!("Memory at the peak of {work}"), (controller.peak_megabytes()?, "MB"), Some(300.0), detail);
        let writes = controller.metrics()?.writes();
        let load = self.idle_load(2 * self.size.idle_seconds).await?;
        let detail = format!("{} writes in {} s", controller.metrics()?.writes() - writes, 2 * self.size.idle_seconds);
        row("CPU of that fleet when idle", (load * 100.0, "% of a core"), Some(5.0), detail);
        Ok(())
    }

    /// In milliseconds, beyond what the controller uses anyway. Every copy on three members is edited once.
    async fn cost_of_an_event(&self, placed: &Placed) -> Result<f64> {
        let idle_load = self.idle_load(self.size.idle_seconds / 3).await?;
        let members = self.connect(3).await?;
        let edit = async |member: &Server, name: &str| {
            let path = format!("{COPIES}/{name}");
            let data = member.get(&path).await?["data"].take();
            let edited = Value::from_iter(data.as_object().into_iter().flatten().map(|(key, _)| (key, "edited")));
            member.send(Method::PATCH, &path, json!({"data": edited})).await?;
            until("the repair", Duration::from_millis(3), async || Ok(member.get(&path).await?["data"] == data)).await
        };
        let edit_all = async {
            for (member, name) in members.iter().flat_map(|member| placed.names.iter().map(move |name| (member, name)))
            {
                edit(member, name).await?;
            }
            Ok(())
        };
        let began = Instant::now();
        let ((), used) = measure(self.rig, edit_all).await?;
        Ok((used.cpu_seconds - idle_load * began.elapsed().as_secs_f64()) * 1e3
            / (members.len() * placed.names.len()) as f64)
    }

    async fn report_limits(&self, placed: &Placed) -> Result<()> {
        let (rig, name) = (&*self.rig, &placed.names[0]);
        for arguments in [&["status", "-A"][..], &["status", name, "-n", "bench"]] {
            let began = Instant::now();
            rig.kascade(arguments)?;
            row(format!("`kascade {}`", arguments.join(" ")), (began.elapsed().as_secs_f64(), "s"), None, "");
        }
        let began = Instant::now();
        let series = rig.controller.metrics()?.series();
        let detail = format!("{series} in all; a scrape takes {} ms", began.elapsed().as_millis());
        row("Series of metrics for each member", (series as f64 / self.members.len() as f64, ""), None, detail);

        let kilobytes = |object: &Value| object.to_string().len() as f64 / 1e3;
        let resource = rig.host.get(&format!("{RESOURCES}/{name}")).await?;
        row("One of the resources, with its status", (kilobytes(&resource), "kB"), Some(1400.0), "");
        let end = rig.host.watch_end(RESOURCES, name).await?;
        let began = Instant::now();
        rig.host.delete_all(RESOURCES, &placed.names[..1], &placed.uids[..1], "Background").await?;
        end.await?;
        row("Deleting it", (began.elapsed().as_secs_f64(), "s"), None, "");
        let uid = placed.uids[0].as_str().unwrap_or_default();
        let receipts =
            format!("/apis/kascade.dev/v1beta1/receipts?labelSelector={}={uid}", kascade_api::marks::OWNER_UID);
        row("Its receipt", (kilobytes(&rig.host.get(&receipts).await?["items"][0]), "kB"), Some(1400.0), "");
        Ok(())
    }
}
