//! Runs esxcli commands through vCenter, with no login to the host.

use std::sync::Arc;

use indexmap::IndexMap;

use super::method::has_at;
use super::{Client, Element, Error, Fault, MoRef, Session, xml};
use crate::changes::Permit;
use crate::input;

/// A command a line. A name that ends in `list` is not enough: `system settings encryption recovery list` gives a key.
const READS: &str = include_str!("esxcli-reads.txt");

/// A command that only reads, such as `system version get`. One SOAP method runs every command, writes included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadCommand(&'static str);

impl ReadCommand {
    /// Use it in a `const` or `static`, where a command that is not on the list stops the build.
    pub const fn new(words: &'static str) -> Self {
        let mut at = 0;
        while !(has_at(READS, at, words)
            && has_at(READS, at + words.len(), "\n")
            && (at == 0 || has_at(READS, at - 1, "\n")))
        {
            at += 1;
            assert!(at < READS.len(), "this is not on the list of commands that only read");
        }
        Self(words)
    }

    /// As people type it: with spaces or dots, and perhaps `esxcli` in front.
    pub fn parse(text: &str) -> input::Result<Self> {
        let text = text.to_lowercase().replace('.', " ");
        let words = Vec::from_iter(text.split_whitespace().skip_while(|word| *word == "esxcli")).join(" ");
        READS.lines().find(|known| *known == words).map(Self).ok_or_else(|| {
            let advice = match input::nearest(&words, READS.lines()) {
                _ if words.contains(" -") => "put its options in `args`".into(),
                Some(near) => format!("did you mean '{near}'?"),
                None => "the reference lists them".into(),
            };
            crate::invalid!(
                "'{words}' is not one of the esxcli commands that are known only to read; {advice}"
            )
        })
    }

    pub fn all() -> impl Iterator<Item = &'static str> {
        READS.lines()
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

/// Each argument is XML inside text, so its value is escaped twice in all. One that is given twice is a list.
fn request(words: &str, executer: &MoRef, arguments: &[Element]) -> Element {
    let namespace = words.rsplit_once(' ').unwrap_or_default().0;
    let head = [
        Element::leaf("moid", format!("ha-cli-handler-{}", namespace.replace(' ', "-"))),
        Element::leaf("version", "urn:vim25/5.0"),
        Element::leaf("method", format!("vim.EsxCLI.{}", words.replace(' ', "."))),
    ];
    let mut values = IndexMap::<&str, String>::new();
    arguments.iter().for_each(|it| values.entry(&it.name).or_default().push_str(&it.to_string()));
    let argument =
        |(name, value)| Element::node("argument", [Element::leaf("name", name), Element::leaf("val", value)]);
    Element::call("ExecuteSoap", executer, head.into_iter().chain(values.into_iter().map(argument)))
}

/// A field of a row. esxcli's letter case is irregular, and differs between versions.
pub fn cell<'a>(row: &'a Element, name: &str) -> Option<&'a Element> {
    row.children.iter().find(|child| child.name.eq_ignore_ascii_case(name))
}

impl Client {
    /// The command's output: one struct, a list of `DataObject` rows, or a single value.
    pub async fn esxcli(
        &self,
        host: &MoRef,
        command: ReadCommand,
        arguments: &[Element],
    ) -> Result<Element, Error> {
        self.run_esxcli(host, command.0, arguments).await.map_err(|error| match error.fault() {
            Some(fault)
                if matches!(&*fault.kind, "InvalidArgument" | "MethodNotFound" | "InvalidRequest") =>
            {
                Error::Unsupported(format!(
                    "this version of ESXi has no `esxcli {}` with these arguments ({fault})",
                    command.0
                ))
            }
            _ => error,
        })
    }

    pub async fn write_esxcli(
        &self,
        _: &Permit,
        host: &MoRef,
        words: &str,
        arguments: &[Element],
    ) -> Result<(), Error> {
        self.check_writable()?;
        self.run_esxcli(host, words, arguments).await.map(drop)
    }

    async fn run_esxcli(&self, host: &MoRef, words: &str, arguments: &[Element]) -> Result<Element, Error> {
        let run = async |session: Arc<Session>| {
            let known = session.executers.lock().entry(host.id.clone()).or_default().clone();
            let find = async || {
                let found =
                    self.send(&session, &Element::call("RetrieveManagedMethodExecuter", host, [])).await?;
                found.reference_at("returnval").ok_or_else(|| Error::lacks("esxcli executer"))
            };
            match self.send(&session, &request(words, known.get_or_try_init(find).await?, arguments)).await {
                Err(error) if error.is("ManagedObjectNotFound") => {
                    session.executers.lock().remove(&host.id);
                    self.send(&session, &request(words, &find().await?, arguments)).await
                }
                reply => reply,
            }
        };
        output(&self.with_session(run).await?).await
    }
}

/// A command that fails is answered as a success, with a fault inside.
async fn output(reply: &Element) -> Result<Element, Error> {
    let inner = async |text: &str| xml::read(text.as_bytes(), "", |_, _| {}).await;
    if let Some(fault) = reply.get("returnval.fault") {
        let detail = inner(fault.text_at("faultDetail").unwrap_or_default()).await.unwrap_or_default();
        let mut raised = Fault::from_localized(&detail);
        let said =
            detail.get("fault").map(|fault| fault.texts("errMsg").join(" ")).filter(|text| !text.is_empty());
        raised.message = said.as_deref().or(fault.text_at("faultMsg")).unwrap_or_default().trim().into();
        return Err(raised.into());
    }
    Ok(inner(reply.text_at("returnval.response").ok_or_else(|| Error::lacks("esxcli output"))?).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn recorded(name: &str) -> Option<Result<Element, Error>> {
        let bytes = std::fs::read(crate::shared_file(&format!("data/esxcli/{name}.xml"))?).unwrap();
        let envelope = xml::read(&bytes[..], "", |_, _| {}).await.unwrap();
        Some(output(envelope.get("Body.ExecuteSoapResponse").unwrap()).await)
    }

    #[tokio::test]
    async fn the_replies_of_a_real_vcenter_are_read() {
        let Some(version) = recorded("reply-system-version-get").await else { return };
        assert_eq!(version.unwrap().text_at("Version"), Some("9.1.1"));
        let failed = recorded("reply-failed-command").await.unwrap().unwrap_err();
        assert!(failed.is("VimEsxCLICLIFault") && failed.to_string().contains("Unable to complete Sysinfo"));
    }

    #[test]
    fn only_a_listed_command_can_be_named_as_one_that_reads() {
        assert_eq!(
            ReadCommand::parse(" esxcli System.version  get"),
            Ok(ReadCommand::new("system version get"))
        );
        for words in ["system account set", "version get", "system settings encryption recovery list"] {
            assert!(
                ReadCommand::parse(words).is_err()
                    && std::panic::catch_unwind(|| ReadCommand::new(words)).is_err()
            );
        }
        assert!(ReadCommand::all().all(|words| words.ends_with(" get") || words.ends_with(" list")));
    }

    #[tokio::test]
    async fn an_argument_stays_text_through_both_layers() {
        let given = "</id><b>&amp;";
        let request = request("system account list", &MoRef::default(), &[Element::leaf("id", given)]);
        let read = async |text: String| xml::read(text.as_bytes(), "", |_, _| {}).await.unwrap();
        let sent = read(request.to_string()).await;
        assert_eq!(sent.text_at("moid"), Some("ha-cli-handler-system-account"));
        assert_eq!(read(sent.text_at("argument.val").unwrap().into()).await.text, given);
    }
}
