//! `/api/cis/tagging`: categories, tags and associations.

use hyper::StatusCode;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, EXISTS, INVALID, NOT_FOUND, Refusal, done, found, parse, removed};
use crate::http;
use crate::model::{Ref, schema};
use crate::world::World;

#[derive(Default)]
pub struct Tags {
    categories: IndexMap<String, Category>,
    tags: IndexMap<String, Tag>,
}

#[derive(Serialize, Deserialize)]
struct Category {
    name: String,
    description: String,
    cardinality: Cardinality,
    associable_types: Vec<String>,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Cardinality {
    Single,
    Multiple,
}

#[derive(Serialize, Deserialize)]
struct Tag {
    name: String,
    description: String,
    category_id: String,
    #[serde(skip)]
    objects: IndexSet<Ref>,
}

#[derive(Deserialize)]
struct ObjectId {
    id: String,
    r#type: String,
}

impl Tags {
    /// Gives each of two objects the tags of the other.
    pub fn swap(&mut self, first: &Ref, second: &Ref) {
        for objects in self.tags.values_mut().map(|tag| &mut tag.objects) {
            let (had_first, had_second) = (objects.shift_remove(first), objects.shift_remove(second));
            objects.extend(
                [had_first.then_some(second), had_second.then_some(first)].into_iter().flatten().cloned(),
            );
        }
    }

    /// Gives an object the tags of a model, and no others.
    pub fn copy(&mut self, model: &Ref, object: &Ref) {
        for objects in self.tags.values_mut().map(|tag| &mut tag.objects) {
            if objects.contains(model) {
                objects.insert(object.clone());
            } else {
                objects.shift_remove(object);
            }
        }
    }

    pub(super) fn read(&self, world: &World, path: &[&str], action: &str, body: &Value) -> Answer {
        let objects = |tag: &Tag| -> Value {
            let existing = tag.objects.iter().filter(|object| world.contains(object));
            existing.map(|object| json!({ "id": object.id, "type": object.ty.name })).collect()
        };
        match (path, action) {
            (["category"], "") => found(self.categories.keys().cloned().collect()),
            (["category", id], "") => described(id, self.categories.get(*id)),
            (["tag"], "") => found(self.tags.keys().cloned().collect()),
            (["tag", id], "") => described(id, self.tags.get(*id)),
            (["tag-association", id], "list-attached-objects") => {
                found(objects(self.tags.get(*id).ok_or(NOT_FOUND)?))
            }
            (["tag-association"], "list-attached-objects-on-tags") => {
                let ids: Vec<String> = parse(&body["tag_ids"])?;
                let tags = ids.iter().filter_map(|id| self.tags.get_key_value(id));
                found(tags.map(|(id, tag)| json!({ "tag_id": id, "object_ids": objects(tag) })).collect())
            }
            (["tag-association"], "list-attached-tags") => {
                let object = object(world, body)?;
                let attached = self.tags.iter().filter(|(_, tag)| tag.objects.contains(&object));
                found(attached.map(|(id, _)| id.as_str()).collect())
            }
            _ => Err(NOT_FOUND),
        }
    }

