//! The tags that are attached to an object. They say what it is, and may choose its states, so they are its own.

use std::collections::BTreeSet;

use super::tags;
use crate::settings::Family;
use crate::settings::prelude::*;
use crate::vsphere::tags::Tag;

pub static ATTACHED_TAGS: Resource = Resource {
    name: "attached_tags",
    kinds: &Kind::ALL,
    manager: Manager::Object,
    source: Source::Gathered("attached_tags", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[Field::PRESENT],
    own: &["*"],
    privileges: &["InventoryService.Tagging.AttachTag", "InventoryService.Tagging.ObjectAttachable"],
    tasks: &["tagging"],
    read: |raw| raw.value.all("tag").map(|tag| Ok((tags::item_of(tag, raw.value)? + ".present", Setting::Bool(true)))).collect(),
    context: tags::CONTEXT,
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: tags::risk,
    states: States::NotCaptured,
};

/// Whether it is this family, and the poll of all tags, which is for the grains, has found others.
pub fn is_behind(family: &Family, held: &Table, polled: Option<&BTreeSet<Tag>>) -> bool {
    *family == ATTACHED_TAGS.family() && polled.is_some_and(|polled| table(polled) != *held)
}

/// An object's, from the list of all tags.
pub fn table<'a>(attached: impl IntoIterator<Item = &'a Tag>) -> Table {
    attached.into_iter().map(|tag| (tags::item(&tag.category, &tag.name) + ".present", Setting::Bool(true))).collect()
}

/// The object's tags, each with its category.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    let (mut rest, mut all) = (handle.rest().await?, Vec::new());
    let ids = rest.tags_of(handle.moref).await?;
    for id in input::items(&ids).iter().filter_map(Value::as_str) {
        let tag = rest.get(&format!("cis/tagging/tag/{id}")).await?;
        let category = tag["category_id"].as_str().ok_or(ReadError::Unset("category of a tag"))?;
        all.push(Element::from_json("category", &rest.get(&format!("cis/tagging/category/{category}")).await?));
        all.push(Element::from_json("tag", &tag));
    }
    Ok(Element::node("attached_tags", all))
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let (category_name, name) = tags::split(&change.item);
    let category = tags::category(now, &category_name)?;
    let tag = tags::tags_of(now, category).find(|tag| tag.text_at("name") == Some(name)).ok_or_else(|| {
        let hint = input::hint(name, Vec::from_iter(tags::tags_of(now, category).filter_map(|tag| tag.text_at("name"))));
        Refusal::new(format!("'{name}' is not a tag of {category_name}; {hint}")).until_changed([format!("tags.{}", change.item)])
    })?;
    let action = if change.action() == Action::Delete { "detach" } else { "attach" };
    let (classes, class) = (tags::classes(category), &now.object.class);
    if action == "attach" && !classes.is_empty() && !classes.iter().any(|fits| class.ends_with(fits)) {
        let reason = format!("the tags of {category_name} fit only {}; add {class} to its `associable_types`", input::join(classes));
        return Err(Refusal::new(reason));
    }
    let other = now.table.names("present").find(|item| tags::split(item).0 == category_name);
    if let Some(other) = other.filter(|_| action == "attach" && category.text_at("cardinality") == Some("SINGLE")) {
        let reason = format!("{category_name} allows one tag, and this has {}; put tag_detached before this state", tags::split(other).1);
        return Err(Refusal::new(reason).until_changed([format!("attached_tags.{other}")]));
    }
    let path = format!("cis/tagging/tag-association/{}?action={action}", tag.text_at("id").unwrap_or_default());
    Ok(Call::rest("POST", path, json!({"object_id": {"type": class, "id": now.object.id}})))
}
