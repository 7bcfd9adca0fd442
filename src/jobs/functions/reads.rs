//! Functions that read any family of settings, esxcli command or REST path.

use std::sync::Arc;

use super::vsphere::read;
use super::{Function, On, value};
use crate::input;
use crate::kind::Kind;
use crate::settings::{Family, Probe};
use crate::states::derived::listing;

pub const FUNCTIONS: &[Function] = &[
    Function {
        on: On::VSphere(None),
        ..Function::new(
            "vsphere.settings",
            &["family"],
            "One family of the object's settings, such as `tags`, `domain` or `certificate`.",
            value!(|call| {
                let (name, kind) =
                    (call.args.need("family", input::text)?.trim().to_lowercase(), call.object.kind);
                let hint = || input::hint(&name, Family::of(kind).iter().map(Family::name));
                let family = Family::named(kind, &name)
                    .ok_or_else(|| format!("a {} has no '{name}'; {}", kind.noun(), hint()))?;
                listing(&family, &read(&call, family.clone()).await?)
            }),
        )
    },
    Function::new(
        "vmware_esxi.esxcli",
        &["command", "args"],
        "The output of an esxcli command that only reads, with the options in the map `args`.",
        value!(|call| {
            let probe =
                Probe::esxcli(&call.args.need("command", input::text)?, call.args.get("args", input::map)?)?;
            read(&call, Family::Probe(Arc::new(probe))).await?.json("")
        }),
    )
    .on(Kind::Esxi),
    Function::new(
        "vmware_vcenter.rest",
        &["path"],
        "The reply to a GET of a path under `/api`.",
        value!(|call| {
            let probe = Probe::rest(&call.args.need("path", input::text)?)?;
            read(&call, Family::Probe(Arc::new(probe))).await?.json("")
        }),
    )
    .on(Kind::VCenter),
];
