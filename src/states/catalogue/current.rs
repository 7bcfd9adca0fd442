//! Audits that a host's build, a certificate or a licence is not out of date.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Definition;
use super::audit::{Audit, Verdict};
use super::replies::{globs, is_match};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::certificate::CERTIFICATE;
use crate::resources::license::LICENSE;
use crate::settings::{Family, Path, Resource, Setting};
use crate::states::{Result, Rule, Seen, State};
use crate::{dates, store};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_esxi.build_at_least"],
        kind: Some(Kind::Esxi),
        arguments: &["version"],
        inherited: &[],
        doc: "The host runs `version` or later: a release such as `\"8.0.3\"`, a build number, or both as `8.0.3-24022510`. \
              Without `version`, `name` is taken. Audit only.",
        parse: &|name, fields| build_at_least(fields.raw("version").unwrap_or(name.value)),
    },
    Definition {
        names: &["vsphere.certificate_valid"],
        kind: None,
        arguments: &["days", "issuer"],
        inherited: &[],
        doc: "The certificate of a host or vCenter lasts another `days` (30). `issuer` is a glob, or a list of them, for one part \
              of its issuer's name, as `Example CA` or `O=Example`. Audit only.",
        parse: &|_, fields| lasts(&CERTIFICATE, fields),
    },
    Definition {
        names: &["vsphere.license_valid"],
        kind: None,
        arguments: &["days"],
        inherited: &[],
        doc: "The licence of a host or vCenter lasts another `days` (30). Audit only.",
        parse: &|_, fields| lasts(&LICENSE, fields),
    },
];

/// A build number alone says nothing across releases: a late patch of 7.0 has a higher one than 8.0.
fn build_at_least(wanted: &Value) -> Result<Box<dyn State>> {
    let text = input::text(wanted)?.trim().to_owned();
    if !text.split(['.', '-']).all(|part| part.parse::<u32>().is_ok()) {
        return Err(format!(
            "version: {wanted} is not a release such as \"8.0.3\", a build number, or both as 8.0.3-24022510"
        )
        .into());
    }
    let is_build = text.parse::<u32>().is_ok_and(|number| number >= 100);
    let rule = Rule::new(None, Some(&json!({"min": wanted})))?;
    let path = |path| Path::parse(path).map(|path| Family::Property(Arc::new(path)));
    let families = [path("config.product.version")?, path("config.product.build")?];
    let reads = families.to_vec();
    let judge = move |seen: &Seen| {
        let [version, build] = [0, 1].map(|index| {
            Ok::<_, crate::states::Failure>(input::text(&seen.table(&families[index])?.json(""))?)
        });
        let found = if is_build { build? } else { format!("{}-{}", version?, build?) };
        Verdict::of("version", vec![found.into()], &rule, &None)
    };
    Audit { reads, ages: false, judge }.state()
}

fn lasts(resource: &'static Resource, fields: &Fields) -> Result<Box<dyn State>> {
    let days = fields.get("days", |days| input::integer_in(days, 0..=36_500))?.unwrap_or(30);
    let issuers = fields.get("issuer", |issuer| Ok((issuer.clone(), globs(issuer)?)))?;
    let judge = move |seen: &Seen| {
        if !resource.kinds.contains(&seen.object.kind) {
            return Ok(Verdict::Skipped(format!("Only hosts and vCenters have a {}", resource.name)));
        }
        let (table, mut faults) = (seen.table(&resource.family())?, Vec::new());
        let expires = table.json("expires");
        if expires != "never" {
            let (end, when) = (dates::parse(&expires)?.start, input::text(&expires)?);
            if end < store::now() {
                faults.push(format!("expired on {when}"));
            } else if end < store::now() + days * 86_400_000 {
                faults.push(format!("expires on {when}, within {days} days"));
            }
        }
        let mut expected = json!({"days": days});
        if let Some((written, globs)) = &issuers {
            let parts = table.get("issuer").map_or(&[][..], Setting::items);
            let fits = |part: &String| {
                is_match(globs, part) || part.split_once('=').is_some_and(|(_, value)| is_match(globs, value))
            };
            faults.extend(
                (!parts.iter().any(fits)).then(|| format!("is from {}, not {written}", input::join(parts))),
            );
            expected["issuer"] = written.clone();
        }
        Ok(Verdict::Judged {
            passes: faults.is_empty(),
            field: resource.name.into(),
            found: table.to_map().into(),
            expected,
            summary: Some(format!("the {} {}", resource.name, faults.join(", and "))),
        })
    };
    Audit { reads: vec![resource.family()], ages: true, judge }.state()
}
