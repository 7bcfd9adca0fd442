use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::decode::{self, Mode};
use super::{Value, data, encode, schema, xml};

const NAMESPACES: &str = r#"xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;

fn read(ty: &'static str, content: &str) -> Result<Value, decode::Error> {
    decode::value(&xml::parse(&format!("<v {NAMESPACES}>{content}</v>")).unwrap(), ty, Mode::Strict)
}

#[test]
fn fields_are_written_in_the_order_of_the_schema() {
    let option = data!("OptionValue" { value: 7_i64, key: "a" });
    assert_eq!(encode::content(&option), r#"<key>a</key><value xsi:type="xsd:long">7</value>"#);
}

#[test]
fn a_request_that_breaks_the_schema_is_refused() {
    let refusal = |content| read("OptionValue", content).unwrap_err().to_string();
    assert!(refusal(r#"<value xsi:type="xsd:int">1</value><key>a</key>"#).contains("out of order"));
    assert!(refusal("<key>a</key><key>b</key>").contains("repeated"));
    assert!(refusal("<key>a</key><value>1</value>").contains("needs a type"));
    assert!(refusal(r#"<key>a</key><value xsi:type="xsd:int">3000000000</value>"#).contains("as int"));
    assert!(refusal("").contains("\"key\" of OptionValue is missing"));
}

#[test]
fn a_path_follows_declared_types_only() {
    let (host, cluster) = (schema::named("HostSystem"), schema::named("ClusterComputeResource"));
    assert_eq!(host.resolve("config.network.vnic").unwrap().ty, "HostVirtualNic");
    assert!(host.resolve("config.network.vnic.device").is_none());
    assert!(cluster.resolve("configurationEx.drsConfig").is_none());
}

#[test]
fn deep_nesting_is_refused() {
    assert!(matches!(xml::parse(&"<a>".repeat(100_000)), Err(xml::Error::TooDeep)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_survives_the_wire(key in "[<>&\"'\\r\\n\\t \\]a-zé😀;#]*", number: i64) {
        let option = data!("OptionValue" { key: key, value: number });
        prop_assert_eq!(read("OptionValue", &encode::content(&option)).unwrap(), option);
    }

    #[test]
    fn a_document_cut_short_is_an_error(cut in 0_usize..45) {
        let document = r#"<a x="1"><b>t&amp;<![CDATA[c]]></b><c/></a>  "#;
        prop_assert_eq!(xml::parse(&document[..cut]).is_ok(), document[..cut].contains("</a>"));
    }
}
