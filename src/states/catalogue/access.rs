//! Passwords, domains, roles and tags, under the names and arguments that other tools gave them.

use serde_json::Value;

use super::{Definition, Name};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::accounts::ACCOUNTS;
use crate::resources::attached_tags::ATTACHED_TAGS;
use crate::resources::domain::DOMAIN;
use crate::resources::roles::ROLES;
use crate::resources::tags::{self, TAG_CATEGORIES, TAGS};
use crate::settings::{Change, Family, Setting, Type};
use crate::states::derived::{Present, absence, item_name};
use crate::states::{Difference, Result, Seen, State, Want};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_esxi.password_present"],
        kind: Some(Kind::Esxi),
        arguments: &["password"],
        inherited: &[],
        doc: "The account `name` has `password`. It is written when it differs from what the engine last wrote to that \
              host, so a change that is made elsewhere is not seen.",
        parse: &|name, fields| Password::parse(item_name(&ACCOUNTS, name)?, fields),
    },
    Definition {
        names: &["esxi.password_present"],
        kind: Some(Kind::Esxi),
        arguments: &["password"],
        inherited: &[],
        doc: "As `vmware_esxi.password_present`, for root.",
        parse: &|_, fields| Password::parse("root".into(), fields),
    },
    Definition {
        names: &["vmware_esxi.domain_joined"],
        kind: Some(Kind::Esxi),
        arguments: &["user", "password"],
        inherited: &[],
        doc: "The host is in the Active Directory domain `name`. `user` and `password` are used only to join it. Joining \
              makes the group in `Config.HostAgent.plugins.hostsvc.esxAdminsGroup` its administrators, so set that first.",
        parse: &|name, fields| {
            let password =
                fields.get("password", |value| Type::Secret.parse(value, &Setting::Bool(false)))?;
            let given =
                [("user", fields.get("user", input::text)?.map(Setting::Text)), ("password", password)];
            let given =
                given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
            Ok(Box::new(Joined { wants: domain(name.text.trim()), given }))
        },
    },
    Definition {
        names: &["vmware_esxi.domain_left", "vmware_esxi.domain_absent"],
        kind: Some(Kind::Esxi),
        arguments: &[],
        inherited: &[],
        doc: "The host is in no Active Directory domain. vSphere refuses while accounts of the domain have permissions on it.",
        parse: &|_, _| Ok(Box::new(domain(""))),
    },
    Definition {
        names: &["vmware_esxi.role_present"],
        kind: Some(Kind::VCenter),
        arguments: &["privilege_ids", "accept", "force"],
        inherited: &["esxi_host_name"],
        doc: "As `vmware_vcenter.role_present`.",
        parse: &|name, fields| Ok(Box::new(Present::parse(&ROLES, &role(name, fields)?, fields)?)),
    },
    Definition {
        names: &["vmware_esxi.role_absent"],
        kind: Some(Kind::VCenter),
        arguments: &["force"],
        inherited: &["esxi_host_name"],
        doc: "As `vmware_vcenter.role_absent`.",
        parse: &|name, fields| Ok(Box::new(vec![absence(&ROLES, &role(name, fields)?)])),
    },
    Definition {
        names: &["vmware_tag.present"],
        kind: Some(Kind::VCenter),
        arguments: &["description", "category_id", "category", "accept"],
        inherited: &[],
        doc: "The tag `name` exists, with this `description`. `category_id` or `category` is the id or the name of its \
              category, which a new tag needs.",
        parse: &|name, fields| Tag::parse(name, fields, true),
    },
    Definition {
        names: &["vmware_tag.absent"],
        kind: Some(Kind::VCenter),
        arguments: &["category_id", "category"],
        inherited: &[],
        doc: "There is no tag called `name`. Where several categories have one, say which.",
        parse: &|name, fields| Tag::parse(name, fields, false),
    },
    Definition {
        names: &["vsphere.tag_attached"],
        kind: None,
        arguments: &["category"],
        inherited: &[],
        doc: "The object has the tag `name` of `category`. Tags are grains, so this can change which states it gets.",
        parse: &|name, fields| {
            Ok(Box::new(Present::parse(&ATTACHED_TAGS, &attached(name, fields)?, &Fields::default())?))
        },
    },
    Definition {
        names: &["vsphere.tag_detached"],
        kind: None,
        arguments: &["category"],
        inherited: &[],
        doc: "The object does not have the tag `name` of `category`.",
        parse: &|name, fields| Ok(Box::new(vec![absence(&ATTACHED_TAGS, &attached(name, fields)?)])),
    },
];

