//! The grains that vSphere's properties give, under Salt's classic names.

use serde_json::{Map, Value, json};

use crate::vsphere::Element;

pub const HOST_PATHS: &[&str] = &[
    "summary.config.product",
    "summary.hardware",
    "hardware.systemInfo",
    "hardware.biosInfo",
    "config.network.dnsConfig",
    "config.network.vnic",
    "config.dateTimeInfo",
];

/// The grains in one of [`HOST_PATHS`]. Null stands for one that the value does not give.
pub fn of_host(path: &str, value: Option<&Element>) -> Map<String, Value> {
    let text =
        |path| value.and_then(|value| value.text_at(path)).map(str::trim).filter(|text| !text.is_empty());
    let number = |path| text(path).and_then(|text| text.parse::<i64>().ok());
    let grains = match path {
        "summary.config.product" => {
            let mut grains = of_product(|field| text(field).unwrap_or_default());
            grains.insert("kernel".into(), "VMkernel".into());
            return grains;
        }
        "summary.hardware" => json!({
            "manufacturer": text("vendor"), "productname": text("model"), "cpu_model": text("cpuModel"),
            "num_cpu_sockets": number("numCpuPkgs"), "num_cpu_cores": number("numCpuCores"),
            "num_cpus": number("numCpuThreads"), "mem_total": number("memorySize").map(|bytes| bytes >> 20),
        }),
        "hardware.systemInfo" => {
            json!({"serialnumber": text("serialNumber").or_else(|| service_tag(value?))})
        }
        "hardware.biosInfo" => {
            let date = text("releaseDate").and_then(|date| date.get(..10)?.parse::<chrono::NaiveDate>().ok());
            json!({"biosversion": text("biosVersion"), "biosreleasedate": date.map(|date| date.format("%m/%d/%Y").to_string())})
        }
        "config.network.dnsConfig" => {
            let fqdn = text("hostName")
                .map(|host| text("domainName").map_or(host.into(), |domain| format!("{host}.{domain}")));
            json!({"host": text("hostName"), "domain": value.map(|_| text("domainName").unwrap_or_default()), "fqdn": fqdn})
        }
        "config.network.vnic" => interfaces(value),
        "config.dateTimeInfo" => json!({"timezone": text("timeZone.name")}),
        _ => json!({}),
    };
    grains.as_object().cloned().unwrap_or_default()
}

/// From the fields of an `AboutInfo`.
pub fn of_product<'a>(about: impl Fn(&'static str) -> &'a str) -> Map<String, Value> {
    let text = |field| Some(about(field)).filter(|text| !text.is_empty());
    let release: Option<Vec<i64>> =
        text("version").map(|text| text.split('.').map_while(|part| part.parse().ok()).collect());
    let major = release.as_ref().and_then(|release| release.first().copied());
    let grains = json!({
        "osfullname": text("fullName"), "osrelease": text("version"), "osrelease_info": release,
        "osmajorrelease": major, "osbuild": text("build"),
    });
    grains.as_object().cloned().unwrap_or_default()
}

/// From a host's `summary.hardware`. Boards that were never given a UUID report one of a few placeholders.
pub fn hardware_uuid(hardware: Option<&Element>) -> Option<String> {
    let uuid = hardware?.text_at("uuid")?.trim().to_lowercase();
    let is_blank = uuid.chars().all(|c| matches!(c, '0' | 'f' | '-'));
    (!is_blank && !uuid.ends_with("-0006-000700080009")).then_some(uuid)
}

fn service_tag(info: &Element) -> Option<&str> {
    let tagged =
        |key| info.all("otherIdentifyingInfo").find(|other| other.text_at("identifierType.key") == Some(key));
    Some(tagged("SerialNumberTag").or_else(|| tagged("ServiceTag"))?.text_at("identifierValue")?.trim())
}

fn interfaces(nics: Option<&Element>) -> Value {
    let Some(nics) = nics else {
        return json!({"ipv4": null, "ip4_interfaces": null, "hwaddr_interfaces": null});
    };
    let (mut all, mut addresses, mut macs) = (Vec::new(), Map::new(), Map::new());
    for nic in &nics.children {
        let device = nic.text_at("device").unwrap_or_default();
        let address = nic.text_at("spec.ip.ipAddress").filter(|address| !matches!(*address, "" | "0.0.0.0"));
        all.extend(address);
        addresses.insert(device.into(), address.as_slice().into());
        macs.insert(device.into(), nic.text_at("spec.mac").unwrap_or_default().into());
    }
    all.sort_unstable();
    json!({"ipv4": all, "ip4_interfaces": addresses, "hwaddr_interfaces": macs})
}
