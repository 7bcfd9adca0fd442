//! vCenter's tags and their categories. A tag's item is `<category>/<name>`.

use crate::settings::prelude::*;

pub static TAG_CATEGORIES: Resource = Resource {
    name: "tag_categories",
    kinds: &[Kind::VCenter],
    manager: Manager::Object,
    source: Source::Gathered(CATALOGUE, |handle| Box::pin(catalogue(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("associable_types", Type::Set(Item::Spelt(class)), "what its tags fit, such as `HostSystem`, where none is all"),
        Field::new("cardinality", Type::Choice(&[&["SINGLE"], &["MULTIPLE"]]), "how many of its tags an object may have"),
        DESCRIPTION,
        Field::new("id", Type::Text, "what vCenter knows it by").audit_only(),
    ],
    own: &["*.id"],
    privileges: &["InventoryService.Tagging.CreateCategory", "InventoryService.Tagging.EditCategory", "InventoryService.Tagging.DeleteCategory"],
    tasks: &["tagging"],
    read: |raw| {
        let mut entries = Entries::default();
        for category in raw.value.all("category") {
            entries.item(category.text_at("name").ok_or(ReadError::Unset("name of a category"))?);
            entries.add("present", Some(Setting::Bool(true))).list("associable_types", classes(category));
            entries.text("cardinality", category, "cardinality").text("description", category, "description").text("id", category, "id");
        }
        Ok(entries.table())
    },
    context: CONTEXT,
    calls: |changes, now| changes.iter().map(|change| category_call(change, now)).collect(),
    risk,
    states: States::Derived {
        present: "vmware_tag.present_category",
        absent: Some("vmware_tag.absent_category"),
        getter: "vmware_tag.list_categories",
        noun: "tag category",
        doc: "vCenter can widen a category and never narrow it. Deleting one that has tags needs `force`.",
    },
};

pub static TAGS: Resource = Resource {
    name: "tags",
    kinds: &[Kind::VCenter],
    manager: Manager::Object,
    source: Source::Gathered(CATALOGUE, |handle| Box::pin(catalogue(handle))),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[Field::PRESENT, DESCRIPTION],
    own: &[],
    privileges: &["InventoryService.Tagging.CreateTag", "InventoryService.Tagging.EditTag", "InventoryService.Tagging.DeleteTag"],
    tasks: &["tagging"],
    read: |raw| {
        let mut entries = Entries::default();
        for tag in raw.value.all("tag") {
            entries.item(&item_of(tag, raw.value)?).add("present", Some(Setting::Bool(true))).text("description", tag, "description");
        }
        Ok(entries.table())
    },
    context: CONTEXT,
    calls: |changes, now| changes.iter().map(|change| tag_call(change, now)).collect(),
    risk,
    states: States::Written {
        capture: |sls, original| {
            for item in original.table.names("present") {
                let ((category, name), description) = (split(item), original.value(&format!("{item}.description")));
                let arguments = json!({"name": name, "category": category, "description": description});
                sls.state(&format!("tag {item} is present"), "vmware_tag.present", arguments);
            }
        },
        capture_reads: &[],
    },
};

const DESCRIPTION: Field = Field::new("description", Type::Text, "what it is for");
const CATALOGUE: &str = "tags";
pub(super) const CONTEXT: &[Input] = &[Input::Gathered(CATALOGUE, |handle| Box::pin(catalogue(handle)))];

pub fn item(category: &str, name: &str) -> String {
    format!("{}/{name}", encode_name(category))
}

/// An item's category and name.
pub fn split(item: &str) -> (String, &str) {
    let (category, name) = item.split_once('/').unwrap_or_default();
    (decode_name(category), name)
}

pub(super) fn risk(change: &Change, _: &Table) -> Risk {
    if change.action() == Action::Delete { Risk::Destructive } else { Risk::Safe }
}

/// Some versions give a class with its namespace.
fn class(text: &str) -> Result<String, String> {
    Ok(text.trim_start_matches("urn:vim25:").into())
}

pub(super) fn classes(category: &Element) -> Vec<String> {
    entries::set(category.texts("associable_types").iter().filter_map(|text| class(text).ok()).collect())
}

/// Every category and every tag.
async fn catalogue(handle: &Handle<'_>) -> Result<Element, ReadError> {
    let (rest, mut all) = (handle.rest().await?, Vec::new());
    for kind in ["tag", "category"] {
        let ids = rest.get(&format!("cis/tagging/{kind}")).await?;
        for id in input::items(&ids).iter().filter_map(Value::as_str) {
            all.push(Element::from_json(kind, &rest.get(&format!("cis/tagging/{kind}/{id}")).await?));
        }
    }
    Ok(Element::node(CATALOGUE, all))
}

pub(super) fn item_of(tag: &Element, catalogue: &Element) -> Result<String, ReadError> {
    let category = catalogue.all("category").find(|category| category.text_at("id") == tag.text_at("category_id"));
    let names = category.and_then(|category| category.text_at("name")).zip(tag.text_at("name"));
    names.map(|(category, name)| item(category, name)).ok_or(ReadError::Unset("name or category of a tag"))
}

fn held<'a>(now: &Now<'a>, kind: &'a str) -> impl Iterator<Item = &'a Element> {
    now.context.list(CATALOGUE).iter().filter(move |it| it.name == kind)
}

pub(super) fn category<'a>(now: &Now<'a>, name: &str) -> Result<&'a Element, Refusal> {
    held(now, "category").find(|it| it.text_at("name") == Some(name)).ok_or_else(|| {
        let hint = input::hint(name, held(now, "category").filter_map(|it| it.text_at("name")));
        Refusal::new(format!("'{name}' is not a tag category of this vCenter; {hint}")).until_changed([format!("tag_categories.{name}")])
    })
}

