//! Reads properties once.

use std::collections::{HashMap, HashSet};

use super::paging::Paging;
use super::session::Risk;
use super::{Client, Element, Error, Fault, MoRef};

/// Which properties of which objects: a `PropertyFilterSpec`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    properties: Vec<(String, Vec<String>)>,
    objects: Vec<Element>,
}

impl Selection {
    pub fn properties<S: AsRef<str>>(mut self, class: &str, paths: impl IntoIterator<Item = S>) -> Self {
        let mut paths: Vec<String> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        paths.sort();
        paths.dedup();
        self.properties.push((class.into(), paths));
        self
    }

    pub fn object(mut self, object: &MoRef) -> Self {
        self.objects.push(Element::node("objectSet", [object.element("obj"), Element::leaf("skip", false)]));
        self
    }

    /// Adds everything that a container view holds.
    pub fn view(mut self, view: &MoRef) -> Self {
        let steps = [
            Element::leaf("type", "ContainerView"),
            Element::leaf("path", "view"),
            Element::leaf("skip", false),
        ];
        let traversal = Element::node("selectSet", steps).typed("TraversalSpec");
        self.objects
            .push(Element::node("objectSet", [view.element("obj"), Element::leaf("skip", true), traversal]));
        self
    }

    /// The ids of the objects that were added one by one.
    fn named(&self) -> HashSet<&str> {
        let named = self.objects.iter().filter(|spec| spec.flag_at("skip") == Some(false));
        named.filter_map(|spec| spec.text_at("obj")).collect()
    }

    pub(super) fn element(&self, name: &str) -> Element {
        let properties = self.properties.iter().map(|(class, paths)| {
            let paths = paths.iter().map(|path| Element::leaf("pathSet", path));
            Element::node("propSet", [Element::leaf("type", class)].into_iter().chain(paths))
        });
        Element::node(name, properties.chain(self.objects.iter().cloned()))
    }
}

/// Some properties of one object. A path that is in neither map is unset.
#[derive(Debug, Default)]
pub struct Properties {
    pub object: MoRef,
    pub values: HashMap<String, Element>,
    pub faults: HashMap<String, Fault>,
}

impl Properties {
    /// From an `ObjectContent` (values under `propSet`) or an `ObjectUpdate` (`changeSet`).
    pub fn from_content(content: Element) -> Self {
        let mut properties =
            Self { object: content.reference_at("obj").unwrap_or_default(), ..Self::default() };
        for mut child in content.children {
            let path = child.take("name").or_else(|| child.take("path")).map(|path| path.text.into());
            match (path, child.take("val"), child.get("fault")) {
                (Some(path), Some(value), _) => drop(properties.values.insert(path, value)),
                (Some(path), _, Some(fault)) => {
                    drop(properties.faults.insert(path, Fault::from_localized(fault)))
                }
                _ => {}
            }
        }
        properties
    }

    pub fn get(&self, path: &str) -> Result<Option<&Element>, Fault> {
        self.faults.get(path).cloned().map_or(Ok(self.values.get(path)), Err)
    }

    fn is_only_inside_another(&self, path: &str) -> bool {
        let has_it = |(dot, _): (usize, &str)| {
            let (outer, inner) = (&path[..dot], &path[dot + 1..]);
            self.faults.contains_key(outer)
                || self.values.get(outer).is_some_and(|it| it.get(inner).is_some())
        };
        matches!(self.get(path), Ok(None)) && path.match_indices('.').any(has_it)
    }

    /// A dead session does not fail the call: it shows as a fault on each property.
    pub(super) fn check_session(&self) -> Result<(), Error> {
        self.faults
            .values()
            .find(|fault| fault.kind == "NotAuthenticated")
            .map_or(Ok(()), |fault| Err(fault.clone().into()))
    }
}

impl Client {
    /// Reads the objects that a selection names, through every page. All of them are held at once, so
    /// name few. A reply that leaves one out is an error, since it would pass for one with nothing set.
    pub async fn retrieve(&self, selection: &Selection) -> Result<Vec<Properties>, Error> {
        self.with_session(async |session| {
            let collector = session.content.manager("propertyCollector")?;
            let arguments = [selection.element("specSet"), Element::node("options", [])];
            let mut request = Element::call("RetrievePropertiesEx", &collector, arguments);
            let (mut awaited, mut objects, mut paging) = (selection.named(), Vec::new(), Paging::default());
            // The server keeps the rest of a result until its last page is fetched.
            let mut unfetched = None;
            loop {
                let each = |_: &Element, content| {
                    let found = Properties::from_content(content);
                    if paging.admit() && awaited.remove(found.object.id.as_str()) {
                        objects.push(found);
                    }
                };
                let page = self.stream(&session, &request, Default::default(), "objects", each).await?;
                paging.turn()?;
                let Some(token) = page.text_at("returnval.token") else { break };
                unfetched.get_or_insert_with(|| session.risk());
                request = Element::call(
                    "ContinueRetrievePropertiesEx",
                    &collector,
                    [Element::leaf("token", token)],
                );
            }
            unfetched.into_iter().for_each(Risk::settle);
            objects.iter().try_for_each(Properties::check_session)?;
            match awaited.into_iter().min() {
                Some(id) => Err(Error::Reply(format!("it leaves out {id}"))),
                None => Ok(objects),
            }
        })
        .await
    }

    pub async fn properties(&self, object: &MoRef, paths: &[&str]) -> Result<Properties, Error> {
        let read = async |paths: &[&str]| {
            let selection = Selection::default().properties(&object.class, paths).object(object);
            self.retrieve(&selection).await?.pop().ok_or_else(|| Error::lacks(&object.id))
        };
        let mut found = read(paths).await?;
        // vSphere does not promise to give a path again that is inside another of the same call.
        for path in paths {
            if found.is_only_inside_another(path) {
                let alone = read(&[path]).await?;
                found.values.extend(alone.values);
                found.faults.extend(alone.faults);
            }
        }
        Ok(found)
    }

    /// One property that must be set.
    pub async fn property(&self, object: &MoRef, path: &str) -> Result<Element, Error> {
        let mut properties = self.properties(object, &[path]).await?;
        properties.get(path)?;
        properties.values.remove(path).ok_or_else(|| Error::lacks(path))
    }
}
