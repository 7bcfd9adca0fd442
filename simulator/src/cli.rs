//! `halosphere simulate`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use crate::{Config, Estate, Release};

#[derive(clap::Args)]
pub struct Args {
    /// Address to serve HTTPS on; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:8989")]
    listen: SocketAddr,
    /// Number of clusters; with none, each host stands alone in the datacenter
    #[arg(long, default_value_t = Estate::default().clusters)]
    clusters: usize,
    /// Number of hosts in all
    #[arg(long, default_value_t = Estate::default().hosts)]
    hosts: usize,
    /// Number of virtual machines in all
    #[arg(long, default_value_t = Estate::default().vms)]
    vms: usize,
    /// Domain of the hosts' names
    #[arg(long, default_value_t = Estate::default().domain)]
    domain: String,
    /// Be one ESXi host, with no vCenter
    #[arg(long, conflicts_with_all = ["clusters", "hosts"])]
    standalone: bool,
    /// The release that hosts report, with its options and firewall rulesets; several are dealt round the hosts
    #[arg(long, value_enum, value_delimiter = ',', default_values_t = Estate::default().releases)]
    esxi_version: Vec<Release>,
    /// Serve a folder written by `govc object.save`
    #[arg(long, value_name = "DIR", conflicts_with_all = ["clusters", "hosts", "vms", "domain", "standalone", "esxi_version"])]
    load: Option<PathBuf>,
    /// Delay every request by this many milliseconds
    #[arg(long, value_name = "N", default_value_t = 0)]
    latency_ms: u64,
    /// Let the tasks of a method take this many milliseconds; may be repeated
    #[arg(long, value_name = "METHOD=N", value_parser = task_time)]
    task_ms: Vec<(String, Duration)>,
    /// Let properties lag behind a write by this many milliseconds
    #[arg(long, value_name = "N", default_value_t = 0)]
    lag_ms: u64,
    /// Never compress a reply
    #[arg(long)]
    no_gzip: bool,
    /// Write the certificate to this file, for use as `ca_file`
    #[arg(long, value_name = "FILE")]
    cert_out: Option<PathBuf>,
    /// The organisation that the certificate names as its issuer
    #[arg(long, value_name = "NAME")]
    cert_issuer: Option<String>,
    /// Let the certificate expire in this many days
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-10_000..=10_000))]
    cert_days: Option<i32>,
    /// Stop when standard input closes, so as not to outlive the program that started it
    #[arg(long)]
    until_stdin_closes: bool,
}

fn task_time(text: &str) -> Result<(String, Duration), &'static str> {
    let parsed = text
        .split_once('=')
        .and_then(|(method, ms)| Some((method.into(), Duration::from_millis(ms.parse().ok()?))));
    parsed.ok_or("give a method and milliseconds, as in EnterMaintenanceMode_Task=14000")
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { listen, clusters, hosts, vms, domain, standalone, load, .. } = args;
    let estate = Estate { clusters, hosts, vms, domain, standalone, releases: args.esxi_version };
    let latency = Duration::from_millis(args.latency_ms);
    let endpoint = crate::start(Config {
        listen,
        estate,
        load,
        latency,
        task_times: args.task_ms,
        lag: Duration::from_millis(args.lag_ms),
        gzip: !args.no_gzip,
        cert_issuer: args.cert_issuer,
        cert_days: args.cert_days,
    })
    .await?;
    if let Some(file) = args.cert_out {
        std::fs::write(&file, &endpoint.certificate)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    println!("{}", serde_json::to_string(&endpoint)?);
    if args.until_stdin_closes {
        tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    } else {
        tokio::signal::ctrl_c().await?;
    }
    Ok(ExitCode::SUCCESS)
}
