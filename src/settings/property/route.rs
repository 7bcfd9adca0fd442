//! A path as it is read on one kind of object: what vSphere can be asked for, and what is then picked from the answer.

use indexmap::IndexSet;
use serde_json::Value;

use super::schema::{self, Member};
use super::{Condition, Step};
use crate::input::{self, Result};
use crate::invalid;
use crate::settings::{ReadError, secret};
use crate::vsphere::{Client, Element, Fault, MoRef, Properties, Selection};

/// The most objects that a path may reach through references.
const MAX_OBJECTS: usize = 5000;

#[derive(Debug)]
pub struct Route {
    class: &'static str,
    /// vSphere's own paths end at a list, a reference, or the field of a subtype.
    property: String,
    property_is_list: bool,
    /// The step that names the property, and those after it, each with the type that it is declared as.
    steps: Vec<(Step, &'static str)>,
    /// Where the last step gives references: what those objects must pass, and the rest of the path on them.
    onward: Option<Onward>,
    gives_list: bool,
}

type Onward = (Vec<(Route, Condition)>, Box<Route>);

/// The field `name` of any of `types`. The error has the nearest name.
fn find(types: &[&'static str], name: &str) -> Result<Vec<Member>> {
    let all = || types.iter().flat_map(|of| schema::members(of));
    let found: Vec<_> = all().filter(|member| member.name == name).collect();
    match types.first() {
        _ if !found.is_empty() => Ok(found),
        Some(of) => Err(invalid!(
            "{of} has no '{name}'; {}",
            input::hint(name, IndexSet::<_>::from_iter(all().map(|it| it.name)))
        )),
        None => {
            Err(invalid!("what comes before '{name}' is a single value, with no fields; end the path there"))
        }
    }
}

fn types_of(members: &[Member]) -> Vec<&'static str> {
    let declared: IndexSet<_> = members.iter().filter_map(|member| member.of).collect();
    declared.into_iter().flat_map(schema::with_subtypes).collect()
}

/// The types that the step's conditions leave, having checked the fields that they name.
fn narrow(mut types: Vec<&'static str>, step: &Step) -> Result<Vec<&'static str>> {
    for condition in step.conditions.iter().flatten() {
        match &condition.field {
            Some(field) => {
                drop(field.split('.').try_fold(types.clone(), |types, name| {
                    find(&types, name).map(|found| types_of(&found))
                })?)
            }
            None if condition.pattern == "*" => {}
            None if types.iter().any(|of| condition.glob.matches(of)) => {
                types.retain(|of| condition.glob.matches(of))
            }
            None => {
                let hint = input::hint(&condition.pattern, types.iter().copied());
                return Err(invalid!(
                    "'{}' matches no type that '{}' can have; {hint}",
                    condition.pattern,
                    step.name
                ));
            }
        }
    }
    Ok(types)
}

impl Route {
    pub(super) fn new(class: &'static str, steps: &[Step]) -> Result<Self> {
        let (mut types, mut declared) = (vec![class], Some(class));
        let mut route = Self {
            class,
            property: String::new(),
            property_is_list: false,
            steps: Vec::new(),
            onward: None,
            gives_list: false,
        };
        for (index, step) in steps.iter().enumerate() {
            let found = find(&types, &step.name)?;
            let (member, rest) = (found[0], &steps[index + 1..]);
            types = narrow(types_of(&found), step)?;
            route.gives_list |= member.is_list || step.conditions.is_some();
            if declared.is_some_and(|of| schema::members(of).any(|it| it == member)) {
                route.property =
                    if index == 0 { step.name.clone() } else { format!("{}.{}", route.property, step.name) };
                route.property_is_list = member.is_list;
                route.steps.clear();
                declared = member.of.filter(|_| !route.gives_list);
            } else {
                declared = None;
            }
            let (of_fields, of_type): (Vec<_>, Vec<_>) =
                step.conditions.iter().flatten().cloned().partition(|it| it.field.is_some());
            let Some(class) =
                member.of.filter(|of| schema::is_managed(of) && !(rest.is_empty() && of_fields.is_empty()))
            else {
                route.steps.push((step.clone(), member.of.unwrap_or_default()));
                continue;
            };
            if rest.is_empty() {
                return Err(invalid!(
                    "'{}' holds other objects; add the field of them to read, such as .name",
                    step.name
                ));
            }
            route.steps.push((Step { conditions: Some(of_type), ..step.clone() }, class));
            // A reference is declared as a general class, and the field may be of only one that is more special.
            let has_field = |of: &&'static str| schema::members(of).any(|it| it.name == rest[0].name);
            let class = types.iter().copied().find(has_field).unwrap_or(class);
            let test = |condition: Condition| {
                let names = condition.field.iter().flat_map(|field| field.split('.'));
                Ok((
                    Route::new(
                        class,
                        &Vec::from_iter(names.map(|name| Step { name: name.into(), conditions: None })),
                    )?,
                    condition,
                ))
            };
            let onward = Route::new(class, rest)?;
            route.gives_list |= onward.gives_list;
            route.onward = Some((of_fields.into_iter().map(test).collect::<Result<_>>()?, onward.into()));
            break;
        }
        if route.property == "config" && matches!(class, "HostSystem" | "VirtualMachine") {
            return Err(invalid!(
                "all of 'config' is too large to read or watch; name a part, such as config.product"
            ));
        }
        Ok(route)
    }

    /// The object's own property that it starts from.
    pub fn property(&self) -> &str {
        &self.property
    }

    /// Whether all of it is in that property, so that vCenter can push it.
    pub fn stays_on_object(&self) -> bool {
        self.onward.is_none()
    }

    /// What the steps pick from the property. Secrets in it are masked.
    fn pick(&self, properties: &Properties) -> std::result::Result<Vec<Element>, Fault> {
        let mut value = properties.get(&self.property)?.map(|value| self.of_wanted_types(value));
        value.iter_mut().for_each(secret::scrub);
        let mut found = if self.property_is_list {
            value.map(|list| list.children).unwrap_or_default()
        } else {
            Vec::from_iter(value)
        };
        for (index, (step, declared)) in self.steps.iter().enumerate() {
            if index > 0 {
                found = found
                    .into_iter()
                    .flat_map(|item| item.children)
                    .filter(|child| child.name == step.name)
                    .collect();
            }
            found.retain(|item| {
                step.conditions.iter().flatten().all(|condition| condition.passes(item, declared))
            });
        }
        Ok(found)
    }

    /// A copy of the property, without the items that the first step leaves out by their type.
    fn of_wanted_types(&self, value: &Element) -> Element {
        let Some((step, declared)) = self.steps.first().filter(|_| self.property_is_list) else {
            return value.clone();
        };
        let of_type = || step.conditions.iter().flatten().filter(|condition| condition.field.is_none());
        let wanted = value.children.iter().filter(|item| of_type().all(|it| it.passes(item, declared)));
        Element::node(&value.name, wanted.cloned())
    }

    /// Through a list, the result is a list.
    fn shape(&self, found: Vec<Element>) -> Value {
        let mut last = self;
        while let Some((_, onward)) = &last.onward {
            last = onward;
        }
        let name = last.steps.last().map_or("", |(step, _)| &step.name);
        let mut values = found.iter().map(|item| {
            if item.children.is_empty() { secret::shown(name, item.to_json()) } else { item.to_json() }
        });
        if self.gives_list { values.collect() } else { values.next().unwrap_or_default() }
    }

    /// The value, for a route that stays on the object.
    pub fn select(&self, properties: &Properties) -> std::result::Result<Value, Fault> {
        Ok(self.shape(self.pick(properties)?))
    }

    pub async fn read(&self, client: &Client, object: &MoRef) -> std::result::Result<Value, ReadError> {
        Ok(self.shape(self.read_on(client, vec![object.clone()], &[]).await?))
    }

    async fn read_on(
        &self,
        client: &Client,
        mut objects: Vec<MoRef>,
        tests: &[(Route, Condition)],
    ) -> std::result::Result<Vec<Element>, ReadError> {
        let classes = schema::with_subtypes(self.class);
        objects.retain(|object| classes.contains(&object.class.as_str()));
        if objects.len() > MAX_OBJECTS {
            return Err(ReadError::Path(
                format!("the path reaches more than {MAX_OBJECTS} objects; aim it at a smaller one").into(),
            ));
        }
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let paths = tests.iter().map(|(route, _)| route).chain([self]).map(Route::property);
        let distinct = IndexSet::<_>::from_iter(&objects).into_iter();
        let mut read = client
            .retrieve(&distinct.fold(Selection::default().properties(self.class, paths), Selection::object))
            .await?;
        read.sort_by(|a, b| a.object.id.cmp(&b.object.id));
        let mut found = Vec::new();
        'objects: for properties in &read {
            for (route, condition) in tests {
                if !condition.passes_text(route.pick(properties)?.first().map(|value| value.text.as_str())) {
                    continue 'objects;
                }
            }
            found.extend(self.pick(properties)?);
        }
        match &self.onward {
            None => Ok(found),
            Some((tests, onward)) => {
                Box::pin(onward.read_on(client, found.iter().filter_map(Element::reference).collect(), tests))
                    .await
            }
        }
    }
}
