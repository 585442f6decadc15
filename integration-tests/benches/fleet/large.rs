//! What one large resource costs, and one that is past a limit.

use std::{io::Write, time::Duration};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use kascade_integration_tests::{With, config_map};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    Size,
    growth::{measure, ten_times},
    report::row,
    rig::{RESOURCES, Rig, names, resource},
};

fn config_maps(count: usize) -> Value {
    names(count).iter().map(|name| config_map(name)).collect()
}

pub async fn manifests(rig: &mut Rig, size: &Size) -> Result<()> {
    rig.restart().await?;
    let cost = async |count| {
        let large = resource("large", config_maps(count), &rig.members[..3]);
        let (placed, placing) = measure(rig, rig.place_these(vec![large])).await?;
        let (seconds, deleting) = measure(rig, rig.delete(&placed)).await?;
        anyhow::Ok([(placed.seconds, placing), (seconds, deleting)])
    };
    let mut few = Vec::new();
    for _ in 0..size.runs {
        few.push(cost(size.manifests).await?);
    }
    let work = format!("{} manifests, against {}", 10 * size.manifests, size.manifests);
    ten_times(&work, &few, cost(10 * size.manifests).await?);
    Ok(())
}

fn packed(yaml: &str) -> Result<Value> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(yaml.as_bytes())?;
    Ok(json!({"manifests": null, "manifestsGzip": BASE64_STANDARD.encode(encoder.finish()?)}))
}

pub async fn limits(rig: &mut Rig, size: &Size) -> Result<()> {
    let patched = |patch: Vec<Value>| {
        let overrides = json!([{"clusterSelector": {}, "target": {}, "patch": patch}]);
        json!({"manifests": config_maps(200), "overrides": overrides})
    };
    let doublings = (0..15).map(|i| json!({"op": "copy", "from": "/data", "path": format!("/data/{i}")}));
    let moves = (0..5000).flat_map(|_| [("/data", "/x"), ("/x", "/data")]);
    let moves = moves.map(|(from, path)| json!({"op": "move", "from": from, "path": path}));
    let cases = [
        ("text that unpacks to 17 MiB", packed(&"#".repeat(17 << 20))?),
        ("overrides that double 200 manifests 15 times", patched(doublings.collect())),
        ("10,000 patch operations on 200 manifests", patched(moves.collect())),
        ("YAML of 300,000 maps", packed(&"- a: 1\n".repeat(300_000))?),
        ("YAML of over a million values", packed(&"- 1\n".repeat(1_100_000))?),
    ];
    for (what, spec) in cases.into_iter().take(size.costly_specs) {
        rig.restart().await?;
        let costly = resource("costly", json!([]), &rig.members[..1]).with(json!({"spec": spec}));
        let uids = rig.host.apply_all(RESOURCES, [costly]).await?;
        let began = Instant::now();
        let mut longest_scrape = Duration::ZERO;
        loop {
            let asked = Instant::now();
            let stalled = rig.controller.metrics()?.sum("kascade_resources", &["\"stalled\""]);
            longest_scrape = longest_scrape.max(asked.elapsed());
            if stalled > 0.0 {
                break;
            }
            anyhow::ensure!(began.elapsed() < Duration::from_secs(300), "{what} was not refused");
            sleep(Duration::from_millis(50)).await;
        }
        let (peak, scrape) = (rig.controller.peak_megabytes()?, longest_scrape.as_millis());
        let detail = format!("peak {peak:.0} MB; the slowest scrape took {scrape} ms");
        row(format!("Refusing {what}"), (began.elapsed().as_secs_f64(), "s"), Some(2.0), detail);
        rig.host.delete_all(RESOURCES, &["costly".into()], &uids, "Background").await?;
        rig.host.wait_empty(RESOURCES, 0).await?;
    }
    Ok(())
}