fn role(name: &Name, fields: &Fields) -> Result<String> {
    fields.only("esxi_host_name", Value::Null)?;
    item_name(&ROLES, name)
}

fn attached(name: &Name, fields: &Fields) -> Result<String> {
    Ok(tags::item(&fields.need("category", input::text)?, &item_name(&TAGS, name)?))
}

/// It makes no account.
struct Password {
    user: String,
    want: Want,
}

impl Password {
    fn parse(user: String, fields: &Fields) -> Result<Box<dyn State>> {
        let want = Want::argument(ACCOUNTS.family(), format!("{user}.password"), fields, "password")?;
        let want = want.ok_or_else(|| "'password' is missing; add it".to_owned())?.called("password");
        Ok(Box::new(Self { user, want }))
    }
}

impl State for Password {
    fn reads(&self) -> Vec<Family> {
        vec![ACCOUNTS.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let (user, known) = (&self.user, Vec::from_iter(seen.table(&self.want.family)?.names("present")));
        if !known.contains(&user.as_str()) {
            return Err(format!(
                "this host has no account '{user}', which user_present would make; {}",
                input::hint(user, known)
            )
            .into());
        }
        Ok(vec![self.want.clone()])
    }
}

fn domain(name: &str) -> Vec<Want> {
    Vec::from_iter(
        Want::exactly(DOMAIN.family(), "name", Some(Setting::Text(name.into())))
            .map(|want| want.called("domain")),
    )
}

struct Joined {
    wants: Vec<Want>,
    given: Vec<(String, Setting)>,
}

impl State for Joined {
    fn reads(&self) -> Vec<Family> {
        self.wants.reads()
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(self.wants.clone())
    }

    fn changes(&self, _: &Seen, differences: &[Difference]) -> Vec<Change> {
        Difference::changes(differences)
            .into_iter()
            .map(|change| Change { given: self.given.clone(), ..change })
            .collect()
    }
}

/// A name is unique only within its category, which saltext.vmware lets one leave out.
struct Tag {
    name: String,
    category: Option<String>,
    /// `None` for one that is to be absent.
    fields: Option<Fields>,
}

impl Tag {
    fn parse(name: &Name, fields: &Fields, is_present: bool) -> Result<Box<dyn State>> {
        let category = fields.either(["category_id", "category"], input::text)?;
        Ok(Box::new(Self {
            name: item_name(&TAGS, name)?,
            category,
            fields: is_present.then(|| fields.clone()),
        }))
    }

    fn item(&self, seen: &Seen) -> Result<Option<String>> {
        let name = &self.name;
        if let Some(given) = &self.category {
            let categories = seen.table(&TAG_CATEGORIES.family())?;
            let by_id =
                categories.names("id").find(|category| categories.json(&format!("{category}.id")) == **given);
            return Ok(Some(tags::item(by_id.unwrap_or(given), name)));
        }
        match Vec::from_iter(
            seen.table(&TAGS.family())?.names("present").filter(|item| tags::split(item).1 == name),
        )[..]
        {
            [] => Ok(None),
            [only] => Ok(Some(only.into())),
            ref all => {
                let categories = input::join(all.iter().map(|item| tags::split(item).0));
                Err(format!("the categories {categories} each have a tag '{name}'; add `category`").into())
            }
        }
    }
}

impl State for Tag {
    fn reads(&self) -> Vec<Family> {
        vec![TAG_CATEGORIES.family(), TAGS.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        match (self.item(seen)?, &self.fields) {
            (Some(item), Some(fields)) => Present::parse(&TAGS, &item, fields)?.wants(seen),
            (None, Some(_)) => {
                Err(format!("there is no tag '{}' yet; add `category` to say where it goes", self.name)
                    .into())
            }
            (item, None) => Ok(Vec::from_iter(item.map(|item| absence(&TAGS, &item)))),
        }
    }
}
