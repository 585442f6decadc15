//! Deletes on three members, each in turn with its floor.

use anyhow::Result;
use futures::future::try_join_all;
use kascade_integration_tests::config_map;
use kascade_sandbox::Cluster;
use tokio::{task::block_in_place, time::Instant};

use crate::{
    Size,
    controller::cpu_seconds,
    report::{median, row, spread},
    rig::{BUILT_IN_COPIES, RESOURCES, Rig, names},
    server::Server,
};

const FLOOR: &str = "/api/v1/namespaces/floor/configmaps";

pub async fn single(rig: &mut Rig, size: &Size) -> Result<()> {
    let (mut floors, mut ours, names) = (Vec::new(), Vec::new(), names(1));
    for _ in 0..size.singles {
        let uids = try_join_all(rig.members.iter().map(|it| it.apply_all(FLOOR, [config_map(&names[0])]))).await?;
        let ends = try_join_all(rig.members.iter().map(|it| it.watch_end(FLOOR, &names[0]))).await?;
        rig.wait_quiet().await?;
        let began = Instant::now();
        try_join_all(rig.members.iter().zip(&uids).map(|(it, uids)| it.delete_all(FLOOR, &names, uids, "Foreground")))
            .await?;
        try_join_all(ends).await?;
        floors.push(began.elapsed().as_secs_f64() * 1e3);

        let placed = rig.place(1, 0..3).await?;
        let end = rig.host.watch_end(RESOURCES, &names[0]).await?;
        let began = Instant::now();
        rig.send_deletes(&placed).await?;
        end.await?;
        ours.push(began.elapsed().as_secs_f64() * 1e3);
        rig.check_clean().await?;
    }
    against_floor("One resource, until the host object is gone", &ours, &floors, "ms", Some(2.5));
    Ok(())
}

pub fn against_floor(work: &str, ours: &[f64], floors: &[f64], unit: &str, most: Option<f64>) {
    let ratio = median(ours.iter().copied()) / median(floors.iter().copied());
    row(work, (ratio, "× floor"), most, format!("{}; floor {}", spread(ours, unit), spread(floors, unit)));
}

/// The seconds that the same applies and DELETEs take when they are sent straight to the members.
pub async fn floor(members: &[Server], count: usize) -> Result<[f64; 2]> {
    let (names, began) = (&names(count), Instant::now());
    let uids =
        try_join_all(members.iter().map(|it| it.apply_all(FLOOR, names.iter().map(|name| config_map(name))))).await?;
    let (placing, began) = (began.elapsed(), Instant::now());
    let delete = async |(member, uids): (&Server, &Vec<_>)| {
        member.delete_all(FLOOR, names, uids, "Foreground").await?;
        member.wait_empty(FLOOR, BUILT_IN_COPIES).await
    };
    try_join_all(members.iter().zip(&uids).map(delete)).await?;
    Ok([placing, began.elapsed()].map(|it| it.as_secs_f64()))
}

/// Requests to members and to the host, then CPU seconds of the controller, the members and the host.
fn used(rig: &Rig) -> Result<[f64; 5]> {
    let (metrics, cpu) = (rig.controller.metrics()?, |it: &Server| cpu_seconds(it.cluster.api_server_id()));
    let [members, host] =
        ["kascade_member_requests_total", "kascade_host_requests_total"].map(|it| metrics.sum(it, &[]));
    Ok([members, host, rig.controller.cpu_seconds()?, rig.members.iter().map(cpu).sum::<Result<_>>()?, cpu(&rig.host)?])
}

pub async fn bulk(rig: &mut Rig, size: &Size) -> Result<()> {
    rig.restart().await?;
    let (count, idle) = (size.resources, rig.controller.megabytes()?);
    let (mut floors, mut ours, mut costs, mut placing_costs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..size.runs {
        floors.push(floor(&rig.members, count).await?);
        let at_first = used(rig)?;
        let placed = rig.place(count, 0..3).await?;
        let before = used(rig)?;
        placing_costs.push(std::array::from_fn::<_, 5, _>(|i| before[i] - at_first[i]));
        ours.push([placed.seconds, rig.delete(&placed).await?]);
        let after = used(rig)?;
        costs.push(std::array::from_fn::<_, 5, _>(|i| after[i] - before[i]));
    }
    let column = |runs: &[[f64; 2]], i: usize| Vec::from_iter(runs.iter().map(|run| run[i]));

    let work = format!("{count} resources on 3 members, until copies and host objects are gone");
    against_floor(&work, &column(&ours, 1), &column(&floors, 1), "s", Some(2.0));
    report_costs(&costs, count);
    row("Memory, idle", (idle, "MB"), None, "resident");
    row("Memory at its peak", (rig.controller.peak_megabytes()?, "MB"), Some(50.0), "over all runs, placing included");
    against_floor(
        &format!("Placing the {count}, until all are Ready"),
        &column(&ours, 0),
        &column(&floors, 0),
        "s",
        Some(3.0),
    );
    report_costs(&placing_costs, count);
    Ok(())
}

/// Each run is a difference of two readings by [`used`].
fn report_costs(runs: &[[f64; 5]], resources: usize) {
    let [to_members, to_host, controller, members, host] = std::array::from_fn(|i| median(runs.iter().map(|it| it[i])));
    row("Its member requests per copy", (to_members / (3 * resources) as f64, ""), None, "with probes and watches");
    row("Its host requests per resource", (to_host / resources as f64, ""), None, "with Events");
    let detail = format!("{controller:.2} s; the members' {members:.2} s, the host's {host:.2} s");
    row("Its controller CPU, of the member API servers'", (controller / members, "×"), None, detail);
}

/// The floor is then the collectors' rate limit, which varies too little to need more than one run.
pub async fn stock(rig: &mut Rig, size: &Size) -> Result<()> {
    let restart_collectors = |start: fn(&Cluster) -> Result<(), kascade_sandbox::Error>| {
        rig.members.iter().for_each(|member| member.cluster.stop_controller_manager());
        block_in_place(|| rig.members.iter().try_for_each(|member| start(&member.cluster)))
    };
    restart_collectors(Cluster::start_stock_controller_manager)?;
    // A collector that has finished one delete has started.
    floor(&rig.members, 1).await?;
    let [_, floor_seconds] = floor(&rig.members, size.resources).await?;
    let placed = rig.place(size.resources, 0..3).await?;
    let before = used(rig)?;
    let seconds = rig.delete(&placed).await?;
    let requests = (used(rig)?[0] - before[0]) / (3 * size.resources) as f64;
    let detail = format!("{seconds:.1} s; floor {floor_seconds:.1} s; {requests:.1} member requests per copy");
    row("The same, with the collectors' stock rate limit", (seconds / floor_seconds, "× floor"), Some(0.5), detail);
    restart_collectors(Cluster::start_controller_manager)?;
    floor(&rig.members, 1).await.map(drop)
}