    pub(super) fn write(
        &mut self,
        world: &World,
        method: &str,
        path: &[&str],
        action: &str,
        body: &Value,
    ) -> Answer {
        match (method, path, action) {
            ("POST", ["category"], "") => {
                let category: Category = parse(body)?;
                if self.categories.values().any(|other| other.name == category.name) {
                    return Err(EXISTS);
                }
                created(&mut self.categories, "Category", category)
            }
            ("POST", ["tag"], "") => {
                let tag: Tag = parse(body)?;
                self.categories.get(&tag.category_id).ok_or(NOT_FOUND)?;
                if self
                    .tags
                    .values()
                    .any(|other| other.name == tag.name && other.category_id == tag.category_id)
                {
                    return Err(EXISTS);
                }
                created(&mut self.tags, "Tag", tag)
            }
            ("PATCH", ["category", id], "") => self.update_category(id, body),
            ("PATCH", ["tag", id], "") => {
                let old = self.tags.get(*id).ok_or(NOT_FOUND)?;
                let new: Tag = patched(old, body, &["name", "description"])?;
                let is_namesake =
                    |other: &Tag| other.name == new.name && other.category_id == new.category_id;
                if new.name != old.name && self.tags.values().any(is_namesake) {
                    return Err(EXISTS);
                }
                self.tags[*id] = Tag { objects: old.objects.clone(), ..new };
                done()
            }
            ("DELETE", ["category", id], "") => {
                self.tags.retain(|_, tag| tag.category_id != *id);
                removed(self.categories.shift_remove(*id))
            }
            ("DELETE", ["tag", id], "") => removed(self.tags.shift_remove(*id)),
            ("POST", ["tag-association", id], "attach") => self.attach(id, object(world, body)?),
            ("POST", ["tag-association", id], "detach") => {
                self.tags.get_mut(*id).ok_or(NOT_FOUND)?.objects.shift_remove(&object(world, body)?);
                done()
            }
            _ => Err(NOT_FOUND),
        }
    }

    /// A category can only widen: from one tag an object to many, and to more types.
    fn update_category(&mut self, id: &str, body: &Value) -> Answer {
        let old = self.categories.get(id).ok_or(NOT_FOUND)?;
        let new: Category = patched(old, body, &["name", "description", "cardinality", "associable_types"])?;
        let (had, has) = (&old.associable_types, &new.associable_types);
        let keeps_types = has.is_empty() || !had.is_empty() && had.iter().all(|ty| has.contains(ty));
        if !keeps_types || old.cardinality == Cardinality::Multiple && new.cardinality == Cardinality::Single
        {
            return Err(INVALID);
        }
        if new.name != old.name && self.categories.values().any(|other| other.name == new.name) {
            return Err(EXISTS);
        }
        self.categories[id] = new;
        done()
    }

    fn attach(&mut self, id: &str, object: Ref) -> Answer {
        let category_id = &self.tags.get(id).ok_or(NOT_FOUND)?.category_id;
        let Category { cardinality, associable_types: types, .. } = &self.categories[category_id];
        let mut siblings =
            self.tags.iter().filter(|(other, tag)| *other != id && tag.category_id == *category_id);
        let is_second =
            *cardinality == Cardinality::Single && siblings.any(|(_, tag)| tag.objects.contains(&object));
        if is_second || !types.is_empty() && !types.iter().any(|ty| object.is_a(ty)) {
            return Err(INVALID);
        }
        self.tags[id].objects.insert(object);
        done()
    }
}

/// `old` with the fields that `body` sets, which must be among `changeable`.
fn patched<T: Serialize + serde::de::DeserializeOwned>(
    old: &T,
    body: &Value,
    changeable: &[&str],
) -> Result<T, Refusal> {
    let mut new = json!(old);
    for (field, value) in body.as_object().ok_or(INVALID)?.iter().filter(|(_, value)| !value.is_null()) {
        if !changeable.contains(&field.as_str()) {
            return Err(INVALID);
        }
        new[field] = value.clone();
    }
    parse(&new)
}

fn object(world: &World, body: &Value) -> Result<Ref, Refusal> {
    let ObjectId { id, r#type } = parse(&body["object_id"])?;
    world.resolve(&Ref { ty: schema::find(&r#type).ok_or(INVALID)?, id: id.into() }).map_err(|_| NOT_FOUND)
}

fn described(id: &str, item: Option<&impl Serialize>) -> Answer {
    let mut body = json!(item.ok_or(NOT_FOUND)?);
    body["id"] = id.into();
    body["used_by"] = json!([]);
    found(body)
}

fn created<T>(items: &mut IndexMap<String, T>, kind: &str, item: T) -> Answer {
    let id = format!("urn:vmomi:InventoryService{kind}:{}:GLOBAL", uuid::Uuid::new_v4());
    items.insert(id.clone(), item);
    Ok(http::json(StatusCode::CREATED, &id.into()))
}
