//! Clusters, and the compute resource that wraps a host outside any.

use super::{allocate, entity};
use crate::model::{Ref, Value, data};
use crate::world::World;

/// A new cluster's `configurationEx`: DRS and HA are off.
pub fn defaults() -> Value {
    data!("ClusterConfigInfoEx" {
        vmSwapPlacement: "vmDirectory",
        dasConfig: data!("ClusterDasConfigInfo" {
            enabled: false,
            vmMonitoring: "vmMonitoringDisabled",
            hostMonitoring: "enabled",
            vmComponentProtecting: "disabled",
            admissionControlEnabled: true,
            admissionControlPolicy: data!("ClusterFailoverResourcesAdmissionControlPolicy" {
                resourceReductionToToleratePercent: 100, cpuFailoverResourcesPercent: 0,
                memoryFailoverResourcesPercent: 0, failoverLevel: 1, autoComputePercentages: true,
            }),
            hBDatastoreCandidatePolicy: "allFeasibleDsWithUserPreference",
            defaultVmSettings: data!("ClusterDasVmSettings" {
                restartPriority: "medium", isolationResponse: "none",
                vmToolsMonitoringSettings: data!("ClusterVmToolsMonitoringSettings" {
                    enabled: false, vmMonitoring: "vmMonitoringDisabled", clusterSettings: true,
                    failureInterval: 30, minUpTime: 120, maxFailures: 3, maxFailureWindow: -1,
                }),
            }),
        }),
        drsConfig: data!("ClusterDrsConfigInfo" {
            enabled: false,
            enableVmBehaviorOverrides: true,
            defaultVmBehavior: "fullyAutomated",
            vmotionRate: 3,
        }),
    })
}

pub fn add(world: &mut World, folder: &Ref, name: &str) -> Ref {
    let cluster = world.allocate("ClusterComputeResource", "domain-c");
    add_resource(world, &cluster, folder, name);
    configure(world, &cluster, defaults());
    let summary = data!("ClusterComputeResourceSummary" { overallStatus: "green", currentFailoverLevel: 0, numVmotions: 0 });
    world.set(&cluster, "summary", summary);
    world.set(&cluster, "lifecycleManaged", false);
    world.set(&cluster, "configManagerEnabled", false);
    cluster
}

/// Sets `configurationEx`, and the older property that repeats it.
pub fn configure(world: &mut World, cluster: &Ref, config: Value) {
    world.set(cluster, "configuration.dasConfig", config.get("dasConfig"));
    world.set(cluster, "configuration.drsConfig", config.get("drsConfig"));
    world.set(cluster, "configurationEx", config);
}

pub fn add_single(world: &mut World, folder: &Ref, name: &str) -> Ref {
    let resource = allocate(world, "ComputeResource", "domain-s", "ha-compute-res");
    add_resource(world, &resource, folder, name);
    world.set(&resource, "configurationEx.vmSwapPlacement", "vmDirectory");
    world.set(&resource, "summary.overallStatus", "green");
    resource
}

fn add_resource(world: &mut World, resource: &Ref, folder: &Ref, name: &str) {
    let pool = allocate(world, "ResourcePool", "resgroup-", "ha-root-pool");
    world.insert(resource, entity(resource.ty.name, Some(folder), name).with("resourcePool", &pool));
    world.insert(&pool, entity("ResourcePool", Some(resource), "Resources").with("owner", resource));
}
