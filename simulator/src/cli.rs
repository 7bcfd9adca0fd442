//! `halosphere simulate`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use crate::{Config, Estate};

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
    /// Serve a folder written by `govc object.save`
    #[arg(long, value_name = "DIR", conflicts_with_all = ["clusters", "hosts", "vms", "domain", "standalone"])]
    load: Option<PathBuf>,
    /// Delay every request by this many milliseconds
    #[arg(long, value_name = "N", default_value_t = 0)]
    latency_ms: u64,
    /// Write the certificate to this file, for use as `ca_file`
    #[arg(long, value_name = "FILE")]
    cert_out: Option<PathBuf>,
    /// Stop when standard input closes, so as not to outlive the program that started it
    #[arg(long)]
    until_stdin_closes: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { listen, clusters, hosts, vms, domain, standalone, load, .. } = args;
    let estate = Estate { clusters, hosts, vms, domain, standalone };
    let latency = Duration::from_millis(args.latency_ms);
    let endpoint = crate::start(Config { listen, estate, load, latency }).await?;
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
