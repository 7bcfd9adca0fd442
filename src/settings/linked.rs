//! Other objects that a setting or a write refers to: their names, and their properties.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt};

use super::{Family, Reading, Setting, Table};
use crate::vsphere::{Client, Error, MoRef, Properties, Selection, decode_name};

const AT_ONCE: usize = 8;

/// By moid. `None` for an object that is gone, or that the account may not see.
pub type Names = HashMap<String, Option<String>>;

/// The inverse of [`super::entries::reference`].
fn parse(text: &str) -> Option<MoRef> {
    let classes = ["VirtualMachine", "HostSystem", "Datastore", super::live::PORTGROUP];
    text.split_once(':').filter(|(class, _)| classes.contains(class)).map(|(class, id)| MoRef::new(class, id))
}

fn naming<'a>(family: &'a Family, table: &'a Table) -> impl Iterator<Item = (&'a str, &'a Setting)> {
    let has_any = family.resource().is_some_and(|it| it.fields.iter().any(|field| field.names_objects));
    let entries = has_any.then(|| table.iter()).into_iter().flatten();
    entries.filter(|(key, _)| family.field(key).is_some_and(|field| field.names_objects))
}

/// The objects that the reading refers to.
pub fn references(family: &Family, reading: &Reading) -> Vec<MoRef> {
    let texts = |(_, value): (_, &Setting)| match value {
        Setting::Text(text) => vec![text.clone()],
        list => list.items().to_vec(),
    };
    reading
        .iter()
        .flat_map(|table| naming(family, table))
        .flat_map(texts)
        .filter_map(|text| parse(&text))
        .collect()
}

/// The reading with a name in place of each reference that has one.
pub fn named(family: &Family, reading: Reading, names: &Names) -> Reading {
    let table = reading?;
    let name =
        |text: &String| parse(text).and_then(|object| names.get(&object.id)?.clone()).unwrap_or(text.clone());
    let change = |(key, value): (&str, &Setting)| {
        let value = match value {
            Setting::Text(text) => Setting::Text(name(text)),
            list => Setting::List(super::entries::set(list.items().iter().map(name).collect())),
        };
        (key.to_owned(), Some(value))
    };
    Ok(table.patched(naming(family, &table).map(change).collect()))
}

pub async fn names(client: &Client, objects: Vec<MoRef>) -> Result<Names, Error> {
    let mut names: Names = objects.iter().map(|object| (object.id.clone(), None)).collect();
    for found in visible(client, objects, &["name"]).await? {
        names.insert(found.object.id, found.values.get("name").map(|name| decode_name(&name.text)));
    }
    Ok(names)
}

/// These properties of those of `objects` that exist, and that the account may see.
pub(super) async fn visible(
    client: &Client,
    mut objects: Vec<MoRef>,
    paths: &[&str],
) -> Result<Vec<Properties>, Error> {
    objects.sort_by(|a, b| a.id.cmp(&b.id));
    objects.dedup();
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let classes = BTreeSet::from_iter(objects.iter().map(|object| object.class.as_str()));
    let selection = classes.into_iter().fold(Selection::default(), |all, class| all.properties(class, paths));
    let selection = objects.iter().fold(selection, Selection::object);
    let is_unseen = |error: &Error| error.is("ManagedObjectNotFound") || error.is("NoPermission");
    let mut found = match client.retrieve(&selection).await {
        // One that is gone fails the call for all.
        Err(error) if is_unseen(&error) => {
            let one = |object: MoRef| async move {
                match client.properties(&object, paths).await {
                    Err(error) if is_unseen(&error) => Ok(None),
                    found => found.map(Some),
                }
            };
            let each: Vec<_> =
                futures::stream::iter(objects).map(one).buffered(AT_ONCE).try_collect().await?;
            each.into_iter().flatten().collect()
        }
        found => found?,
    };
    found.retain(|object| !object.values.is_empty() || object.faults.is_empty());
    Ok(found)
}

/// See [`super::resource::Input::Each`].
pub(super) async fn follow(
    client: &Client,
    start: &MoRef,
    links: &[&str],
    paths: &[&str],
) -> Result<Vec<Properties>, Error> {
    let mut objects = vec![start.clone()];
    for (index, link) in links.iter().enumerate() {
        let (path, class) =
            link.strip_suffix(']').and_then(|link| link.split_once('[')).unwrap_or((link, ""));
        // A list of the object's own that cannot be read must not pass for an empty one.
        let found = match index {
            0 => vec![client.properties(start, &[path]).await?],
            _ => visible(client, objects, &[path]).await?,
        };
        found.iter().try_for_each(|object| object.get(path).map(drop))?;
        let values = found.iter().filter_map(|object| object.values.get(path));
        let linked = values
            .flat_map(|value| [value].into_iter().chain(&value.children))
            .filter_map(|it| it.reference());
        objects = linked.filter(|object| class.is_empty() || object.class == class).collect();
    }
    visible(client, objects, paths).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::groups::GROUPS;

    #[test]
    fn only_fields_that_name_objects_get_names_and_an_unseen_one_keeps_its_reference() {
        let list = |items: &[&str]| Setting::List(items.iter().map(ToString::to_string).collect());
        let members = ["VirtualMachine:vm-1", "VirtualMachine:vm-2", "VirtualMachine:vm-3"];
        let text = Setting::Text("VirtualMachine:vm-4".into());
        let reading: Reading =
            Ok([("a.vms", list(&members)), ("a.type", text.clone())].into_iter().collect());
        assert_eq!(
            Vec::from_iter(references(&GROUPS.family(), &reading).into_iter().map(|it| it.id)),
            ["vm-1", "vm-2", "vm-3"]
        );
        let known = [("vm-1", Some("web")), ("vm-2", Some("db")), ("vm-3", None), ("vm-4", Some("no"))];
        let names = known.into_iter().map(|(id, name)| (id.into(), name.map(Into::into))).collect();
        let table = named(&GROUPS.family(), reading, &names).unwrap();
        assert_eq!(
            [table.get("a.vms"), table.get("a.type")],
            [Some(&list(&[members[2], "db", "web"])), Some(&text)]
        );
    }
}
