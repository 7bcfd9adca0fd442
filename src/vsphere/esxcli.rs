//! Runs esxcli commands through vCenter, with no login to the host.

use super::method::ends_with;
use super::{Client, Element, Error, Fault, MoRef, xml};

/// A command that only reads, such as `system version get`. One SOAP method runs every command, writes included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadCommand(&'static str);

impl ReadCommand {
    /// Use it in a `const` or `static`, where a command that writes stops the build.
    pub const fn new(words: &'static str) -> Self {
        assert!(
            ends_with(words, " get") || ends_with(words, " list"),
            "this is not a command that only reads"
        );
        Self(words)
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    /// Each argument is XML inside text, so its value is escaped twice in all.
    fn request(self, executer: &MoRef, arguments: &[(&str, &str)]) -> Element {
        let namespace = self.0.rsplit_once(' ').unwrap_or_default().0;
        let head = [
            Element::leaf("moid", format!("ha-cli-handler-{}", namespace.replace(' ', "-"))),
            Element::leaf("version", "urn:vim25/5.0"),
            Element::leaf("method", format!("vim.EsxCLI.{}", self.0.replace(' ', "."))),
        ];
        let argument = |(name, value): &(&str, &str)| {
            Element::node(
                "argument",
                [Element::leaf("name", name), Element::leaf("val", Element::leaf(name, value))],
            )
        };
        Element::call("ExecuteSoap", executer, head.into_iter().chain(arguments.iter().map(argument)))
    }
}

impl Client {
    /// The command's output: one struct, a list of `DataObject` rows, or a single value.
    pub async fn esxcli(
        &self,
        host: &MoRef,
        command: ReadCommand,
        arguments: &[(&str, &str)],
    ) -> Result<Element, Error> {
        let found = self.call(&Element::call("RetrieveManagedMethodExecuter", host, [])).await?;
        let executer = found.reference_at("returnval").ok_or_else(|| Error::lacks("esxcli executer"))?;
        output(&self.call(&command.request(&executer, arguments)).await?).await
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

    #[tokio::test]
    async fn an_argument_stays_text_through_both_layers() {
        let given = "</id><b>&amp;";
        let request = ReadCommand::new("system account list").request(&MoRef::default(), &[("id", given)]);
        let read = async |text: String| xml::read(text.as_bytes(), "", |_, _| {}).await.unwrap();
        let sent = read(request.to_string()).await;
        assert_eq!(sent.text_at("moid"), Some("ha-cli-handler-system-account"));
        assert_eq!(read(sent.text_at("argument.val").unwrap().into()).await.text, given);
    }
}
