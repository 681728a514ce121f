//! The results, as JSON lines or as a table for each group.

use std::io::Write;

use anyhow::{Result, ensure};
use comfy_table::{CellAlignment, Table, presets};
use restride_workloads::{Device, Measurement, NoRoom, size};
use serde::Serialize;
use serde_json::json;

pub struct Report<'a, W> {
    out: &'a mut W,
    device: &'static str,
    policies: &'a [String],
    json: bool,
    rows: Vec<(String, Result<Vec<Measurement>, NoRoom>)>,
    wrong: Vec<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    device: &'a str,
    kernel: &'a str,
    bytes: usize,
    seconds: f64,
    share_of_memcpy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph_share_of_memcpy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sector_limit: Option<f64>,
    verified: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    policy: &'a str,
}

impl<'a, W: Write> Report<'a, W> {
    pub fn new(
        out: &'a mut W,
        device: &Device,
        policies: &'a [String],
        json: bool,
    ) -> Result<Self> {
        if !json {
            writeln!(
                out,
                "On {}. A share is speed over that of a memcpy of as many bytes.",
                device.name()?
            )?;
            if matches!(device, Device::Cuda(_)) {
                let limit = "A limit is the share that moving whole sectors allows.";
                writeln!(
                    out,
                    "Under 64 MiB both are timed between foreign kernels in a CUDA graph, and a \
                     plain kernel stands in for a memcpy that is slower. {limit}"
                )?;
            }
            for (k, policy) in policies.iter().enumerate().filter(|_| policies.len() > 1) {
                writeln!(
                    out,
                    "policy {k}: {}",
                    if policy.is_empty() { "default" } else { policy }
                )?;
            }
        }
        Ok(Self { out, device: device.kind(), policies, json, rows: vec![], wrong: vec![] })
    }

    pub fn add(&mut self, name: &str, outcome: Result<Vec<Measurement>, NoRoom>) -> Result<()> {
        if outcome.iter().flatten().any(|measurement| !measurement.verified) {
            self.wrong.push(name.into());
        }
        match outcome {
            _ if !self.json => self.rows.push((name.escape_debug().to_string(), outcome)),
            Err(reason) => {
                writeln!(self.out, "{}", json!({"name": name, "skipped": reason.to_string()}))?
            }
            Ok(measurements) => {
                for (m, policy) in measurements.iter().zip(self.policies) {
                    let &Measurement { ref kernel, bytes, timing, sector_limit, verified, .. } = m;
                    let (device, share_of_memcpy) = (self.device, m.share());
                    let line = Line {
                        name,
                        device,
                        kernel,
                        bytes,
                        seconds: timing.seconds,
                        share_of_memcpy,
                        graph_seconds: timing.in_graph,
                        graph_share_of_memcpy: m.graph_share(),
                        sector_limit,
                        verified,
                        policy,
                    };
                    writeln!(self.out, "{}", serde_json::to_string(&line)?)?;
                }
            }
        }
        Ok(())
    }

    pub fn end_group(&mut self, name: &str) -> Result<()> {
        if self.json {
            return Ok(());
        }
        let (rows, policies) = (std::mem::take(&mut self.rows), 0..self.policies.len());
        let heading =
            |k| if self.policies.len() > 1 { format!("share {k}") } else { "share".into() };
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        let first = [name, "kernel", "size", "time", "limit", "result"].map(String::from);
        table.set_header(first.into_iter().chain(policies.clone().map(heading)));
        for (name, outcome) in &rows {
            table.add_row(
                outcome
                    .as_ref()
                    .map_or_else(|_| vec![name.clone(), "skipped".into()], |all| row(name, all)),
            );
        }
        let means = policies.map(|k| {
            let shares = rows.iter().filter_map(|(_, outcome)| {
                outcome.as_ref().ok().and_then(|all| shown_share(&all[k]))
            });
            let (sum, count) = shares.fold((0.0, 0), |(sum, n), share| (sum + share.ln(), n + 1));
            share_text((count > 0).then(|| (sum / f64::from(count)).exp()))
        });
        table.add_row(
            ["geometric mean", "", "", "", "", ""].map(String::from).into_iter().chain(means),
        );
        table.column_iter_mut().skip(2).for_each(|c| c.set_cell_alignment(CellAlignment::Right));
        writeln!(self.out, "\n{}", table.trim_fmt())?;
        for (name, outcome) in &rows {
            if let Err(reason) = outcome {
                writeln!(self.out, "skipped {name}: {reason}")?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.wrong.is_empty(), "wrong results in {:?}", self.wrong);
        Ok(())
    }
}

/// The kernel and time are those of the first policy.
fn row(name: &str, all: &[Measurement]) -> Vec<String> {
    let result = if all.iter().all(|measurement| measurement.verified) { "ok" } else { "WRONG" };
    let size = size(all[0].bytes).to_string();
    let time = format!("{:.1} us", all[0].timing.of_device() * 1e6);
    let first = [
        name.into(),
        all[0].kernel.clone(),
        size,
        time,
        share_text(all[0].sector_limit),
        result.into(),
    ];
    first
        .into_iter()
        .chain(all.iter().map(|measurement| share_text(shown_share(measurement))))
        .collect()
}

fn shown_share(measurement: &Measurement) -> Option<f64> {
    measurement.graph_share().or(measurement.share())
}

fn share_text(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{share:.3}"))
}