pub(super) fn tags_of<'a>(now: &Now<'a>, category: &'a Element) -> impl Iterator<Item = &'a Element> + use<'a> {
    now.context.list(CATALOGUE).iter().filter(move |it| it.name == "tag" && it.text_at("category_id") == category.text_at("id"))
}

fn path(kind: &str, held: &Element) -> String {
    format!("cis/tagging/{kind}/{}", held.text_at("id").unwrap_or_default())
}

fn edited(change: &Change) -> Value {
    change.edits.iter().filter_map(|edit| Some((edit.field.clone(), edit.new.as_ref()?.to_json()))).collect()
}

fn category_call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let (name, after) = (&change.item, |field, default: Value| change.new_value(field).map_or(default, Setting::to_json));
    if change.action() == Action::Create {
        let spec = json!({
            "name": name,
            "description": after("description", json!("")),
            "cardinality": after("cardinality", json!("SINGLE")),
            "associable_types": after("associable_types", json!([])),
        });
        return Ok(Call::rest("POST", "cis/tagging/category", spec));
    }
    let held = category(now, name)?;
    if change.action() == Action::Delete {
        let danger = tags_of(now, held).next().map(|_| format!("the tags of {name} would go with it, from every object"));
        return Ok(Call::rest("DELETE", path("category", held), Value::Null).losing(danger.as_ref().map(|_| format!("the tags of {name}"))).dangerous(danger));
    }
    let narrows = change.new_value("associable_types").map(Setting::items).is_some_and(|wanted| {
        let before = classes(held);
        !wanted.is_empty() && (before.is_empty() || before.iter().any(|class| !wanted.contains(class)))
    });
    if narrows || after("cardinality", Value::Null) == "SINGLE" {
        return Err(Refusal::new(format!("vCenter cannot narrow {name}: keep its types and MULTIPLE, or delete it and make it anew")));
    }
    Ok(Call::rest("PATCH", path("category", held), edited(change)))
}

fn tag_call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let (category_name, name) = split(&change.item);
    let category = category(now, &category_name)?;
    Ok(match (tags_of(now, category).find(|tag| tag.text_at("name") == Some(name)), change.action()) {
        (Some(held), Action::Delete) => Call::rest("DELETE", path("tag", held), Value::Null).losing(Some(format!("which objects had {name}"))),
        (Some(held), Action::Update) => Call::rest("PATCH", path("tag", held), edited(change)),
        (_, Action::Create) => {
            let description = change.new_value("description").map(Setting::to_string).unwrap_or_default();
            Call::rest("POST", "cis/tagging/tag", json!({"name": name, "description": description, "category_id": category.text_at("id")}))
        }
        _ => return Err(Refusal::new(format!("the tag {name} has just gone; run the state again"))),
    })
}
