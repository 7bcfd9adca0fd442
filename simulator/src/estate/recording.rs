//! An inventory read from a folder that `govc object.save` wrote: one `ObjectContent` to a file.

use std::path::{Path, PathBuf};

use super::{add_managers, host};
use crate::model::decode::{self, Mode};
use crate::model::xml::{self, Element};
use crate::model::{Value, schema};
use crate::world::World;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Read(PathBuf, std::io::Error),
    #[error("{0} is not well-formed XML: {1}")]
    Parse(PathBuf, xml::Error),
    #[error("{0} holds no ServiceInstance; give the folder that `govc object.save` wrote")]
    NoServiceInstance(PathBuf),
}

pub fn load(folder: &Path) -> Result<World, Error> {
    let entries =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| Error::Read(folder.into(), error))?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "xml"));
    files.sort();
    let mut world = World::default();
    world.is_recorded = true;
    for file in files {
        let text = std::fs::read_to_string(&file).map_err(|error| Error::Read(file.clone(), error))?;
        add(&mut world, &xml::parse(&text).map_err(|error| Error::Parse(file, error))?);
    }
    if !world.content("rootFolder").is_set() {
        return Err(Error::NoServiceInstance(folder.into()));
    }
    add_managers(&mut world);
    Ok(world)
}

/// Adds one recorded object. What the schema does not describe is left out.
fn add(world: &mut World, content: &Element) -> Option<()> {
    let reference = decode::value(content.child("obj")?, schema::REFERENCE, Mode::Tolerant).ok()?;
    // Sessions and tasks are the simulator's own.
    let object = reference.reference().filter(|it| !it.is_a("SessionManager") && !it.is_a("TaskManager"))?;
    let properties = content.children.iter().filter_map(|property| {
        let field = object.ty.field(&property.child("name")?.text)?;
        let (value, read) =
            (property.child("val")?, |item| decode::value(item, field.ty, Mode::Tolerant).ok());
        Some((
            field.name,
            if field.many { Value::list(value.children.iter().filter_map(read)) } else { read(value)? },
        ))
    });
    world.insert(object, Value::build(object.ty.name, properties.collect()));
    if object.is_a("HostSystem") {
        host::add_extras(world, object);
    }
    Some(())
}
