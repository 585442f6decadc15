//! What more resources, other people's objects and a frozen member cost.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use kascade_integration_tests::{NAMESPACE, SECRET, With, config_map};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    Size, failover,
    report::{median, row, spread},
    rig::{BUILT_IN_COPIES, COPIES, RESOURCES, Rig, resource},
};

pub async fn idle(rig: &mut Rig, size: &Size) -> Result<()> {
    let placed = rig.place(size.resources, 0..3).await?;
    let (writes, cpu) = (rig.controller.metrics()?.writes(), rig.controller.cpu_seconds()?);
    sleep(Duration::from_secs(size.idle_seconds)).await;
    let millicores = (rig.controller.cpu_seconds()? - cpu) * 1e3 / size.idle_seconds.max(1) as f64;
    let work = format!("Writes of an idle fleet of {} resources in {} s", size.resources, size.idle_seconds);
    row(work, (rig.controller.metrics()?.writes() - writes, ""), Some(0.0), format!("{millicores:.0}m of CPU"));

    rig.restart().await?;
    let detail = format!("then {:.1} MB", rig.controller.megabytes()?);
    row("Writes of a restart", (rig.controller.metrics()?.writes(), ""), Some(0.0), detail);
    rig.delete(&placed).await.map(drop)
}

/// What the controller has used for some work, with the Events that it sends afterwards.
#[derive(Clone, Copy)]
pub struct Used {
    pub cpu_seconds: f64,
    host_requests: f64,
    member_requests: f64,
}

/// For placing and for deleting: the seconds, and what was used.
pub type Cost = [(f64, Used); 2];

pub async fn measure<T>(rig: &Rig, work: impl Future<Output = Result<T>>) -> Result<(T, Used)> {
    // A scrape takes CPU time too, so both are outside what is counted.
    let (before, cpu_before) = (rig.controller.metrics()?, rig.controller.cpu_seconds()?);
    let (result, cpu_seconds) = (work.await?, rig.controller.cpu_seconds()? - cpu_before);
    let after = rig.controller.metrics()?;
    let [host_requests, member_requests] = ["kascade_host_requests_total", "kascade_member_requests_total"]
        .map(|name| after.sum(name, &[]) - before.sum(name, &[]));
    Ok((result, Used { cpu_seconds, host_requests, member_requests }))
}

pub fn ten_times(work: &str, few: &[Cost], many: Cost) {
    let figures = |(seconds, used): (f64, Used)| [seconds, used.cpu_seconds, used.host_requests, used.member_requests];
    for (i, verb) in ["placing", "deleting"].into_iter().enumerate() {
        let [time, cpu, host, members] =
            std::array::from_fn(|j| (figures(many[i])[j], median(few.iter().map(|run| figures(run[i])[j]))));
        for (what, (many, few)) in [("Time", time), ("CPU", cpu)] {
            let detail = format!("{many:.2} s against {few:.2} s");
            row(format!("{what} for {verb} {work}"), (many / few, "×"), Some(11.0), detail);
        }
        for (whom, (many, few)) in [("the host", host), ("members", members)] {
            row(format!("Its requests to {whom}"), (many / few, "×"), None, format!("{many} against {few}"));
        }
    }
}

pub async fn scale(rig: &mut Rig, size: &Size) -> Result<()> {
    rig.restart().await?;
    let mut few = Vec::new();
    for _ in 0..size.runs {
        let (placed, placing) = measure(rig, rig.place(size.resources, 0..3)).await?;
        let (seconds, deleting) = measure(rig, rig.delete(&placed)).await?;
        few.push([(placed.seconds, placing), (seconds, deleting)]);
    }
    let (mut placed, placing) = measure(rig, rig.place(size.many_resources, 0..3)).await?;
    row(
        format!("Memory at the peak of placing {}", size.many_resources),
        (rig.controller.peak_megabytes()?, "MB"),
        None,
        "",
    );
    // Here, because placing them takes minutes.
    failover::standby(rig, size, &mut placed).await?;
    let (seconds, deleting) = measure(rig, rig.delete(&placed)).await?;
    let work = format!("{} resources, against {}", size.many_resources, size.resources);
    ten_times(&work, &few, [(placed.seconds, placing), (seconds, deleting)]);
    rig.restart().await
}

/// Of a new process that has one resource on every member, and so watches each.
async fn megabytes_with_one_resource(rig: &mut Rig) -> Result<f64> {
    rig.restart().await?;
    let manifests = json!([config_map("one")]);
    let background = json!({"spec": {"deletion": {"propagationPolicy": "Background"}}});
    let placed = rig.place_these(vec![resource("one", manifests, &rig.members).with(background)]).await?;
    let megabytes = rig.controller.megabytes()?;
    rig.delete(&placed).await?;
    Ok(megabytes)
}

pub async fn bystanders(rig: &mut Rig, size: &Size) -> Result<()> {
    let before = megabytes_with_one_resource(rig).await?;
    let names = crate::rig::names(size.bystanders);
    let (member, theirs) = (rig.members[0].clone(), "/api/v1/namespaces/theirs/configmaps");
    let (host, secrets) = (rig.host.clone(), "/api/v1/namespaces/kascade-system/secrets");
    member.apply_all("/api/v1/namespaces", [NAMESPACE.named("theirs")]).await?;
    let on_member = member.apply_all(theirs, names.iter().map(|it| config_map(it))).await?;
    let on_host = host.apply_all(secrets, names.iter().map(|it| SECRET.named(it))).await?;

    let after = megabytes_with_one_resource(rig).await?;
    let work = format!("Memory for {0} others' ConfigMaps on a member and {0} Secrets on the host", size.bystanders);
    row(work, (after - before, "MB"), None, format!("{after:.1} MB against {before:.1} MB"));
    member.delete_all(theirs, &names, &on_member, "Background").await?;
    host.delete_all(secrets, &names, &on_host, "Background").await
}

/// Against the same three members alone. Beside a fourth that is at work, they would have less of the machine.
pub async fn frozen(rig: &mut Rig, size: &Size) -> Result<()> {
    rig.grow_to(4).await?;
    let (mut alone, mut beside) = (Vec::new(), Vec::new());
    for _ in 0..size.runs {
        for (members, times) in [(0..3, &mut alone), (0..4, &mut beside)] {
            let placed = rig.place(size.resources, members.clone()).await?;
            let frozen = &rig.members[3..members.end];
            frozen.iter().try_for_each(|it| it.cluster.freeze())?;
            let began = Instant::now();
            rig.send_deletes(&placed).await?;
            try_join_all(rig.members[..3].iter().map(|it| it.wait_empty(COPIES, BUILT_IN_COPIES))).await?;
            times.push(began.elapsed().as_secs_f64());

            frozen.iter().try_for_each(|it| it.cluster.thaw())?;
            rig.host.wait_empty(RESOURCES, 0).await?;
            rig.check_clean().await?;
        }
    }
    let slowing = (median(beside.iter().copied()) / median(alone.iter().copied()) - 1.0) * 100.0;
    let detail = format!("{} against {}", spread(&beside, "s"), spread(&alone, "s"));
    row("Slowing of 3 members' deletes by a frozen fourth", (slowing, "%"), Some(10.0), detail);
    Ok(())
}
