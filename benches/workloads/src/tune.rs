//! The search for the policy under which some workloads run fastest.

use anyhow::{Result, ensure};
use itertools::Itertools;
use restride::Policy;

use crate::workload::Measurement;

/// A smaller gain is noise.
const LEAST_GAIN: f64 = 1.003;

/// A change of one setting.
pub struct Gain {
    /// As `name=value`.
    pub change: String,
    pub policy: Policy,
    pub percent: f64,
}

/// Tries each of the `names`' settings a step up and a step down, and gives the change that gains
/// most. `measure` gives each workload's measurements under some policies.
pub fn best_step(
    policy: &Policy,
    names: &[&str],
    measure: impl FnOnce(&[Policy]) -> Result<Vec<Vec<Measurement>>>,
) -> Result<Option<Gain>> {
    let steps = neighbours(policy, names);
    let policies = [policy].into_iter().chain(steps.iter().map(|(_, policy)| policy));
    let workloads = measure(&policies.cloned().collect_vec())?;
    ensure!(!workloads.is_empty(), "no workload fits in memory");

    // The geometric mean of a step's speed over the policy's.
    let speed = |k: usize| {
        let timed = workloads.iter().filter(|all| all[0].bytes > 0);
        let logs: f64 =
            timed.map(|all| (all[0].timing.of_device() / all[k + 1].timing.of_device()).ln()).sum();
        (logs / workloads.len() as f64).exp()
    };
    let speeds = steps.into_iter().enumerate().map(|(k, step)| (speed(k), step));
    let best = speeds.filter(|&(speed, _)| speed >= LEAST_GAIN).max_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.map(|(speed, (change, policy))| Gain {
        change,
        policy,
        percent: 100.0 * (speed - 1.0),
    }))
}

/// The policies one step from `policy`, each with its change. A step is the smallest that parses of
/// about a third and a doubling, or a halving.
fn neighbours(policy: &Policy, names: &[&str]) -> Vec<(String, Policy)> {
    let text = policy.to_string();
    let settings = text.split(',').filter_map(|setting| setting.split_once('='));
    let numbers = settings.filter(|(name, _)| names.contains(name));
    let numbers = numbers.filter_map(|(name, value)| Some((name, value.parse::<usize>().ok()?)));
    let steps = numbers.flat_map(|(name, value)| {
        let up = [value.saturating_add(value / 3), value.saturating_mul(2).max(1)];
        [[value - value / 4, value / 2], up].map(|values| {
            let changes = values
                .into_iter()
                .filter(|&other| other != value)
                .map(|other| format!("{name}={other}"));
            changes
                .filter_map(|change| Some((format!("{text},{change}").parse().ok()?, change)))
                .next()
        })
    });
    steps.flatten().map(|(policy, change)| (change, policy)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_suits_its_setting() {
        let steps =
            neighbours(&Policy::default(), &["flat_threads", "whole_percent", "tile_bytes"]);
        let changes = steps.iter().map(|(change, _)| change).join(" ");
        assert_eq!(
            changes,
            "flat_threads=128 flat_threads=512 tile_bytes=12288 tile_bytes=21845 whole_percent=132"
        );
    }
}
